.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run()V
    return-void
.end method
