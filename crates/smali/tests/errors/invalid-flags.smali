.class public Lapp/Main;
.super Ljava/lang/Object;

.field public private count:I
.method static abstract run()V
.end method
