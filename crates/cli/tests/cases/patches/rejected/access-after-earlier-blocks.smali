# The last block sees the subclass that an earlier block added after the hierarchy was built.
.patch method Lp/Base;->stop()V
    .access public
.end patch

.class public Lp/Leaf;
.super Lp/Base;
.method public run()V
    .locals 0
    return-void
.end method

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
