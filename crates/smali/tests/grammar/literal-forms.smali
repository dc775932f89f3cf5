# Every literal syntax of primitives and strings.
.class public Lgrammar/Literals;
.super Ljava/lang/Object;

.annotation runtime Lgrammar/Values;
    ints = {0, -0, 7, 017, -017, 0x1F, 0X1f, -0x80000000, 0xffffffff, 2147483647, -2147483648, 037777777777, 00}
    longs = {0l, 1L, -1L, 0777L, 0xffffffffffffffffL, -0x8000000000000000L, 9223372036854775807L}
    shorts = {0s, 1S, 0xffffs, -0x8000s, 32767s, 0177777s}
    bytes = {0t, 1T, 0xfft, -0x80t, 127t, 0377t}
    floats = {1f, -1F, 1.f, .5f, -.5F, 1e3f, 1E-3f, 1.5e10f, 0x1p3f, 0x1.8p-1F, 0X.8P1f, 0x1.p0f, 007f, 1e-46f, 1e39f}
    doubles = {1d, 1D, 1., .5, 1e3, 1.5E-300, 0x1p-1074, 0x1.fffffffffffff8p0, 0x1.8p1d, -0.0, 09.5, 1e400}
    limits = {Infinity, -Infinity, infinityf, -INFINITYF, infinityd, NaN, nanf, NANd}
    chars = {'a', ' ', '"', '\'', '\"', '\\', '\b', '\t', '\n', '\f', '\r', '\u00e9', '\uD83D', '#', 'é'}
    strings = {"", "# no comment", "'\'\"\\", "\b\t\n\f\r", "\u0000\ud800", "é😀", "	tab"}
    others = {true, false, null, {}, {{}, {{1}}}}
    types = {V, I, [I, [[Ljava/lang/String;, Ljava/lang/String;}
    members = {Lgrammar/A;->f:I, Lgrammar/A;->m(IJ)V, [I->clone()Ljava/lang/Object;, .enum Lgrammar/E;->A:Lgrammar/E;}
    nested = .subannotation Lgrammar/Inner; a = .subannotation Lgrammar/Empty; .end subannotation .end subannotation
.end annotation

.field static b:Ljava/lang/Object; = null
.field static c:Ljava/lang/Class; = [I
.field static d:C = 'x'

.method static operands()V
    .registers 0x4t
    const/4 v0, -8
    const/4 v0, 7L
    const/4 v0, 0xfft
    const/4 v0, '\u0001'
    const/4 v0, 0xffffffff
    const/16 v0, 'a'
    const/16 v0, 0xffffs
    const/16 v0, 0xffff
    const/16 v0, '\uffff'
    const v0, 1.5f
    const v0, true
    const v0, -1L
    const v0, 0xffffffff
    const/high16 v0, 1.0f
    const/high16 v0, 0xffff0000
    const-wide/16 v0, -1
    const-wide/16 v0, 0xffff
    const-wide/32 v0, 0xffffffff
    const-wide/32 v0, -1.5f
    const-wide v0, 0xffffffff
    const-wide v0, -1.5f
    const-wide v0, 1.5
    const-wide v0, 'a'
    const-wide v0, false
    const-wide/high16 v0, 0x4000000000000000L
    const-wide/high16 v0, 0
    add-int/lit8 v0, v0, -0x80
    add-int/lit8 v0, v0, 0xfft
    add-int/lit16 v0, v0, 0x8000
    rsub-int v0, v0, 1s
    fill-array-data v0, :bytes
    fill-array-data v0, :shorts
    fill-array-data v0, :ints
    fill-array-data v0, :longs
    return-void
    :bytes
    .array-data 1 true false -1 0x7f 0xfft 'a' 1L .end array-data
    :shorts
    .array-data 0x2 -1 0xffff '\uffff' 1t .end array-data
    :ints
    .array-data 04 1.5f .5f -1L 0xffffffff NaNf .end array-data
    :longs
    .array-data 8 1.5 -1.5f -1 0xffffffff 'a' .end array-data
.end method
