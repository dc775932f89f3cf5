.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    :done
    nop
    :done
    return-void
.end method
