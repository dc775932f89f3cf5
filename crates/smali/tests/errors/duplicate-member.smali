.class public Lapp/Main;
.super Ljava/lang/Object;

.field count:I
.field static count:I
.method native run()V
.end method
.method public native run()V
.end method
