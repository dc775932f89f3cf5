# Debug directives in all their forms.
.class Lgrammar/Debug;
.super Ljava/lang/Object;

.method static all(I)V
    .locals 2
    .prologue
    .line 0x10
    .line 3t
    nop
    .line 0
    .local v0
    .local v1, null:V
    nop
    .line -1
    .local v0, "a":I
    .local v1, null:Ljava/util/List;, "Ljava/util/List<TT;>;"
    .local p0, "":V, ""
    .source "Other.java"
    nop
    .line 70000
    .source
    .end local v0
    .restart local v0
    .end local p0
    .epilogue
    return-void
    .end local v1
    .line 5
.end method
