.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    const/4 v0 0x1
    const/4 v0
    add-int v0, v1
    add-int v0, v1, 0x1
    add-int/2addr v0, v1, v1
    if-eqz v0, v1, :done
    if-eq v0, :done
    move-result {v0}
    return-void v0
    return
    const/4 V0, 0x1
    iget v0, Lapp/Main;->count:I
    sget v0, p0, Lapp/Main;->count:I
    sget v0, Lapp/Main;->count
    :done
    return-void
.end method
