.class public Lapp/Main;
.super Ljava/lang/Object;

.field pubilc count:I
