.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(JI)V
    .locals 2
    .param p2, "half"
    return-void
.end method
