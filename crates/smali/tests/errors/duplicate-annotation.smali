.class public Lapp/Main;
.super Ljava/lang/Object;

.annotation runtime Lapp/Keep;
    value = 1
    value = 2
.end annotation
.annotation build Lapp/Keep;
.end annotation
