.class public abstract LMisc;
.super Ljava/lang/Object;
.source "a\"b\u0000\u00e9\'"

# interfaces
.implements L`a　b`/c;


# annotations
.annotation build La　b/c;
    e = .enum LMisc;->a:I
    h = static-get@LMisc;->a:I
    m = LMisc;->n(JD)V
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
    .registers 1

    sput v0, LMisc;->a:I

    sput v0, LMisc;->b:I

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
    .registers 300
    .param p1, "j"    # J

    .prologue
    .prologue
    .source "q"
    .line 4
    .line 4294967293
    .local v0, "x":I, "sig"
    :pswitch_0
    :try_start_0
    const v0, 0x7f010001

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
    invoke-static/range {v294 .. v297}, LMisc;->n(JD)V

    invoke-static/range {p1 .. p4}, LMisc;->n(JD)V

    invoke-static/range {}, [I->clone()V
    :try_end_c
    .catch La　b/c; {:try_start_0 .. :try_end_c} :catch_19
    .catchall {:try_start_0 .. :try_end_c} :catchall_19

    :sswitch_c
    :try_start_c
    packed-switch v0, :pswitch_data_22

    sparse-switch v0, :sswitch_data_2e

    const-method-handle v0, invoke-instance@LMisc;->n(JD)V

    const-method-type v0, (I)V

    invoke-custom {v0}, call_site_0("n", (I)V, {
        0x1,
        {
            0x2
        }
    }, .subannotation LB;
        a = 0x1
    .end subannotation, 1.5f)@LMisc;->n(JD)V
    :try_end_19
    .catchall {:try_start_c .. :try_end_19} :catchall_19

    :catch_19
    :catchall_19
    :cond_19
    :goto_19
    :pswitch_19
    :sswitch_19
    if-eq v0, v1, :cond_19

    goto/32 :goto_19

    packed-switch v0, :pswitch_data_2a

    nop

    :pswitch_data_22
    .packed-switch 0x7f010000
        :pswitch_19
        :pswitch_0
    .end packed-switch

    :pswitch_data_2a
    .packed-switch 0x0
    .end packed-switch

    :sswitch_data_2e
    .sparse-switch
        -0x1 -> :sswitch_19
        0x7f010001 -> :sswitch_c
    .end sparse-switch

    .array-data 2
        -0x1s
    .end array-data

    nop

    .array-data 4
        0x7f010001
    .end array-data
    .line 9
    .end local v3    # "n":V
.end method
