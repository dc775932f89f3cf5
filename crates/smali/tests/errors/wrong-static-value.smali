.class public Lapp/Main;
.super Ljava/lang/Object;

.field static total:J = 1
.field static open:Z = 1
.field count:I = 1
