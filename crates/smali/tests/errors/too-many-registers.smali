.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 6
    invoke-static {v0, v1, v2, v3, v4, v5}, Lapp/Log;->d(IIIIII)V
    invoke-static {v0 .. v5}, Lapp/Log;->d(IIIIII)V
    return-void
.end method
