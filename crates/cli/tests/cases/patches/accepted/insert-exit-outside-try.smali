# A try block that covers a return does not cover the exit code.

.patch method La;->run
    .at exit
        invoke-static {}, Lp;->hit()V
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method static run()V
    .locals 0
    :a
    invoke-static {}, Lp;->work()V
    return-void
    :b
    .catchall {:a .. :b} :b
    return-void
.end method
