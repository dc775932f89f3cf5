# A verifier error names a temporary as the patch does.

.patch method La;->f
    .at entry
        const/4 t0, 1
    .end at
    .at exit
        invoke-static {t0}, Lp;->end(I)V
    .end at
.end patch

.patch method La;->f
    .at exit
        invoke-static {t7}, Lp;->end(I)V
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method static f()V
    .locals 2
    return-void
.end method
