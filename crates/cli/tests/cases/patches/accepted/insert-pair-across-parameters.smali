# A register pair or range that spans locals and parameters stays contiguous.

.patch method La;->*
    .expect 2
    .at entry
        const/4 t0, 0x0
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method static pair(I)J
    .locals 1
    const-wide/16 v0, 0x1
    return-wide v0
.end method

.method static range(I)V
    .locals 1
    const/4 v0, 0x1
    invoke-static/range {v0 .. p0}, Lp;->two(II)V
    return-void
.end method
