.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    if-eqz p1, :dnoe
    goto done
    :done
    again:
    return-void
.end method
