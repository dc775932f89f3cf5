.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run()V
    .locals 0
    return-void

.method public native stop()V
.end method
