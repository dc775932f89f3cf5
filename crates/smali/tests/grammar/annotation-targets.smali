# Class and method directives may appear in any order, and `.end` determines an annotation's target.
.method public late(JLjava/lang/String;I)V
    move v0, p4
    .param p4, "last"
    return-void
    .param v2, "wide"
        .annotation runtime Lgrammar/OfParameter;
        .end annotation
    .end param
    .param p3
        .annotation runtime Lgrammar/OfMethod;
        .end annotation
    .locals 1
    .param p4, "renamed"
    .end param
.end method

.field a:I
    .annotation runtime Lgrammar/OfClass;
    .end annotation
.field b:I
    .annotation runtime Lgrammar/OfField;
    .end annotation
.end field
.field c:I
.end field

.implements Lgrammar/Z;
.super Ljava/lang/Object;
.implements Lgrammar/A;

.method public public abstract named(I)V
    .param p1
        .annotation system Lgrammar/OfParameter;
        .end annotation
    .end param
    :label
.end method

.method constructor <init>()V
    .registers 1
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method

.source "Order.java"
.class abstract public Lgrammar/Order;
