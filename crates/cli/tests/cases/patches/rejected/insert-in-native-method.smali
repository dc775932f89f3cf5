# A native method has no code.

.patch method La;->bare
    .at entry
        invoke-static {}, Lp;->hit()V
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method static native bare()V
.end method
