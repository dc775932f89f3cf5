# In a small frame, insertion only adds locals.

.patch method La;->twice
    .at entry
        const-string t0, @method
        .line 99
        invoke-static {t0, p1}, Lp;->hit(Ljava/lang/String;I)V
    .end at
.end patch

.patch method La;->twice
    .at exit
        add-int/2addr result, p1
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method twice(I)I
    .locals 1
    .line 7
    add-int v0, p1, p1
    .local v0, "sum":I
    .line 8
    return v0
.end method
