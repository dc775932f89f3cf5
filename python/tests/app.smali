.class public final Lcom/example/Gate;
.super Ljava/lang/Object;
.source "Gate.java"
.implements Ljava/lang/Runnable;

.annotation runtime Lcom/example/Route;
    inner = .subannotation Lcom/example/Limit;
        most = 0x3
    .end subannotation
    kind = Ljava/lang/String;
    paths = { "/a", "/b" }
    ratio = 0.5f
    sign = 'x'
.end annotation

.field public static final HOME:Ljava/lang/String; = "https://example.com/home"
.field private calls:I

.method public static isOpen()Z
    .locals 1
    .line 7
    const/4 v0, 0x0
    return v0
.end method

.method public run()V
    .locals 1
    invoke-static {}, Lcom/example/Gate;->isOpen()Z
    move-result v0
    if-eqz v0, :shut
    iput v0, p0, Lcom/example/Gate;->calls:I
    const-string v0, "token at https://example.com/api?v=1"
    invoke-static {v0, v0}, Landroid/util/Log;->d(Ljava/lang/String;Ljava/lang/String;)I
    :shut
    return-void
.end method

.method public static native pick(I)I
.end method

.method public static pick(ILjava/lang/String;)[B
    .locals 1
    .param p1
        .annotation build Lcom/example/NonNull;
        .end annotation
    .end param
    new-array v0, p0, [B
    packed-switch p0, :table
    const-string p1, "nul \u0000, lone \ud800, pair \ud83d\ude00"
    :fill
    fill-array-data v0, :data
    return-object v0
    :table
    .packed-switch 0x5
        :fill
    .end packed-switch
    :data
    .array-data 1
        0x1t
        0x2t
    .end array-data
.end method

.class public Lcom/example/ads/Banner;
.super Ljava/lang/Object;

.method public static key()Ljava/lang/String;
    .locals 1
    const-string v0, "AKIAIOSFODNN7EXAMPLE"
    return-object v0
.end method
