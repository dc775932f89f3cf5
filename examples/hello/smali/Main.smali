.class public Lhello/Main;
.super Ljava/lang/Object;

.method public static main([Ljava/lang/String;)V
    .locals 2
    const-string v1, "The gate is closed."
    invoke-static {}, Lhello/Gate;->isOpen()Z
    move-result v0
    if-eqz v0, :print
    const-string v1, "The gate is open."
    :print
    sget-object v0, Ljava/lang/System;->out:Ljava/io/PrintStream;
    invoke-virtual {v0, v1}, Ljava/io/PrintStream;->println(Ljava/lang/String;)V
    return-void
.end method
