.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    if-eqz p1, :cond_1
    goto done
    :cond_0
    :cond_0
    done:
    return-void
.end method
