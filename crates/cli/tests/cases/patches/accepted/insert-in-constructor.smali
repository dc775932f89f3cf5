# Code can be inserted before and after the call that initializes `this`.

.patch method La;-><init>(J)V
    .at entry
        long-to-int t0, p1
        iput t0, p0, La;->n:I
    .end at
.end patch

.patch method La;-><init>(J)V
    .at before *-><init>
        long-to-int a1, p1
    .end at
.end patch

.patch method La;-><init>(J)V
    .at after *-><init>
        iget t0, p0, La;->n:I
    .end at
.end patch

.patch method La;-><init>(J)V
    .at exit
        iget t0, p0, La;->n:I
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.field n:I

.method constructor <init>(J)V
    .locals 300
    move-object/from16 v0, p0
    const/4 v1, 0x1
    invoke-direct {v0, v1}, La;-><init>(I)V
    iput v1, v0, La;->n:I
    return-void
.end method

.method constructor <init>(I)V
    .locals 0
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method
