.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    new-instance v0, Ljava.lang.Object;
    check-cast v0, java.lang.String
    invoke-static {}, android.util.Log.d()V
    invoke-static {}, Lapp/Log;.d()V
    invoke-static {v0}, Lapp/Log;->d(int)V
    invoke-static {v0, v1}, Lapp/Log;->d(I, I)V
    invoke-static {}, Lapp/Log;->d()void
    invoke-static {}, Lapp/Log;->d()
    invoke-static {}, Lapp/Log;->d(V)V
    check-cast v0, Ljava/util/List<Ljava/lang/String;>;
    new-array v0, v1, I[]
    return-void
.end method
