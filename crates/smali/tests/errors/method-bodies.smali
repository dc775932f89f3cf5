.class public Lapp/Main;
.super Ljava/lang/Object;

.method public empty()V
    .locals 0
.end method

.method public native patched()Z
    .locals 1
    const/4 v0, 0x1
    return v0
.end method

    const/4 v0, 0x1
    return v0
.end method
