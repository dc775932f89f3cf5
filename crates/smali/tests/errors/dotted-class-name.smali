.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    new-instance v0, Ljava.lang.Object;
    const-class v0, java.lang.String
    invoke-static {}, app.Log.flush()V
    return-void
.end method
