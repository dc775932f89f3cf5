# Leaf would implement Task.run with the method that it inherits from Base.
.patch method Lp/Task;->run()V
    .access public
.end patch

#! app
.class public interface abstract Lp/Task;
.super Ljava/lang/Object;
.method private run()V
    .locals 0
    return-void
.end method

.class public Lp/Base;
.super Ljava/lang/Object;
.method public run()V
    .locals 0
    return-void
.end method

.class public Lp/Leaf;
.super Lp/Base;
.implements Lp/Task;
