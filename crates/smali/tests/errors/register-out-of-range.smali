.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 20
    const/4 v16, 0x1
    move v0, v17
    invoke-static {v16}, Lapp/Log;->d(I)V
    return-void
.end method
