# Common errors in manually edited smali.

.class public LT;
.super Ljava/lang/Object;

# The parameter register is overwritten with an int before the hook reads it.
.method public static badReusedParameter(Ljava/lang/String;)V
    .locals 0
    invoke-virtual {p0}, Ljava/lang/String;->length()I
    move-result p0
    invoke-static {p0}, Lapp/Hook;->text(Ljava/lang/String;)V
    return-void
    #~ LT;->badReusedParameter(Ljava/lang/String;)V+0x4: error: invoke-static {p0}, Lapp/Hook;->text(Ljava/lang/String;)V: p0 holds an int (from move-result at 0x3), but argument 1 must be Ljava/lang/String; [register-type]
.end method

# A hook is inserted between a call and its move-result.
.method public static badSplitResult()I
    .locals 1
    invoke-static {}, Lapp/Hook;->count()I
    invoke-static {}, Lapp/Hook;->hit()V
    move-result v0
    return v0
    #~ LT;->badSplitResult()I+0x6: error: move-result v0: the call before it, at 0x3, returns void [stray-move-result]
.end method

.method public static badHalfWide(J)V
    .locals 0
    invoke-static {p0}, Lapp/Hook;->time(J)V
    return-void
    #~ LT;->badHalfWide(J)V+0x0: error: invoke-static {p0}, Lapp/Hook;->time(J)V: it passes 1 register, but the method takes 2 (a long or a double takes two) [argument-count]
.end method

.method public static badNoSuchRegister()V
    .locals 1
    const/4 v1, 0x0
    return-void
    #~ LT;->badNoSuchRegister()V+0x0: error: const/4 v1: v1 is out of range: the method has 1 register [register-range]
.end method

# v0 is saved and restored, but the handler is reachable while v0 contains the String.
.method public static badClobberedInTry()I
    .locals 2
    const/4 v0, 0x5
    :start
    invoke-static {}, Lapp/Hook;->hit()V
    move v1, v0
    const-string v0, "probe"
    invoke-static {v0}, Lapp/Hook;->text(Ljava/lang/String;)V
    move v0, v1
    :end
    .catchall {:start .. :end} :caught
    return v0
    :caught
    return v0
    #~ LT;->badClobberedInTry()I+0xc: error: return v0: v0 holds conflicting values (a byte constant from const/4 at 0x0, or Ljava/lang/String; from const-string at 0x5), but the method returns an int [register-conflict]
.end method

.method public static okZeroIsNull()Ljava/lang/String;
    .locals 1
    const/4 v0, 0x0
    return-object v0
.end method
