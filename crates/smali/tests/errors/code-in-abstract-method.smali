.class public Lapp/Main;
.super Ljava/lang/Object;

.method public abstract run()V
    .locals 2
    return-void
.end method
