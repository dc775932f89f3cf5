# A branch on `instance-of` narrows the tested register in a frame of any size.

.patch method La;->*(Ljava/lang/Object;)V
    .expect 3
    .at entry
        instance-of t0, p0, La;
        if-eqz t0, :other
        iput t0, p0, La;->n:I
        :other
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.field n:I

.method static small(Ljava/lang/Object;)V
    .locals 0
    return-void
.end method

.method static medium(Ljava/lang/Object;)V
    .locals 15
    return-void
.end method

.method static large(Ljava/lang/Object;)V
    .locals 300
    return-void
.end method
