# Uninitialized objects and constructor calls.

.class public LT;
.super Lapp/Base;
.field private own:I

.method public static badUseBeforeInit()V
    .locals 1
    new-instance v0, Lapp/Base;
    nop
    invoke-static {v0}, Lapp/Hook;->object(Ljava/lang/Object;)V
    return-void
    #~ LT;->badUseBeforeInit()V+0x3: error: invoke-static {v0}, Lapp/Hook;->object(Ljava/lang/Object;)V: v0 holds an uninitialized Lapp/Base; (from new-instance at 0x0), but argument 1 must be an initialized object [uninitialized-object]
.end method

.method public static okUseBeforeInit()V
    .locals 1
    new-instance v0, Lapp/Base;
    invoke-direct {v0}, Lapp/Base;-><init>()V
    invoke-static {v0}, Lapp/Hook;->object(Ljava/lang/Object;)V
    return-void
.end method

.method public static badCallBeforeInit()V
    .locals 1
    new-instance v0, Lapp/Base;
    nop
    invoke-virtual {v0}, Lapp/Base;->run()V
    return-void
    #~ LT;->badCallBeforeInit()V+0x3: error: invoke-virtual {v0}, Lapp/Base;->run()V: v0 holds an uninitialized Lapp/Base; (from new-instance at 0x0), but the receiver must be Lapp/Base; [uninitialized-object]
.end method

.method public static okCallBeforeInit()V
    .locals 1
    new-instance v0, Lapp/Base;
    invoke-direct {v0}, Lapp/Base;-><init>()V
    invoke-virtual {v0}, Lapp/Base;->run()V
    return-void
.end method

.method public static badCastBeforeInit()V
    .locals 1
    new-instance v0, Lapp/Base;
    nop
    check-cast v0, Lapp/Base;
    return-void
    #~ LT;->badCastBeforeInit()V+0x3: error: check-cast v0, Lapp/Base;: v0 holds an uninitialized Lapp/Base; (from new-instance at 0x0), but the instruction needs an initialized object [uninitialized-object]
.end method

.method public static okCastBeforeInit()V
    .locals 1
    new-instance v0, Lapp/Base;
    invoke-direct {v0}, Lapp/Base;-><init>()V
    check-cast v0, Lapp/Base;
    return-void
.end method

.method public static badInitTwice()V
    .locals 2
    new-instance v0, Lapp/Base;
    move-object v1, v0
    invoke-direct {v0}, Lapp/Base;-><init>()V
    invoke-direct {v1}, Lapp/Base;-><init>()V
    return-void
    #~ LT;->badInitTwice()V+0x6: error: invoke-direct {v1}, Lapp/Base;-><init>()V: v1 holds Lapp/Base; (from move-object at 0x2), but the receiver must be an object that is not yet initialized [register-type]
.end method

.method public static okInitTwice()V
    .locals 2
    new-instance v0, Lapp/Base;
    move-object v1, v0
    invoke-direct {v0}, Lapp/Base;-><init>()V
    invoke-virtual {v1}, Lapp/Base;->run()V
    return-void
.end method

.method public static badInitNull()V
    .locals 1
    const/4 v0, 0x0
    invoke-direct {v0}, Lapp/Base;-><init>()V
    return-void
    #~ LT;->badInitNull()V+0x1: error: invoke-direct {v0}, Lapp/Base;-><init>()V: v0 holds the constant 0 (from const/4 at 0x0), but the receiver must be an object that is not yet initialized [register-type]
.end method

.method public static okInitNull()V
    .locals 1
    new-instance v0, Lapp/Base;
    invoke-direct {v0}, Lapp/Base;-><init>()V
    return-void
.end method

.method public static badOtherConstructor()V
    .locals 1
    new-instance v0, Lapp/Other;
    invoke-direct {v0}, Lapp/Base;-><init>()V
    return-void
    #~ LT;->badOtherConstructor()V+0x2: error: invoke-direct {v0}, Lapp/Base;-><init>()V: v0 holds an uninitialized Lapp/Other; (from new-instance at 0x0), but the receiver must be Lapp/Base; [uninitialized-object]
.end method

.method public static okOtherConstructor()V
    .locals 1
    new-instance v0, Lapp/Child;
    invoke-direct {v0}, Lapp/Base;-><init>()V
    return-void
.end method

.method public static badTwoAllocations(Z)V
    .locals 1
    new-instance v0, Lapp/Base;
    if-eqz p0, :init
    new-instance v0, Lapp/Base;
    :init
    invoke-direct {v0}, Lapp/Base;-><init>()V
    return-void
    #~ LT;->badTwoAllocations(Z)V+0x6: error: invoke-direct {v0}, Lapp/Base;-><init>()V: v0 holds conflicting values (an uninitialized Lapp/Base; from new-instance at 0x0, or an uninitialized Lapp/Base; from new-instance at 0x4), but the receiver must be an object that is not yet initialized [register-conflict]
.end method

.method public static okTwoAllocations(Z)V
    .locals 1
    new-instance v0, Lapp/Base;
    if-eqz p0, :init
    nop
    :init
    invoke-direct {v0}, Lapp/Base;-><init>()V
    return-void
.end method

.method public static badVirtualConstructor()V
    .locals 1
    new-instance v0, Lapp/Base;
    invoke-virtual {v0}, Lapp/Base;-><init>()V
    return-void
    #~ LT;->badVirtualConstructor()V+0x2: error: invoke-virtual {v0}, Lapp/Base;-><init>()V: a constructor requires invoke-direct [initializer-call]
.end method

.method public static okVirtualConstructor()V
    .locals 1
    new-instance v0, Lapp/Base;
    invoke-direct {v0}, Lapp/Base;-><init>()V
    return-void
.end method

.method public static badClassInitializer()V
    .locals 0
    invoke-static {}, Lapp/Hook;-><clinit>()V
    return-void
    #~ LT;->badClassInitializer()V+0x0: error: invoke-static {}, Lapp/Hook;-><clinit>()V: no code may call <clinit> [initializer-call]
.end method

.method public static okClassInitializer()V
    .locals 0
    invoke-static {}, Lapp/Hook;->hit()V
    return-void
.end method

.method public static badNewArrayType()V
    .locals 1
    new-instance v0, [I
    return-void
    #~ LT;->badNewArrayType()V+0x0: error: new-instance v0, [I: the type is not a class [operand-type]
.end method

.method public static okNewArrayType()V
    .locals 1
    new-instance v0, Lapp/Base;
    return-void
.end method

# One path skips the superclass constructor.
.method public constructor <init>(Z)V
    .locals 0
    if-eqz p1, :end
    invoke-direct {p0}, Lapp/Base;-><init>()V
    :end
    return-void
    #~ LT;-><init>(Z)V+0x5: error: return-void: the constructor returns without having called another on `this` [constructor-return]
.end method

# An inherited field is written before the superclass constructor runs.
.method public constructor <init>(I)V
    .locals 0
    iput p1, p0, Lapp/Base;->count:I
    invoke-direct {p0}, Lapp/Base;-><init>()V
    return-void
    #~ LT;-><init>(I)V+0x0: error: iput p1, p0, Lapp/Base;->count:I: p0 holds the uninitialized `this` (from the caller), but the field needs Lapp/Base; [uninitialized-object]
.end method

# A constructor may access its own class's fields before it calls the superclass constructor.
.method public constructor <init>(S)V
    .locals 1
    iput p1, p0, LT;->own:I
    iget v0, p0, LT;->own:I
    invoke-direct {p0}, Lapp/Base;-><init>()V
    iput v0, p0, LT;->count:I
    return-void
.end method

# A constructor that never returns need not call another constructor.
.method public constructor <init>()V
    .locals 1
    const/4 v0, 0x0
    throw v0
.end method
