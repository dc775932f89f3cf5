# Names that look like keywords, opcodes, registers, types or numbers, and references without a class.
.class public Lgrammar/public/const/v0/1/Names-$_é;
.super Ljava/lang/Object;

.annotation build Lgrammar/Values;
    public = 1
    runtime = 2
    nop = 3
    v0 = 4
    null = null
    true = true
    12 = -12
    -1 = 1f
    I = I
    II = V
    field = static:I
    method = goto()V
    number = 12:I
    type = I:I
    constructor = <init>()V
    keyword = null:I
    enum = .enum true:Z
    NaN = NaN()V
    L = L:I
    invoke-static = invoke-static()V
.end annotation

.field static static:I
.field public static final:I
.field enum:I
.field static null:I
.field static true:Z
.field static v0:I
.field static p1:I
.field static 12:I
.field static -0x1:I
.field static 1e3f:I
.field static I:I
.field static V:I
.field static IJZ:I
.field static L:I
.field static Lfoo:I
.field static NaN:I
.field static <odd>:I
.field static no-error:I
.field static return-void:I
.field static -:I
.field static 名前:I

.method static native constructor()V
.end method

.method static native native()V
.end method

.method static goto()V
    .locals 1
    sget v0, static:I
    sget v0, v0:I
    sget v0, 12:I
    sget v0, I:I
    sget v0, Lfoo:I
    sget v0, <odd>:I
    sget v0, Lgrammar/public/const/v0/1/Names-$_é;->-:I
    invoke-static {}, goto()V
    :goto
    nop
    goto :goto
    :v0
    nop
    if-eqz v0, :v0
    :0
    nop
    if-eqz v0, :0
    :00
    nop
    if-eqz v0, :00
    :-1
    :public
    :null
    :I
    :IJ
    :é
    nop
    if-eqz v0, :é
    if-eqz v0, :IJ
    return-void
.end method
