.class public Lapp/Main;
.super Ljava/lang/Object;

.method public none()V
    return-void
.end method

.method public tooFew(IJ)V
    .registers 2
    return-void
.end method

.method public both()V
    .locals 1
    .registers 2
    return-void
.end method

.method public misspelt()V
    .local 1
    return-void
.end method

.method public parameter(J)V
    .locals 0
    .param p2, "half"
    .parameter "old"
    return-void
.end method
