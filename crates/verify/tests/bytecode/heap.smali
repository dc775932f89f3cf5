# Arrays and fields.

.class public LT;
.super Ljava/lang/Object;

.method public static badArrayOpcode([BI)V
    .locals 1
    aget-boolean v0, p0, p1
    return-void
    #~ LT;->badArrayOpcode([BI)V+0x0: error: aget-boolean v0, p0, p1: p0 holds [B (from the caller), but the instruction needs [Z [register-type]
.end method

.method public static okArrayOpcode([BI)V
    .locals 1
    aget-byte v0, p0, p1
    return-void
.end method

.method public static badNotAnArray(Lelsewhere/A;[I)V
    .locals 1
    array-length v0, p0
    return-void
    #~ LT;->badNotAnArray(Lelsewhere/A;[I)V+0x0: error: array-length v0, p0: p0 holds Lelsewhere/A; (from the caller), but the instruction needs an array [register-type]
.end method

.method public static okNotAnArray(Lelsewhere/A;[I)V
    .locals 1
    array-length v0, p1
    return-void
.end method

.method public static badIndex([IFI)V
    .locals 1
    aget v0, p0, p1
    return-void
    #~ LT;->badIndex([IFI)V+0x0: error: aget v0, p0, p1: p1 holds a float (from the caller), but the index must be an int [register-type]
.end method

.method public static okIndex([IFI)V
    .locals 1
    aget v0, p0, p2
    return-void
.end method

.method public static badElement([FIF)V
    .locals 0
    aput p1, p0, p1
    return-void
    #~ LT;->badElement([FIF)V+0x0: error: aput p1, p0, p1: p1 holds an int (from the caller), but the stored value must be a float [register-type]
.end method

.method public static okElement([FIF)V
    .locals 0
    aput p2, p0, p1
    return-void
.end method

.method public static badLoadedElement([I[FI)F
    .locals 1
    aget v0, p0, p2
    return v0
    #~ LT;->badLoadedElement([I[FI)F+0x2: error: return v0: v0 holds an int (from aget at 0x0), but the method returns a float [register-type]
.end method

.method public static okLoadedElement([I[FI)F
    .locals 1
    aget v0, p1, p2
    return v0
.end method

.method public static badStoredObject([Ljava/lang/String;ILapp/Base;)V
    .locals 0
    aput-object p1, p0, p1
    return-void
    #~ LT;->badStoredObject([Ljava/lang/String;ILapp/Base;)V+0x0: error: aput-object p1, p0, p1: p1 holds an int (from the caller), but the stored value must be an object [register-type]
.end method

.method public static okStoredObject([Ljava/lang/String;ILapp/Base;)V
    .locals 0
    aput-object p2, p0, p1
    return-void
.end method

.method public static okNullArray(I)D
    .locals 2
    const/4 v0, 0x0
    aget-object v0, v0, p0
    aget-wide v0, v0, p0
    return-wide v0
.end method

.method public static badArrayType(I)V
    .locals 1
    new-array v0, p0, Ljava/lang/String;
    return-void
    #~ LT;->badArrayType(I)V+0x0: error: new-array v0, p0, Ljava/lang/String;: the type is not an array [operand-type]
.end method

.method public static okArrayType(I)V
    .locals 1
    new-array v0, p0, [Ljava/lang/String;
    return-void
.end method

.method public static badArraySize(FI)V
    .locals 1
    new-array v0, p0, [I
    return-void
    #~ LT;->badArraySize(FI)V+0x0: error: new-array v0, p0, [I: p0 holds a float (from the caller), but the instruction needs an int [register-type]
.end method

.method public static okArraySize(FI)V
    .locals 1
    new-array v0, p1, [I
    return-void
.end method

.method public static badFilledWide()V
    .locals 0
    filled-new-array {}, [J
    return-void
    #~ LT;->badFilledWide()V+0x0: error: filled-new-array {}, [J: an array of long or double can't be filled from registers [operand-type]
.end method

.method public static okFilledWide()V
    .locals 0
    filled-new-array {}, [I
    return-void
.end method

.method public static badFilledElement(ILjava/lang/String;)V
    .locals 0
    filled-new-array {p0}, [Ljava/lang/String;
    return-void
    #~ LT;->badFilledElement(ILjava/lang/String;)V+0x0: error: filled-new-array {p0}, [Ljava/lang/String;: p0 holds an int (from the caller), but the stored value must be Ljava/lang/String; [register-type]
.end method

.method public static okFilledElement(ILjava/lang/String;)V
    .locals 0
    filled-new-array {p1}, [Ljava/lang/String;
    return-void
.end method

.method public static warnFilledBytes(I)V
    .locals 0
    filled-new-array {p0}, [B
    return-void
    #~ LT;->warnFilledBytes(I)V+0x0: warning: filled-new-array [B: the elements must be ints or references; expect InternalError [filled-array]
.end method

.method public static okFilledBytes(I)V
    .locals 0
    filled-new-array {p0}, [I
    return-void
.end method

.method public static badDataWidth([S[I)V
    .locals 0
    fill-array-data p0, :data
    return-void
    :data
    .array-data 4
    0x1
    .end array-data
    #~ LT;->badDataWidth([S[I)V+0x0: error: fill-array-data p0: the data has elements of width 4, but [S needs 2 [array-width]
.end method

.method public static okDataWidth([S[I)V
    .locals 0
    fill-array-data p1, :data
    return-void
    :data
    .array-data 4
    0x1
    .end array-data
.end method

.method public static badDataInReferences([Ljava/lang/String;[F)V
    .locals 0
    fill-array-data p0, :data
    return-void
    :data
    .array-data 4
    0x1
    .end array-data
    #~ LT;->badDataInReferences([Ljava/lang/String;[F)V+0x0: error: fill-array-data p0: p0 holds [Ljava/lang/String; (from the caller), but the instruction needs an array of primitives [register-type]
.end method

.method public static okDataInReferences([Ljava/lang/String;[F)V
    .locals 0
    fill-array-data p1, :data
    return-void
    :data
    .array-data 4
    0x1
    .end array-data
.end method

.method public static badFieldOpcode()V
    .locals 2
    sget v0, Lapp/Base;->total:J
    return-void
    #~ LT;->badFieldOpcode()V+0x0: error: sget v0, Lapp/Base;->total:J: a field of this type takes sget-wide [field-opcode]
.end method

.method public static okFieldOpcode()V
    .locals 2
    sget-wide v0, Lapp/Base;->total:J
    return-void
.end method

.method public static badFieldValue(Lapp/Base;Ljava/lang/String;)V
    .locals 0
    sput-object p0, Lapp/Base;->text:Ljava/lang/String;
    return-void
    #~ LT;->badFieldValue(Lapp/Base;Ljava/lang/String;)V+0x0: error: sput-object p0, Lapp/Base;->text:Ljava/lang/String;: p0 holds Lapp/Base; (from the caller), but the stored value must be Ljava/lang/String; [register-type]
.end method

.method public static okFieldValue(Lapp/Base;Ljava/lang/String;)V
    .locals 0
    sput-object p1, Lapp/Base;->text:Ljava/lang/String;
    return-void
.end method

.method public static badFieldOwner(Lapp/Other;Lapp/Sibling;)V
    .locals 1
    iget v0, p0, Lapp/Child;->count:I
    return-void
    #~ LT;->badFieldOwner(Lapp/Other;Lapp/Sibling;)V+0x0: error: iget v0, p0, Lapp/Child;->count:I: p0 holds Lapp/Other; (from the caller), but the field needs Lapp/Base; [field-owner]
.end method

.method public static okFieldOwner(Lapp/Other;Lapp/Sibling;)V
    .locals 1
    iget v0, p1, Lapp/Child;->count:I
    return-void
.end method

.method public static badFieldOfNumber(ILjava/lang/Object;)V
    .locals 1
    iget v0, p0, Lelsewhere/A;->count:I
    return-void
    #~ LT;->badFieldOfNumber(ILjava/lang/Object;)V+0x0: error: iget v0, p0, Lelsewhere/A;->count:I: p0 holds an int (from the caller), but the field needs an object [register-type]
.end method

.method public static okFieldOfNumber(ILjava/lang/Object;)V
    .locals 1
    iget v0, p1, Lelsewhere/A;->count:I
    return-void
.end method
