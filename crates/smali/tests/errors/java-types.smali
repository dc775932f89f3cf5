.class public Lapp/Main;
.super Ljava/lang/Object;

.field count:int
.field name:String
.method native add(I, I)I
.end method
.method native stop()void
.end method
