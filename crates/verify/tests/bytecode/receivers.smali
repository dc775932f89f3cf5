# Type checks of receivers and arguments whose declared type is `Object` or an interface.

.class public LT;
.super Lapp/Base;

.method public static badEquals(Ljava/lang/Object;)V
    .locals 0
    invoke-virtual {p0, p0}, Ljava/lang/String;->equals(Ljava/lang/Object;)Z
    return-void
    #~ LT;->badEquals(Ljava/lang/Object;)V+0x0: error: invoke-virtual {p0, p0}, Ljava/lang/String;->equals(Ljava/lang/Object;)Z: p0 holds Ljava/lang/Object; (from the caller), but the receiver must be Ljava/lang/String; [register-type]
.end method

.method public static okInheritedFromObject(Ljava/lang/Object;)V
    .locals 0
    invoke-virtual {p0}, Ljava/lang/String;->getClass()Ljava/lang/Class;
    invoke-virtual {p0}, Ljava/lang/StringBuilder;->hashCode()I
    return-void
.end method

.method public static badElements([Lapp/Base;)[Lapp/Face;
    .locals 0
    return-object p0
    #~ LT;->badElements([Lapp/Base;)[Lapp/Face;+0x0: error: return-object p0: p0 holds [Lapp/Base; (from the caller), but the method returns [Lapp/Face; [register-type]
.end method

.method public static okElements([Lapp/Child;)[Lapp/Face;
    .locals 0
    return-object p0
.end method

.method public static okUnknownElements([Lapp/Plugin;)[Lapp/Face;
    .locals 0
    return-object p0
.end method

.method public static okElementOfNull()Z
    .locals 1
    const/4 v0, 0x0
    aget v0, v0, v0
    return v0
.end method

.method public warnSuper(Lapp/Child;)V
    .locals 0
    invoke-super {p0, p1}, LT;->warnSuper(Lapp/Child;)V
    invoke-super {p1}, Lapp/Child;->play()V
    return-void
    #~ LT;->warnSuper(Lapp/Child;)V+0x0: warning: invoke-super LT;->warnSuper(Lapp/Child;)V: no superclass declares it; expect NoSuchMethodError [missing-member]
    #~ LT;->warnSuper(Lapp/Child;)V+0x3: warning: invoke-super Lapp/Child;->play()V: the caller does not extend the class; expect IncompatibleClassChangeError [member-kind]
.end method

.method public run()V
    .locals 0
    invoke-super {p0}, LT;->run()V
    invoke-super {p0}, Lapp/Base;->run()V
    return-void
.end method

# `show` is declared only by an interface of Child.
.method public static badInterfaceMethod(Lapp/Other;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Child;->show()V
    return-void
    #~ LT;->badInterfaceMethod(Lapp/Other;)V+0x0: error: invoke-virtual {p0}, Lapp/Child;->show()V: p0 holds Lapp/Other; (from the caller), but the receiver must be Lapp/Child; [register-type]
.end method

.method public static okInterfaceMethod(Lapp/Child;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Child;->show()V
    return-void
.end method

.method public static badNumber(Ljava/lang/Long;)V
    .locals 0
    invoke-virtual {p0}, Ljava/lang/Integer;->toString()Ljava/lang/String;
    return-void
    #~ LT;->badNumber(Ljava/lang/Long;)V+0x0: error: invoke-virtual {p0}, Ljava/lang/Integer;->toString()Ljava/lang/String;: p0 holds Ljava/lang/Long; (from the caller), but the receiver must be Ljava/lang/Integer; [register-type]
.end method

.method public static okThrowable(Ljava/lang/Error;)V
    .locals 0
    invoke-virtual {p0}, Ljava/lang/Exception;->toString()Ljava/lang/String;
    return-void
.end method

# Base does not implement Face, so ART does not narrow the type after `instance-of`.
.method public static badUnrelatedClass(Lapp/Face;)V
    .locals 1
    instance-of v0, p0, Lapp/Base;
    if-eqz v0, :other
    invoke-virtual {p0}, Lapp/Base;->run()V
    :other
    return-void
    #~ LT;->badUnrelatedClass(Lapp/Face;)V+0x4: error: invoke-virtual {p0}, Lapp/Base;->run()V: p0 holds Lapp/Face; (from the caller), but the receiver must be Lapp/Base; [register-type]
.end method

.method public static okImplementer(Lapp/Face;)V
    .locals 1
    instance-of v0, p0, Lapp/Child;
    if-eqz v0, :other
    invoke-virtual {p0}, Lapp/Base;->run()V
    :other
    return-void
.end method

.method public warnKinds()V
    .locals 0
    invoke-super {p0}, Lapp/Face;->show()V
    #~ LT;->warnKinds()V+0x0: warning: invoke-super Lapp/Face;->show()V: the caller does not extend the class; expect IncompatibleClassChangeError [member-kind]
    invoke-static {}, LT;->hashCode()I
    #~ LT;->warnKinds()V+0x3: warning: invoke-static LT;->hashCode()I: it is not static; expect IncompatibleClassChangeError [member-kind]
    return-void
.end method

.method public static badHandleResult(Ljava/lang/invoke/VarHandle;)V
    .locals 0
    invoke-polymorphic {p0}, Ljava/lang/invoke/VarHandle;->set([Ljava/lang/Object;)V, ()V
    invoke-polymorphic {p0}, Ljava/lang/invoke/VarHandle;->get([Ljava/lang/Object;)V, ()V
    return-void
    #~ LT;->badHandleResult(Ljava/lang/invoke/VarHandle;)V+0x4: error: invoke-polymorphic {p0}, Ljava/lang/invoke/VarHandle;->get([Ljava/lang/Object;)V: only MethodHandle's and VarHandle's signature-polymorphic methods can be called with invoke-polymorphic [not-polymorphic]
.end method
