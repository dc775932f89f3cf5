# The hook resolves to a default method of an interface, which is not static.
.patch method Lp/Main;->start()V
    .redirect Ljava/lang/System;->gc()V to Lp/Hooks;->run()V
.end patch

#! app
.class public interface abstract Lp/Task;
.super Ljava/lang/Object;
.method public run()V
    .locals 0
    return-void
.end method

.class public Lp/Hooks;
.super Ljava/lang/Object;
.implements Lp/Task;

.class public Lp/Main;
.super Ljava/lang/Object;
.method static start()V
    .locals 0
    invoke-static {}, Ljava/lang/System;->gc()V
    return-void
.end method
