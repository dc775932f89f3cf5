# ProGuard generated such constructors. Android 6 accepted them, but later versions reject the class.

#! version 035

.class public LT;
.super Ljava/lang/Object;

.method public constructor <init>(Lapp/Other;)V
    .locals 1
    iget v0, p1, Lapp/Base;->count:I
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
    #~ LT;-><init>(Lapp/Other;)V+0x0: error: iget v0, p1, Lapp/Base;->count:I: p1 holds Lapp/Other; (from the caller), but the field needs Lapp/Base; [field-owner]
.end method

.method public static badOutsideConstructor(Lapp/Other;)I
    .locals 1
    iget v0, p0, Lapp/Base;->count:I
    return v0
    #~ LT;->badOutsideConstructor(Lapp/Other;)I+0x0: error: iget v0, p0, Lapp/Base;->count:I: p0 holds Lapp/Other; (from the caller), but the field needs Lapp/Base; [field-owner]
.end method
