.class public abstract LMisc;
.super Ljava/lang/Object;
.source "a\"b\u0000\u00e9\'"

# interfaces
.implements L`a　b`/c;


# annotations
.annotation build La　b/c;
    e = .enum a:I
    h = static-get@a:I
    m = n(JD)V
    p = (IJ)V
    `x　y` = .subannotation L`a　b`/c;
        a = {
            {},
            {
                0x1t,
                -0x2s,
                '\'',
                '\u007f',
                -0x8000000000000000L
            },
            .subannotation LB;
            .end subannotation
        }
    .end subannotation
.end annotation


# static fields
.field static final greylist-max-r core-platform-api test-api a:I

# The value of this static final field might be set in the static constructor
.field static final blacklist b:I = 0x3

.field static final whitelist c:D = NaN

.field static final whitelist `d　e`:F = -Infinityf
    .annotation system LB;
    .end annotation

    .annotation runtime LC;
    .end annotation
.end field


# instance fields
.field volatile transient enum whitelist z:[[L`a　b`/c;


# direct methods
.method static constructor whitelist <clinit>()V
    .locals 1

    #@0
    sput v0, a:I

    #@2
    sput v0, b:I

    #@4
    return-void
.end method


# virtual methods
.method abstract greylist a　b(L`a　b`/c;J)La　b/c;
    .param p2    # J
        .annotation runtime LC;
        .end annotation
    .end param
    .annotation runtime LC;
    .end annotation
.end method

.method whitelist n(JD)V
    .locals 295
    .param p1, "j"    # J

    #@0
    .prologue
    .prologue
    .source "q"
    .line 4
    .line 4294967293
    .local v0, "x":I, "sig"
    :pswitch_0
    :try_start_0
    const v0, 0x7f010001    # R.id.a_b&

    #@3
    .source
    .end local v0    # "x":I, "sig"
    .end local v0
    .restart local v0    # "x":I, "sig"
    .end local p0    # "this":LMisc;
    .end local p1    # "j":J
    .end local p3    # null:D
    .end local p2
    .restart local v7
    .local v1
    .local v2, null:I
    .local v3, "n":V
    invoke-static/range {v294 .. v297}, n(JD)V

    #@6
    invoke-static/range {p1 .. p4}, n(JD)V

    #@9
    invoke-static/range {}, [I->clone()V
    :try_end_0
    .catch La　b/c; {:try_start_0 .. :try_end_0} :catch_0
    .catchall {:try_start_0 .. :try_end_0} :catchall_0

    #@c
    :sswitch_0
    :try_start_1
    packed-switch v0, :pswitch_data_0

    #@f
    sparse-switch v0, :sswitch_data_0

    #@12
    const-method-handle v0, invoke-instance@n(JD)V

    #@14
    const-method-type v0, (I)V

    #@16
    invoke-custom {v0}, call_site_0("n", (I)V, {
        0x1,
        {
            0x2
        }
    }, .subannotation LB;
        a = 0x1
    .end subannotation, 1.5f)@n(JD)V
    :try_end_1
    .catchall {:try_start_1 .. :try_end_1} :catchall_0

    #@19
    :catch_0
    :catchall_0
    :cond_0
    :goto_0
    :pswitch_1
    :sswitch_1
    if-eq v0, v1, :cond_0

    #@1b
    goto/32 :goto_0

    #@1e
    packed-switch v0, :pswitch_data_1

    #@21
    nop

    #@22
    :pswitch_data_0
    .packed-switch 0x7f010000
        :pswitch_1
        :pswitch_0    # R.id.a_b&
    .end packed-switch

    #@2a
    :pswitch_data_1
    .packed-switch 0x0
    .end packed-switch

    #@2e
    :sswitch_data_0
    .sparse-switch
        -0x1 -> :sswitch_1
        0x7f010001 -> :sswitch_0    # R.id.a_b&
    .end sparse-switch

    #@38
    .array-data 2
        -0x1s
    .end array-data

    #@3d
    nop

    #@3e
    .array-data 4
        0x7f010001    # R.id.a_b&
    .end array-data
    .line 9
    .end local v3    # "n":V
.end method
