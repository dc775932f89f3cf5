# A later `.redirect` skips inserted code, and a later `.return` discards it.

.patch method La;->*
    .expect 2
    .at before Lp;->hit
        invoke-static {}, Lp;->hit()V
    .end at
.end patch

.patch method La;->redirected
    .redirect Lp;->hit to Lp;->other()V
.end patch

.patch method La;->replaced
    .at entry
        invoke-static {}, Lp;->hit()V
    .end at
.end patch

.patch method La;->replaced
    .return void
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method static redirected()V
    .locals 0
    invoke-static {}, Lp;->hit()V
    return-void
.end method

.method static replaced()V
    .locals 0
    invoke-static {}, Lp;->hit()V
    return-void
.end method
