.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(J)V
    .registers 2
    return-void
.end method
