.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    const/4 v0, 0x8
    const/16 v0, 0x10000
    const v0, 0x100000000
    const/high16 v0, 0x1234
    const v0, 1.5
    const-wide v0, 5000000000
    add-int/lit8 v0, v0, 200
    const/4 v0, null
    const v0, "text"
    const/16 v0, 08
    return-void
.end method
