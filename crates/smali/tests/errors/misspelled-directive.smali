.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    .lien 3
    return-void
.end method
.feild count:I
