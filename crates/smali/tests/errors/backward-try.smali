.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    :start
    nop
    :end
    .catchall {:end .. :start} :end
    return-void
.end method
