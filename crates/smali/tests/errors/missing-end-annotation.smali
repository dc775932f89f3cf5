.class public Lapp/Main;
.super Ljava/lang/Object;

.annotation runtime Lapp/Keep;
    value = 1
.field count:I
