# Leaf.run already overrides Base.run through Middle.run, so making Base.run public adds no override.
.patch method Lp/Base;->run()V
    .access public
.end patch

#! app
.class public Lp/Base;
.super Ljava/lang/Object;
.method run()V
    .locals 0
    return-void
.end method

.class public Lp/Middle;
.super Lp/Base;
.method public run()V
    .locals 0
    return-void
.end method

.class public Lq/Leaf;
.super Lp/Middle;
.method public run()V
    .locals 0
    return-void
.end method
