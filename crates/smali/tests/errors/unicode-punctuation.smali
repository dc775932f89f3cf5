.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    const-string v0, “curly”
    const/4 v0, 0x1
     nop
    const/4 v0, –1
    const/4 v0，0x1
    const–string v0, "a"
    nop​
    return-void
.end method
