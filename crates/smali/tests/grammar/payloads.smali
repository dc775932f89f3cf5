# Payloads at unusual addresses, and several statements on one line.
.class Lgrammar/Payloads; .super Ljava/lang/Object;

.method static run(I)V .registers 300
    goto :code
    :packed
    .packed-switch 'a' :one :two .end packed-switch
    .packed-switch 0 :one .end packed-switch
    :code
    const/4v0,0
    packed-switch v0, :packed
    sparse-switch v0, :sparse
    packed-switch v0, :empty
    fill-array-data v0, :bytes
    move/16 p0, v256 move/from16 v255, p0
    invoke-static/range {p0}, run(I)V
    invoke-static/range {}, Lgrammar/Other;->run()V
    filled-new-array {}, [I
    :one nop
    :two return-void
    :sparse
    .sparse-switch
        5 -> :one
        -1 -> :two
        1.0f -> :one
    .end sparse-switch
    :bytes .array-data 1 1 2 3 .end array-data
    :empty .packed-switch -0x1 .end packed-switch
.end method
