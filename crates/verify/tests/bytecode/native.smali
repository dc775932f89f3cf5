# Constraints on `@CriticalNative` and `@FastNative` methods.

.class public LT;
.super Ljava/lang/Object;

.method static native okCritical(J)I
    .annotation build Ldalvik/annotation/optimization/CriticalNative;
    .end annotation
.end method

.method native badInstance(J)I
    .annotation build Ldalvik/annotation/optimization/CriticalNative;
    .end annotation
    #~ LT;->badInstance(J)I: error: a critical native method must be static, and take and return only primitives [native-annotation]
.end method

.method static native badArray([J)I
    .annotation build Ldalvik/annotation/optimization/CriticalNative;
    .end annotation
    #~ LT;->badArray([J)I: error: a critical native method must be static, and take and return only primitives [native-annotation]
.end method

.method native okFast([J)I
    .annotation build Ldalvik/annotation/optimization/FastNative;
    .end annotation
.end method

.method synchronized native badLocked()V
    .annotation build Ldalvik/annotation/optimization/FastNative;
    .end annotation
    #~ LT;->badLocked()V: error: a fast or critical native method can't be synchronized [native-annotation]
.end method
