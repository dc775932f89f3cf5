.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    const/4 v0, 0x8
    const/high16 v0, 0x1234
    add-int/lit8 v0, v0, 200
    const-wide v0, 5000000000
    const v0, 1.5
    return-void
.end method
