# Names that resemble other tokens, and references with an implicit class.
.class public Lgrammar/L/I/1/-$_/é;
.super Ljava/lang/Object;

.field public public:I
.field static v0:I
.field static -1:I
.field static 1e5:I
.field static null:I
.field static IJ:I
.field static V:I
.field static Lfoo:I
.field static nop:I
.field static runtime:I
.field static <odd>:I
.field static `quoted`:Lgrammar/`Quoted`;
.field static 名前 : [ I

.method static static(I J [ B Ljava/lang/String; ) V
    .locals 1
    :goto
    :0
    : v0
    :true
    sget v0, v0:I
    sget v0, Lfoo:I
    sget v0, -1 : I
    sget v0, Lgrammar/Other; -> null : I
    invoke-static {}, NaN()V
    invoke-static {}, const()V
    if-eqz v0, :0
    if-eqz v0, :v0
    if-eqz v0, :`true`
    goto :goto
.end method

.method static native NaN()V
.end method

.method static native const()V
.end method
