# An int that another `.at` block defined is moved as an int, not as an object, for `if-eq`.

.patch method La;->get
    .at entry
        move t0, p0
    .end at
    .at exit
        if-eq t0, result, :same
        const/4 result, 0
        :same
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method static get(I)I
    .locals 20
    return p0
.end method
