.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    const-string v0, “hello”
    const-string v0, "hello”
    const/4 v0, 0x1
    // a comment
    return-void
.end method
