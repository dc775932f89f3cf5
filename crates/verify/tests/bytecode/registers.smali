# Primitive types, register pairs, and type merges at control-flow joins.

.class public LT;
.super Ljava/lang/Object;

.method public static badHighHalf()V
    .locals 2
    const-wide/16 v1, 0x1
    return-void
    #~ LT;->badHighHalf()V+0x0: error: const-wide/16 v1: v2, the high half, is out of range: the method has 2 registers [register-range]
.end method

.method public static okHighHalf()V
    .locals 2
    const-wide/16 v0, 0x1
    return-void
.end method

.method public static badDeadCode()V
    .locals 1
    return-void
    add-int/lit8 v0, v1, 0x1
    #~ LT;->badDeadCode()V+0x1: error: add-int/lit8 v0, v1: v1 is out of range: the method has 1 register [register-range]
.end method

.method public static okDeadCode()V
    .locals 1
    return-void
    add-int/lit8 v0, v0, 0x1
.end method

.method public static badRange(I)V
    .locals 0
    invoke-static/range {p0 .. p1}, Lapp/Hook;->flag(Z)V
    return-void
    #~ LT;->badRange(I)V+0x0: error: invoke-static/range {p0 .. v1}, Lapp/Hook;->flag(Z)V: v1 is out of range: the method has 1 register [register-range]
.end method

.method public static okRange(I)V
    .locals 0
    invoke-static/range {p0 .. p0}, Lapp/Hook;->flag(Z)V
    return-void
.end method

.method public static badUnset(I)V
    .locals 2
    move v0, v1
    return-void
    #~ LT;->badUnset(I)V+0x0: error: move v0, v1: v1 is never set, but the instruction needs an int or a float [undefined-register]
.end method

.method public static okUnset(I)V
    .locals 2
    move v0, p0
    return-void
.end method

.method public static badSetOnOnePath(Z)I
    .locals 1
    nop
    if-eqz p0, :skip
    const/4 v0, 0x1
    :skip
    return v0
    #~ LT;->badSetOnOnePath(Z)I+0x4: error: return v0: v0 is set on only some paths (from const/4 at 0x3), but the method returns an int [undefined-register]
.end method

.method public static okSetOnOnePath(Z)I
    .locals 1
    const/4 v0, 0x2
    if-eqz p0, :skip
    const/4 v0, 0x1
    :skip
    return v0
.end method

.method public static badConflict(Z)Ljava/lang/String;
    .locals 1
    const/4 v0, 0x1
    if-eqz p0, :skip
    const-string v0, ""
    :skip
    return-object v0
    #~ LT;->badConflict(Z)Ljava/lang/String;+0x5: error: return-object v0: v0 holds conflicting values (a boolean constant from const/4 at 0x0, or Ljava/lang/String; from const-string at 0x3), but the method returns Ljava/lang/String; [register-conflict]
.end method

.method public static okConflict(Z)Ljava/lang/String;
    .locals 1
    const/4 v0, 0x0
    if-eqz p0, :skip
    const-string v0, ""
    :skip
    return-object v0
.end method

.method public static warnCopiedConflict(Z)V
    .locals 2
    const/4 v0, 0x1
    if-eqz p0, :skip
    const-string v0, ""
    :skip
    move-object v1, v0
    return-void
    #~ LT;->warnCopiedConflict(Z)V+0x5: warning: move-object v1, v0: it copies conflicting values, which Android 5 rejects, although Android 6 to 16 accept it [register-conflict]
.end method

.method public static okCopiedConflict(Z)V
    .locals 2
    const/4 v0, 0x0
    if-eqz p0, :skip
    const-string v0, ""
    :skip
    move-object v1, v0
    return-void
.end method

.method public static badLoop(IF)V
    .locals 1
    move v0, p0
    :again
    add-int/lit8 p0, v0, 0x1
    move v0, p1
    goto :again
    #~ LT;->badLoop(IF)V+0x1: error: add-int/lit8 p0, v0: v0 holds conflicting values (an int from move at 0x0, or a float from move at 0x3), but the instruction needs an int [register-conflict]
.end method

.method public static okLoop(IF)V
    .locals 1
    move v0, p0
    :again
    add-int/lit8 p0, v0, 0x1
    move v0, p0
    goto :again
.end method

.method public static badIntAsFloat(I)V
    .locals 1
    move v0, p0
    invoke-static {v0}, Lapp/Hook;->ratio(F)V
    return-void
    #~ LT;->badIntAsFloat(I)V+0x1: error: invoke-static {v0}, Lapp/Hook;->ratio(F)V: v0 holds an int (from move at 0x0), but argument 1 must be a float [register-type]
.end method

.method public static okIntAsFloat(I)V
    .locals 1
    const/high16 v0, 0x3f800000
    invoke-static {v0}, Lapp/Hook;->ratio(F)V
    return-void
.end method

.method public static badFloatAsInt(FI)V
    .locals 1
    add-int v0, p1, p0
    return-void
    #~ LT;->badFloatAsInt(FI)V+0x0: error: add-int v0, p1, p0: p0 holds a float (from the caller), but the instruction needs an int [register-type]
.end method

.method public static okFloatAsInt(FI)V
    .locals 1
    add-int v0, p1, p1
    return-void
.end method

.method public static badLongAsDouble(J)V
    .locals 2
    move-wide v0, p0
    neg-double v0, v0
    return-void
    #~ LT;->badLongAsDouble(J)V+0x1: error: neg-double v0, v0: v0 holds a long (from move-wide at 0x0), but the instruction needs a double [register-type]
.end method

.method public static okLongAsDouble(J)V
    .locals 2
    const-wide/16 v0, 0x0
    neg-double v0, v0
    return-void
.end method

.method public static badBrokenPair(J)J
    .locals 1
    const/4 p1, 0x0
    return-wide p0
    #~ LT;->badBrokenPair(J)J+0x1: error: return-wide p0: p0 holds the low half of a long, but p1 holds the constant 0 (from const/4 at 0x0) [split-pair]
.end method

.method public static okBrokenPair(J)J
    .locals 1
    const/4 v0, 0x0
    return-wide p0
.end method

.method public static badOverlappingPair(JJ)V
    .locals 0
    neg-long p0, p1
    return-void
    #~ LT;->badOverlappingPair(JJ)V+0x0: error: neg-long p0, p1: p1 holds the high half of a long (from the caller), but the instruction needs a long [register-type]
.end method

.method public static okOverlappingPair(JJ)V
    .locals 0
    neg-long p0, p2
    return-void
.end method

.method public static badShiftDistance(JI)V
    .locals 0
    shl-long p0, p0, p0
    return-void
    #~ LT;->badShiftDistance(JI)V+0x0: error: shl-long p0, p0, p0: p0 holds a long (from the caller), but the instruction needs an int [register-type]
.end method

.method public static okShiftDistance(JI)V
    .locals 0
    shl-long p0, p0, p2
    return-void
.end method

.method public static badMoveKind(Ljava/lang/String;)V
    .locals 1
    move v0, p0
    return-void
    #~ LT;->badMoveKind(Ljava/lang/String;)V+0x0: error: move v0, p0: p0 holds Ljava/lang/String; (from the caller), but the instruction needs an int or a float [register-type]
.end method

.method public static okMoveKind(Ljava/lang/String;)V
    .locals 1
    move-object v0, p0
    return-void
.end method

.method public static badHalfOfPair(J)V
    .locals 2
    move v0, p0
    return-void
    #~ LT;->badHalfOfPair(J)V+0x0: error: move v0, p0: p0 holds a long (from the caller), but the instruction needs an int or a float [register-type]
.end method

.method public static okHalfOfPair(J)V
    .locals 2
    move-wide v0, p0
    return-void
.end method

.method public static badMixedComparison(Ljava/lang/String;)V
    .locals 1
    const/4 v0, 0x1
    if-eq p0, v0, :end
    :end
    return-void
    #~ LT;->badMixedComparison(Ljava/lang/String;)V+0x1: error: if-eq p0, v0: v0 holds a boolean constant (from const/4 at 0x0), but the instruction needs an object [register-type]
.end method

.method public static okMixedComparison(Ljava/lang/String;)V
    .locals 1
    const/4 v0, 0x0
    if-eq p0, v0, :end
    :end
    return-void
.end method

.method public static badOrderedObject(Ljava/lang/String;)V
    .locals 0
    if-ltz p0, :end
    :end
    return-void
    #~ LT;->badOrderedObject(Ljava/lang/String;)V+0x0: error: if-ltz p0: p0 holds Ljava/lang/String; (from the caller), but the instruction needs an int [register-type]
.end method

.method public static okOrderedObject(Ljava/lang/String;)V
    .locals 0
    if-eqz p0, :end
    :end
    return-void
.end method

.method public static badFloatTest(FI)V
    .locals 0
    if-eqz p0, :end
    :end
    return-void
    #~ LT;->badFloatTest(FI)V+0x0: error: if-eqz p0: p0 holds a float (from the caller), but the instruction needs an int or an object [register-type]
.end method

.method public static okFloatTest(FI)V
    .locals 0
    if-eqz p1, :end
    :end
    return-void
.end method
