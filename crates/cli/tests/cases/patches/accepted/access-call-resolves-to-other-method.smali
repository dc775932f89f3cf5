# The call through Leaf resolves to Middle.run, so it is not rewritten when Base.run becomes private.
.patch method Lp/Base;->run()V
    .access private
.end patch

#! app
.class public Lp/Base;
.super Ljava/lang/Object;
.method run()V
    .locals 0
    invoke-virtual {p0}, Lp/Base;->run()V
    return-void
.end method
.method static start(Lq/Leaf;)V
    .locals 0
    invoke-virtual {p0}, Lq/Leaf;->run()V
    return-void
.end method

.class public Lq/Middle;
.super Lp/Base;
.method public run()V
    .locals 0
    return-void
.end method

.class public Lq/Leaf;
.super Lq/Middle;
