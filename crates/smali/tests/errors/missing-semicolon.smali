.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    invoke-static {}, Lapp/Log->flush()V
    invoke-static {v0}, Lapp/Log;->d(Ljava/lang/String)V
    new-instance v0, Lapp/Main
    return-void
.end method
