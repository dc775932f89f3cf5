# The frame has no register left for a temporary.

.patch method La;->full
    .at entry
        const/4 t0, 0x0
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method static full()V
    .locals 65535
    return-void
.end method
