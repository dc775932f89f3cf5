.class public Lapp/Main;
.super Ljava/lang/Object;

.method public run(I)V
    .locals 2
    // a comment
    nop // a comment
    nop;
    /* a comment
       of two lines */
    return-void
.end method
