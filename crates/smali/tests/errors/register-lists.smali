.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 8
    invoke-static {v0, v1, v2, v3, v4, v5}, Lapp/Log;->d(IIIIII)V
    invoke-static {v0 .. v2}, Lapp/Log;->d(III)V
    invoke-static/range {v0, v1}, Lapp/Log;->d(II)V
    invoke-static/range {v2 .. v0}, Lapp/Log;->d(III)V
    invoke-static v0, Lapp/Log;->d(I)V
    invoke-static (v0), Lapp/Log;->d(I)V
    invoke-static {v0} Lapp/Log;->d(I)V
    invoke-static {"text"}, Lapp/Log;->d(Ljava/lang/String;)V
    return-void
.end method
