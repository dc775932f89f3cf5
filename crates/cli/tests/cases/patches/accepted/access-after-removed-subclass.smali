# The last block no longer sees the subclass that an earlier block removed.
.patch method Lp/Base;->stop()V
    .access public
.end patch

.remove class Lp/Leaf;

.patch method Lp/Base;->run()V
    .access public
.end patch

#! app
.class public Lp/Base;
.super Ljava/lang/Object;
.method private run()V
    .locals 0
    return-void
.end method
.method private stop()V
    .locals 0
    return-void
.end method

.class public Lp/Leaf;
.super Lp/Base;
.method public run()V
    .locals 0
    return-void
.end method
