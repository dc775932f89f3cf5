.class public Lapp/Main;
.super Ljava/lang/Object;

.method public first()V
    .locals 0
    return-void

.method public second()V
    .locals 0
    .annotation runtime Lapp/Marker;
        value = 1
    if-eqz p0, :done
    :done
    return-void
.end method

.method public third()V
    .locals 0
    return-void
.endmethod

.method public fourth()V
    .locals 0
    return-void
