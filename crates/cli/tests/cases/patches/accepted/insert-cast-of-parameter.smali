# An inserted `check-cast` operates on a copy, so the original register keeps its type.

.patch method La;->get
    .at entry
        check-cast p0, Ljava/lang/String;
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.method static get(La;)La;
    .locals 0
    return-object p0
.end method
