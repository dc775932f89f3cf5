# Leaf would inherit two default methods with one signature.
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

.class public interface abstract Lp/Job;
.super Ljava/lang/Object;
.method public run()V
    .locals 0
    return-void
.end method

.class public Lp/Leaf;
.super Ljava/lang/Object;
.implements Lp/Task;
.implements Lp/Job;
