# The copy for an inserted `check-cast` does not overwrite the block's temporaries.

.patch method La;->get
    .at entry
        const/4 t0, 7
    .end at
    .at before La;->see
        check-cast a0, La;
    .end at
    .at exit
        move result, t0
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method static get(Ljava/lang/Object;)I
    .locals 1
    invoke-static {p0}, La;->see(Ljava/lang/Object;)V
    const/4 v0, 0
    return v0
.end method

.method static native see(Ljava/lang/Object;)V
.end method
