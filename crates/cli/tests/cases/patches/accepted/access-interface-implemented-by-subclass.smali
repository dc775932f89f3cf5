# Leaf implements Task.run itself, so Base.run does not start to implement it.
.patch method Lp/Base;->run()V
    .access -private
.end patch

#! app
.class public Lp/Base;
.super Ljava/lang/Object;
.method private run()V
    .locals 0
    return-void
.end method

.class public interface abstract Lq/Task;
.super Ljava/lang/Object;
.method public abstract run()V
.end method

.class public Lq/Leaf;
.super Lp/Base;
.implements Lq/Task;
.method public run()V
    .locals 0
    return-void
.end method
