# Directives in any order, and optional `.end` directives.
.method public late(JLjava/lang/String;)V
    .param p3, "old"
    .param v5, "text"
        .annotation build Lgrammar/OnParameter;
        .end annotation
    .end param
    .param p1
    .annotation build Lgrammar/OnMethod;
    .end annotation
    .catchall {:start .. :end} :all
    .catch Ljava/lang/Error; {:start..:middle} :some
    :start
    invoke-virtual {p0,p1,p2,p3},late(JLjava/lang/String;)V
    :middle
    invoke-virtual/range {p0..p3}, late(JLjava/lang/String;)V
    .locals 2
    .local v0
    .local v1, null:V
    .local p3, "text":Ljava/lang/String;, "TT;"
    .prologue
    .source
    :some
    .source "Other.java"
    .end local v1
    .restart local v1
    :all
    .epilogue
    throw v0
    :end
    .line 7
.end method

.field first:I
.annotation system Lgrammar/OnClass;
.end annotation
.field second:I .annotation system Lgrammar/OnField; .end annotation .end field

.implements Lgrammar/B;
.implements Lgrammar/A;
.implements Lgrammar/B;
.source "Order.java"
.super Ljava/lang/Object;
.class public abstract Lgrammar/Order;

.method public abstract bodiless(I)V
    :unused
.end method
