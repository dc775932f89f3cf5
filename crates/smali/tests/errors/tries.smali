.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    :start
    nop
    :end
    .catch {:start .. :end} :end
    .catch Ljava/lang/Exception; {:start, :end} :end
    .catchall Ljava/lang/Exception; {:start .. :end} :end
    .catch Ljava/lang/Exception; {:start .. :end}
    return-void
.end method
