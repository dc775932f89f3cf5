# Each `.patch` block has its own temporaries, which its `.at` blocks share.

.patch method La;->f
    .at entry
        const/4 t0, 1
    .end at
    .at exit
        invoke-static {t0}, Lp;->end(I)V
    .end at
.end patch

.patch method La;->f
    .at entry
        const/4 t0, 2
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method static f()V
    .locals 2
    return-void
.end method
