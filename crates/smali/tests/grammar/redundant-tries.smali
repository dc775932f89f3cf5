# A try block that another one makes redundant.
.class Lgrammar/IdleTries;
.super Ljava/lang/Object;

.method static covered()V
    .locals 1
    :a
    invoke-static {}, covered()V
    :b
    invoke-static {}, covered()V
    :c
    return-void
    .catchall {:a .. :c} :c
    .catchall {:a .. :b} :c
.end method
