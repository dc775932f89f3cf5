.class public Lapp/Main;
.super Ljava/lang/Object;

.annotation Lapp/First;
.end annotation

.annotation runtime Lapp/Second;
    value: 1
.end annotation

.annotation runtime Lapp/Third;
    value = {1 2}
.end annotation

.annotation runtime Lapp/Fourth;
    value = 1
    value = 2
.end annotation
