# Assignability of reference types.

.class public LT;
.super Ljava/lang/Object;

.method public static badArgument(Lapp/Base;)V
    .locals 0
    nop
    invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V
    return-void
    #~ LT;->badArgument(Lapp/Base;)V+0x1: error: invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V: p0 holds Lapp/Base; (from the caller), but argument 1 must be Lapp/Child; [register-type]
.end method

.method public static okArgument(Lapp/Base;)V
    .locals 0
    check-cast p0, Lapp/Child;
    invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V
    return-void
.end method

.method public static badInterfaceTakesAny(Lapp/Other;)V
    .locals 0
    invoke-static {p0}, Lapp/Hook;->base(Lapp/Base;)V
    return-void
    #~ LT;->badInterfaceTakesAny(Lapp/Other;)V+0x0: error: invoke-static {p0}, Lapp/Hook;->base(Lapp/Base;)V: p0 holds Lapp/Other; (from the caller), but argument 1 must be Lapp/Base; [register-type]
.end method

.method public static okInterfaceTakesAny(Lapp/Other;)V
    .locals 0
    invoke-static {p0}, Lapp/Hook;->face(Lapp/Face;)V
    return-void
.end method

.method public static badJoined(Lapp/Child;Lapp/Other;Lapp/Sibling;)V
    .locals 0
    if-eqz p0, :use
    move-object p0, p1
    :use
    invoke-static {p0}, Lapp/Hook;->base(Lapp/Base;)V
    return-void
    #~ LT;->badJoined(Lapp/Child;Lapp/Other;Lapp/Sibling;)V+0x3: error: invoke-static {p0}, Lapp/Hook;->base(Lapp/Base;)V: p0 holds Ljava/lang/Object; (Lapp/Child; from the caller, or Lapp/Other; from move-object at 0x2), but argument 1 must be Lapp/Base; [register-type]
.end method

.method public static okJoined(Lapp/Child;Lapp/Other;Lapp/Sibling;)V
    .locals 0
    if-eqz p0, :use
    move-object p0, p2
    :use
    invoke-static {p0}, Lapp/Hook;->base(Lapp/Base;)V
    return-void
.end method

.method public static badJoinedArrays([Lapp/Child;[I[Lapp/Sibling;)V
    .locals 0
    if-eqz p0, :use
    move-object p0, p1
    :use
    invoke-static {p0}, Lapp/Hook;->bases([Lapp/Base;)V
    return-void
    #~ LT;->badJoinedArrays([Lapp/Child;[I[Lapp/Sibling;)V+0x3: error: invoke-static {p0}, Lapp/Hook;->bases([Lapp/Base;)V: p0 holds Ljava/lang/Object; ([Lapp/Child; from the caller, or [I from move-object at 0x2), but argument 1 must be [Lapp/Base; [register-type]
.end method

.method public static okJoinedArrays([Lapp/Child;[I[Lapp/Sibling;)V
    .locals 0
    if-eqz p0, :use
    move-object p0, p2
    :use
    invoke-static {p0}, Lapp/Hook;->bases([Lapp/Base;)V
    return-void
.end method

.method public static badDimensions([[Lapp/Base;[Lapp/Child;)V
    .locals 0
    invoke-static {p0}, Lapp/Hook;->bases([Lapp/Base;)V
    return-void
    #~ LT;->badDimensions([[Lapp/Base;[Lapp/Child;)V+0x0: error: invoke-static {p0}, Lapp/Hook;->bases([Lapp/Base;)V: p0 holds [[Lapp/Base; (from the caller), but argument 1 must be [Lapp/Base; [register-type]
.end method

.method public static okDimensions([[Lapp/Base;[Lapp/Child;)V
    .locals 0
    invoke-static {p1}, Lapp/Hook;->bases([Lapp/Base;)V
    return-void
.end method

.method public static badNarrowedPath(Ljava/lang/Object;)V
    .locals 1
    instance-of v0, p0, Lapp/Child;
    if-nez v0, :end
    invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V
    :end
    return-void
    #~ LT;->badNarrowedPath(Ljava/lang/Object;)V+0x4: error: invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V: p0 holds Ljava/lang/Object; (from the caller), but argument 1 must be Lapp/Child; [register-type]
.end method

.method public static okNarrowedPath(Ljava/lang/Object;)V
    .locals 1
    instance-of v0, p0, Lapp/Child;
    if-eqz v0, :end
    invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V
    :end
    return-void
.end method

.method public static badNarrowedOnBranch(Ljava/lang/Object;)V
    .locals 1
    instance-of v0, p0, Lapp/Child;
    nop
    if-nez v0, :use
    return-void
    :use
    invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V
    return-void
    #~ LT;->badNarrowedOnBranch(Ljava/lang/Object;)V+0x6: error: invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V: p0 holds Ljava/lang/Object; (from the caller), but argument 1 must be Lapp/Child; [register-type]
.end method

.method public static okNarrowedOnBranch(Ljava/lang/Object;)V
    .locals 1
    instance-of v0, p0, Lapp/Child;
    # `instance-of` immediately precedes its branch.
    if-nez v0, :use
    return-void
    :use
    invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V
    return-void
.end method

.method public static badNarrowedSource(Ljava/lang/Object;)V
    .locals 2
    move-object v1, p0
    nop
    instance-of v0, v1, Lapp/Child;
    if-eqz v0, :end
    invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V
    :end
    return-void
    #~ LT;->badNarrowedSource(Ljava/lang/Object;)V+0x6: error: invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V: p0 holds Ljava/lang/Object; (from the caller), but argument 1 must be Lapp/Child; [register-type]
.end method

.method public static okNarrowedSource(Ljava/lang/Object;)V
    .locals 2
    move-object v1, p0
    # The move immediately precedes `instance-of`.
    instance-of v0, v1, Lapp/Child;
    if-eqz v0, :end
    invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V
    :end
    return-void
.end method

.method public static okNeverWidened(Lapp/Child;)V
    .locals 1
    instance-of v0, p0, Lapp/Base;
    if-eqz v0, :end
    instance-of v0, p0, Lapp/Face;
    if-eqz v0, :end
    invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V
    :end
    return-void
.end method

.method public static badCastOfNumber(ILjava/lang/Object;)V
    .locals 0
    check-cast p0, Lapp/Base;
    return-void
    #~ LT;->badCastOfNumber(ILjava/lang/Object;)V+0x0: error: check-cast p0, Lapp/Base;: p0 holds an int (from the caller), but the instruction needs an object [register-type]
.end method

.method public static okCastOfNumber(ILjava/lang/Object;)V
    .locals 0
    check-cast p1, Lapp/Base;
    return-void
.end method

.method public static badCastToPrimitive(Ljava/lang/Object;)V
    .locals 0
    check-cast p0, I
    return-void
    #~ LT;->badCastToPrimitive(Ljava/lang/Object;)V+0x0: error: check-cast p0, I: the type is not a class or an array [operand-type]
.end method

.method public static okCastToPrimitive(Ljava/lang/Object;)V
    .locals 0
    check-cast p0, [I
    return-void
.end method

.method public static badPlatformAncestor(Lapp/Screen;Lapp/Plugin;)V
    .locals 0
    invoke-static {p0}, Lapp/Hook;->base(Lapp/Base;)V
    return-void
    #~ LT;->badPlatformAncestor(Lapp/Screen;Lapp/Plugin;)V+0x0: error: invoke-static {p0}, Lapp/Hook;->base(Lapp/Base;)V: p0 holds Lapp/Screen; (from the caller), but argument 1 must be Lapp/Base; [register-type]
.end method

.method public static okPlatformAncestor(Lapp/Screen;Lapp/Plugin;)V
    .locals 0
    invoke-static {p1}, Lapp/Hook;->base(Lapp/Base;)V
    return-void
.end method

.method public static badFinalTarget(Lapp/Screen;Landroid/view/View;)V
    .locals 0
    invoke-static {p0}, Lapp/Hook;->text(Ljava/lang/String;)V
    return-void
    #~ LT;->badFinalTarget(Lapp/Screen;Landroid/view/View;)V+0x0: error: invoke-static {p0}, Lapp/Hook;->text(Ljava/lang/String;)V: p0 holds Lapp/Screen; (from the caller), but argument 1 must be Ljava/lang/String; [register-type]
.end method

.method public static okFinalTarget(Lapp/Screen;Lelsewhere/A;)V
    .locals 0
    invoke-static {p1}, Lapp/Hook;->text(Ljava/lang/String;)V
    return-void
.end method

.method public static okUnknownClasses(Lelsewhere/A;Lapp/Other;Lelsewhere/B;)V
    .locals 0
    invoke-static {p1}, Lelsewhere/B;->take(Lelsewhere/C;)V
    if-eqz p0, :use
    move-object p0, p1
    :use
    invoke-static {p0}, Lapp/Hook;->child(Lapp/Child;)V
    throw p2
.end method

.class public interface abstract LGuard;
.super Ljava/lang/Object;
.method public abstract guarded()V
.end method

.class public LWarnInherited;
.super Lapp/Base;
.implements LGuard;
#~ LWarnInherited;: warning: it inherits "guarded" from Lapp/Base; to implement LGuard;, so that method must be public; Android 11 rejects the class, and Android 14 throws when the method is called [interface]

.class public LOkWidened;
.super Lapp/Base;
.implements LGuard;
.method public native guarded()V
.end method
