.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    :case
    .array-data 3
        0x1
    .end array-data
    .array-data 1
        0x1, 0x2
    .end array-data
    .array-data 1
        0x100
    .end array-data
    .sparse-switch
        0x1 :case
    .end sparse-switch
    .packed-switch 0x0
        :case
    goto :later
    :later
    return-void
.end method
