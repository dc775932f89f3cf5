.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    const-string v0, "unclosed
    const-string v0, 'single'
    const-string v0, bare
    const-string v0, "C:\data"
    const-string v0, "\u12"
    const-string v0, "say "hi" now"
    return-void
.end method
