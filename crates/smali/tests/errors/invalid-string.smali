.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    const-string v0, "C:\dir"
    const-string v0, "open
    const-string v0, 'text'
    return-void
.end method
