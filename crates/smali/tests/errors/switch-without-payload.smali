.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    packed-switch p1, :table
    :table
    return-void
.end method
