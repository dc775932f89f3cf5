# Branches, returns, handlers and monitors.

.class public LT;
.super Ljava/lang/Object;

.method public static badFallsOff()V
    .locals 0
    nop
    nop
    #~ LT;->badFallsOff()V+0x1: error: execution runs past the end of the code [falls-off-end]
.end method

.method public static okFallsOff()V
    .locals 0
    nop
    return-void
.end method

.method public static badIntoPayload([I)V
    .locals 0
    fill-array-data p0, :data
    nop
    :data
    .array-data 4
    0x1
    .end array-data
    #~ LT;->badIntoPayload([I)V+0x4: error: execution reaches a payload [runs-into-data]
.end method

.method public static okIntoPayload([I)V
    .locals 0
    fill-array-data p0, :data
    return-void
    :data
    .array-data 4
    0x1
    .end array-data
.end method

.method public static badBranchToResult(Z)I
    .locals 1
    if-eqz p0, :result
    :call
    invoke-static {}, Lapp/Hook;->count()I
    :result
    move-result v0
    return v0
    #~ LT;->badBranchToResult(Z)I+0x0: error: if-eqz p0: no branch may lead to the move-result at 0x5 [bad-target]
.end method

.method public static okBranchToResult(Z)I
    .locals 1
    if-eqz p0, :call
    :call
    invoke-static {}, Lapp/Hook;->count()I
    :result
    move-result v0
    return v0
.end method

.method public static badResultWithoutCall()V
    .locals 1
    invoke-static {}, Lapp/Hook;->count()I
    nop
    move-result v0
    return-void
    #~ LT;->badResultWithoutCall()V+0x4: error: move-result v0: it must directly follow a call or filled-new-array [stray-move-result]
.end method

.method public static okResultWithoutCall()V
    .locals 1
    invoke-static {}, Lapp/Hook;->count()I
    move-result v0
    nop
    return-void
.end method

.method public static badResultKind()V
    .locals 1
    invoke-static {}, Lapp/Hook;->count()I
    move-result-object v0
    return-void
    #~ LT;->badResultKind()V+0x3: error: move-result-object v0: the call at 0x0 returns an int, which takes move-result [result-kind]
.end method

.method public static okResultKind()V
    .locals 1
    invoke-static {}, Lapp/Hook;->count()I
    move-result v0
    return-void
.end method

.method public static badSwitchKey(FI)V
    .locals 0
    packed-switch p0, :cases
    :end
    return-void
    :cases
    .packed-switch 0x0
    :end
    .end packed-switch
    #~ LT;->badSwitchKey(FI)V+0x0: error: packed-switch p0: p0 holds a float (from the caller), but the instruction needs an int [register-type]
.end method

.method public static okSwitchKey(FI)V
    .locals 0
    packed-switch p1, :cases
    :end
    return-void
    :cases
    .packed-switch 0x0
    :end
    .end packed-switch
.end method

.method public static badSwitchCase(I)I
    .locals 1
    nop
    sparse-switch p0, :cases
    const/4 v0, 0x1
    :end
    return v0
    :cases
    .sparse-switch
    0x7 -> :end
    .end sparse-switch
    #~ LT;->badSwitchCase(I)I+0x5: error: return v0: v0 is set on only some paths (from const/4 at 0x4), but the method returns an int [undefined-register]
.end method

.method public static okSwitchCase(I)I
    .locals 1
    const/4 v0, 0x0
    sparse-switch p0, :cases
    const/4 v0, 0x1
    :end
    return v0
    :cases
    .sparse-switch
    0x7 -> :end
    .end sparse-switch
.end method

.method public static badReturnKind(J)J
    .locals 0
    return-void
    #~ LT;->badReturnKind(J)J+0x0: error: return-void: the method returns J, which takes return-wide [return-kind]
.end method

.method public static okReturnKind(J)J
    .locals 0
    return-wide p0
.end method

.method public static badReturnedConstant()Z
    .locals 1
    const/4 v0, 0x2
    return v0
    #~ LT;->badReturnedConstant()Z+0x1: error: return v0: v0 holds a byte constant (from const/4 at 0x0), but the method returns a boolean [register-type]
.end method

.method public static okReturnedConstant()Z
    .locals 1
    const/4 v0, 0x1
    return v0
.end method

.method public static badReturnedShort(SI)B
    .locals 0
    return p0
    #~ LT;->badReturnedShort(SI)B+0x0: error: return p0: p0 holds a short (from the caller), but the method returns a byte [register-type]
.end method

.method public static okReturnedShort(SI)B
    .locals 0
    return p1
.end method

.method public static badReturnedClass(Lapp/Other;Lapp/Child;)Lapp/Base;
    .locals 0
    return-object p0
    #~ LT;->badReturnedClass(Lapp/Other;Lapp/Child;)Lapp/Base;+0x0: error: return-object p0: p0 holds Lapp/Other; (from the caller), but the method returns Lapp/Base; [register-type]
.end method

.method public static okReturnedClass(Lapp/Other;Lapp/Child;)Lapp/Base;
    .locals 0
    return-object p1
.end method

.method public static badThrownClass(Lapp/Other;Lapp/Failure;)V
    .locals 0
    throw p0
    #~ LT;->badThrownClass(Lapp/Other;Lapp/Failure;)V+0x0: error: throw p0: p0 holds Lapp/Other; (from the caller), but the instruction needs Ljava/lang/Throwable; [register-type]
.end method

.method public static okThrownClass(Lapp/Other;Lapp/Failure;)V
    .locals 0
    throw p1
.end method

.method public static badCaughtClass()V
    .locals 1
    :start
    invoke-static {}, Lapp/Hook;->hit()V
    :end
    .catch Lapp/Other; {:start .. :end} :caught
    return-void
    :caught
    move-exception v0
    throw v0
    #~ LT;->badCaughtClass()V+0x4: error: move-exception v0: the handler catches Lapp/Other;, which is not a Throwable [not-throwable]
.end method

.method public static okCaughtClass()V
    .locals 1
    :start
    invoke-static {}, Lapp/Hook;->hit()V
    :end
    .catch Lapp/Failure; {:start .. :end} :caught
    return-void
    :caught
    move-exception v0
    throw v0
.end method

.method public static badExceptionOutsideHandler()V
    .locals 1
    nop
    move-exception v0
    return-void
    #~ LT;->badExceptionOutsideHandler()V+0x1: error: move-exception v0: only an exception may lead to it [stray-move-exception]
.end method

.method public static okExceptionOutsideHandler()V
    .locals 1
    nop
    nop
    return-void
.end method

.method public static badIntoException()V
    .locals 1
    :start
    invoke-static {}, Lapp/Hook;->hit()V
    :end
    .catchall {:start .. :end} :caught
    nop
    :caught
    move-exception v0
    return-void
    #~ LT;->badIntoException()V+0x3: error: execution runs into the move-exception at 0x4 [stray-move-exception]
.end method

.method public static okIntoException()V
    .locals 1
    :start
    invoke-static {}, Lapp/Hook;->hit()V
    :end
    .catchall {:start .. :end} :caught
    return-void
    :caught
    move-exception v0
    return-void
.end method

.method public static badHandlerAtResult()V
    .locals 1
    :start
    invoke-static {}, Lapp/Hook;->count()I
    :result
    move-result v0
    :end
    .catchall {:start .. :end} :result
    return-void
    #~ LT;->badHandlerAtResult()V+0x3: error: move-result v0: a handler can't start with a result [bad-target]
.end method

.method public static okHandlerAtResult()V
    .locals 1
    :start
    invoke-static {}, Lapp/Hook;->count()I
    :result
    move-result v0
    :end
    .catchall {:start .. :end} :end
    return-void
.end method

.method public static badHandlerSeesEarlierState()Ljava/lang/String;
    .locals 1
    nop
    :start
    const-string v0, ""
    :end
    .catchall {:start .. :end} :caught
    :caught
    return-object v0
    #~ LT;->badHandlerSeesEarlierState()Ljava/lang/String;+0x3: error: return-object v0: v0 is set on only some paths (from const-string at 0x1), but the method returns Ljava/lang/String; [undefined-register]
.end method

.method public static okHandlerSeesEarlierState()Ljava/lang/String;
    .locals 1
    const/4 v0, 0x0
    :start
    const-string v0, ""
    :end
    .catchall {:start .. :end} :caught
    :caught
    return-object v0
.end method

.method public static badHandlerOnlyIfThrown(I)I
    .locals 1
    :start
    div-int/lit8 p0, p0, 0x2
    :end
    .catchall {:start .. :end} :caught
    return p0
    :caught
    return v0
    #~ LT;->badHandlerOnlyIfThrown(I)I+0x3: error: return v0: v0 is never set, but the method returns an int [undefined-register]
.end method

.method public static okHandlerOnlyIfThrown(I)I
    .locals 1
    :start
    mul-int/lit8 p0, p0, 0x2
    :end
    .catchall {:start .. :end} :caught
    return p0
    :caught
    return v0
.end method

.method public static badMonitorHandler(Ljava/lang/Object;)V
    .locals 0
    monitor-enter p0
    :start
    invoke-static {}, Lapp/Hook;->hit()V
    :end
    .catch Ljava/lang/Exception; {:start .. :end} :end
    monitor-exit p0
    return-void
    #~ LT;->badMonitorHandler(Ljava/lang/Object;)V+0x1: error: invoke-static {}, Lapp/Hook;->hit()V: it can throw while a monitor is held, so its try needs a catch-all handler [monitor-handler]
.end method

.method public static okMonitorHandler(Ljava/lang/Object;)V
    .locals 0
    monitor-enter p0
    :start
    invoke-static {}, Lapp/Hook;->hit()V
    :end
    .catch Ljava/lang/Throwable; {:start .. :end} :end
    monitor-exit p0
    return-void
.end method

.method public static badMonitorOnNumber(ILjava/lang/Object;)V
    .locals 0
    monitor-enter p0
    monitor-exit p0
    return-void
    #~ LT;->badMonitorOnNumber(ILjava/lang/Object;)V+0x0: error: monitor-enter p0: p0 holds an int (from the caller), but the instruction needs an object [register-type]
.end method

.method public static okMonitorOnNumber(ILjava/lang/Object;)V
    .locals 0
    monitor-enter p1
    monitor-exit p1
    return-void
.end method

.method public static warnMonitorKept(Ljava/lang/Object;)V
    .locals 0
    monitor-enter p0
    nop
    return-void
    #~ LT;->warnMonitorKept(Ljava/lang/Object;)V+0x2: warning: return-void: the method returns while it holds a monitor [unbalanced-monitor]
.end method

.method public static okMonitorKept(Ljava/lang/Object;)V
    .locals 0
    monitor-enter p0
    monitor-exit p0
    return-void
.end method

.method public static warnMonitorNotHeld(Ljava/lang/Object;)V
    .locals 0
    nop
    monitor-exit p0
    return-void
    #~ LT;->warnMonitorNotHeld(Ljava/lang/Object;)V+0x1: warning: monitor-exit p0: the method holds no monitor here [unbalanced-monitor]
.end method

.method public static okMonitorNotHeld(Ljava/lang/Object;)V
    .locals 0
    monitor-enter p0
    monitor-exit p0
    return-void
.end method

.method public static warnMonitorOnOnePath(Ljava/lang/Object;Z)V
    .locals 0
    monitor-enter p0
    if-eqz p1, :done
    monitor-exit p0
    :done
    return-void
    #~ LT;->warnMonitorOnOnePath(Ljava/lang/Object;Z)V+0x4: warning: return-void: the paths to it hold different numbers of monitors; Android 5 and 6 reject the class, and later versions may throw IllegalMonitorStateException [unbalanced-monitor]
.end method
