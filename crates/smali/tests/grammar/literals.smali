# Every kind of encoded value.
.class public Lgrammar/Literals;
.super Ljava/lang/Object;

.field static a:I = 017
.field static b:I = 0XfFfFfFfF
.field static c:I = -0x80000000
.field static d:I = 4294967295
.field static e:B = 0xffT
.field static f:S = -0x8000s
.field static g:J = -9223372036854775808l
.field static h:J = 0xffffffffffffffffL
.field static i:F = 1f
.field static j:F = -.5e-3F
.field static k:F = 0x1.8p1f
.field static l:F = 0x.000003p-126f
.field static m:F = -iNfInItYf
.field static n:F = nanF
.field static o:F = 0x1.ffffffp127f
.field static p:D = 1.
.field static q:D = 1e5
.field static r:D = 010d
.field static s:D = 0x1p-1074
.field static t:D = 0x1.00000000000008000000000001p0
.field static u:D = 0x1.00000000000008p0D
.field static v:D = Infinity
.field static w:C = '\''
.field static x:C = '"'
.field static y:C = '\u00e9'
.field static z:Ljava/lang/String; = "\b\t\n\f\r\'\"\\\u0000\ud800 # é 😀	"
.field static za:Ljava/lang/Class; = [[I
.field static zb:Z = true

.annotation runtime Lgrammar/All;
    empty = {}
    nested = {{1}, {{'a', null}}, .subannotation Lgrammar/Inner; .end subannotation}
    primitive = I
    void = V
    field = Lgrammar/Literals;->a:I
    ownField = a:I
    numberField = 1:I
    ownMethod = <init>()V
    arrayMethod = [I->clone()Ljava/lang/Object;
    constant = .enum Lgrammar/Kind;->ONE:Lgrammar/Kind;
    null = null
    true = false
.end annotation

.method static constants()V
    .registers 0x2t
    const/4 v0, -0x8
    const/4 v0, 0xffff
    const/4 v0, 0xfft
    const/16 v0, 0xffff
    const/16 v0, 'a'
    const/16 v0, 5L
    const v0, 1.5f
    const v0, true
    const v0, -1L
    const/high16 v0, 1.0f
    const/high16 v0, 0x80000000
    const-wide/16 v0, 0x8000
    const-wide/32 v0, 0xffffffff
    const-wide/32 v0, -1.0f
    const-wide/high16 v0, 0x4000000000000000L
    const-wide v0, 0xffffffff
    const-wide v0, -1.0f
    const-wide v0, 0.1
    const-wide v0, '\uffff'
    add-int/lit8 v0, v0, -128
    add-int/lit16 v0, v0, 65535
    .line 0xffffffff
    return-void
    .array-data 1 -128 127 0xfft true 'a' .end array-data
    .array-data 2 65535 -1s .end array-data
    .array-data 4 .5f 1L .end array-data
    .array-data 8 -1 1.0 -1.0f .end array-data
    .array-data 4 .end array-data
.end method
