# A branch to the first instruction does not run the entry code again.

.patch method La;->spin
    .at entry
        invoke-static {}, Lp;->hit()V
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method static spin(I)V
    .locals 0
    :top
    add-int/lit8 p0, p0, -0x1
    if-nez p0, :top
    return-void
.end method
