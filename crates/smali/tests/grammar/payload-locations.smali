# Payloads before their users, between instructions, unaligned, empty, shared and unused.
.class Lgrammar/Payloads;
.super Ljava/lang/Object;

.method static first(I)V
    .locals 1
    goto :start
    :packed
    .packed-switch -1 :start :end :start .end packed-switch
    :start
    packed-switch p0, :packed
    sparse-switch p0, :sparse
    goto :end
    nop
    :sparse
    .line 7
    .sparse-switch 5 -> :end -0x80000000 -> :start 1.0f -> :end true -> :start .end sparse-switch
    :end
    return-void
.end method

.method static empty(I[B)V
    .locals 0
    packed-switch p0, :packed
    sparse-switch p0, :sparse
    fill-array-data p1, :none
    return-void
    :packed .packed-switch 0 .end packed-switch
    :sparse .sparse-switch .end sparse-switch
    :none .array-data 1 .end array-data
.end method

.method static shared([B)V
    .locals 0
    fill-array-data p0, :odd
    fill-array-data p0, :odd
    return-void
    :odd .array-data 1 1 2 3 .end array-data
    .array-data 2 4 .end array-data
.end method

.method static unused()V
    .locals 0
    :case
    return-void
    .packed-switch 0 :case .end packed-switch
    nop
    :table
    .sparse-switch 1 -> :case .end sparse-switch
.end method

.method static tryToPayload([B)V
    .locals 0
    :start
    fill-array-data p0, :data
    nop
    :handler
    return-void
    :data
    .array-data 1 1 .end array-data
    .catchall {:start .. :data} :handler
.end method
