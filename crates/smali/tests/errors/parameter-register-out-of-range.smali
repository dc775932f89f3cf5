.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 15
    iput p1, p0, Lapp/Main;->count:I
    return-void
.end method
