.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    add-int v0, v1
    move-result v0, v1
    const/4 v0 0x1
    invoke-virtual p0, Lapp/Main;->stop()V
    return-void
.end method
