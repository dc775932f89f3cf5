# A wide argument needs consecutive temporaries.

.patch method La;->full
    .at entry
        invoke-static {t0, t2}, Lp;->f(J)V
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method static full()V
    .locals 65535
    return-void
.end method
