.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    cosnt/4 v0, 0x1
    invoke_static {}, Lapp/Log;->flush()V
    iget-quick v0, v1, field@0x8
    return-void
.end method
