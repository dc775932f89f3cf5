# References that pass ART's verifier, but throw a linkage error at run time.

.class public LT;
.super Ljava/lang/Object;

.method public static warnMissingMethod(Lapp/Child;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Child;->walk()V
    return-void
    #~ LT;->warnMissingMethod(Lapp/Child;)V+0x0: warning: invoke-virtual Lapp/Child;->walk()V: the class has no such member; expect NoSuchMethodError [missing-member]
.end method

.method public static okMissingMethod(Lapp/Child;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Child;->show()V
    return-void
.end method

.method public static warnMissingOverload(Lapp/Child;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Child;->hashCode()J
    return-void
    #~ LT;->warnMissingOverload(Lapp/Child;)V+0x0: warning: invoke-virtual Lapp/Child;->hashCode()J: the class has no such member; expect NoSuchMethodError [missing-member]
.end method

.method public static okMissingOverload(Lapp/Child;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Child;->hashCode()I
    return-void
.end method

.method public static warnMissingField()V
    .locals 1
    sget v0, Lapp/Child;->MAX:I
    return-void
    #~ LT;->warnMissingField()V+0x0: warning: sget Lapp/Child;->MAX:I: the class has no such member; expect NoSuchFieldError [missing-member]
.end method

.method public static okMissingField()V
    .locals 1
    sget v0, Lapp/Child;->LIMIT:I
    return-void
.end method

.method public static warnMissingPrivate(Lapp/Screen;)V
    .locals 0
    invoke-direct {p0}, Lapp/Screen;->absent()V
    return-void
    #~ LT;->warnMissingPrivate(Lapp/Screen;)V+0x0: warning: invoke-direct Lapp/Screen;->absent()V: the class has no such member; expect NoSuchMethodError [missing-member]
.end method

.method public static okMissingPrivate(Lapp/Screen;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Screen;->finish()V
    return-void
.end method

.method public static warnStaticCall(Lapp/Base;)V
    .locals 0
    invoke-static {}, Lapp/Base;->run()V
    return-void
    #~ LT;->warnStaticCall(Lapp/Base;)V+0x0: warning: invoke-static Lapp/Base;->run()V: it is not static; expect IncompatibleClassChangeError [member-kind]
.end method

.method public static okStaticCall(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Base;->run()V
    return-void
.end method

.method public static warnVirtualCall(Lapp/Hook;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Hook;->hit()V
    return-void
    #~ LT;->warnVirtualCall(Lapp/Hook;)V+0x0: warning: invoke-virtual Lapp/Hook;->hit()V: it is static; expect IncompatibleClassChangeError [member-kind]
.end method

.method public static okVirtualCall(Lapp/Hook;)V
    .locals 0
    invoke-static {}, Lapp/Hook;->hit()V
    return-void
.end method

.method public static warnDirectCall(Lapp/Base;)V
    .locals 0
    invoke-direct {p0}, Lapp/Base;->run()V
    return-void
    #~ LT;->warnDirectCall(Lapp/Base;)V+0x0: warning: invoke-direct Lapp/Base;->run()V: it is virtual; expect IncompatibleClassChangeError [member-kind]
.end method

.method public static okDirectCall(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Base;->run()V
    return-void
.end method

.method public static warnInterfaceCall(Lapp/Child;)V
    .locals 0
    invoke-interface {p0}, Lapp/Base;->run()V
    return-void
    #~ LT;->warnInterfaceCall(Lapp/Child;)V+0x0: warning: invoke-interface Lapp/Base;->run()V: the class is not an interface; expect IncompatibleClassChangeError [member-kind]
.end method

.method public static okInterfaceCall(Lapp/Child;)V
    .locals 0
    invoke-interface {p0}, Lapp/Face;->run()V
    return-void
.end method

.method public static warnClassCall(Lapp/Child;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Face;->run()V
    return-void
    #~ LT;->warnClassCall(Lapp/Child;)V+0x0: warning: invoke-virtual Lapp/Face;->run()V: the class is an interface; expect IncompatibleClassChangeError [member-kind]
.end method

.method public static okClassCall(Lapp/Child;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Base;->run()V
    return-void
.end method

.method public static warnStaticField(Lapp/Base;)V
    .locals 1
    sget v0, Lapp/Base;->count:I
    return-void
    #~ LT;->warnStaticField(Lapp/Base;)V+0x0: warning: sget Lapp/Base;->count:I: it is not static; expect IncompatibleClassChangeError [member-kind]
.end method

.method public static okStaticField(Lapp/Base;)V
    .locals 1
    iget v0, p0, Lapp/Base;->count:I
    return-void
.end method

.method public static warnPrivateField(Lapp/Base;)V
    .locals 1
    iget v0, p0, Lapp/Base;->secret:I
    return-void
    #~ LT;->warnPrivateField(Lapp/Base;)V+0x0: warning: iget Lapp/Base;->secret:I: it is private; expect IllegalAccessError [member-access]
.end method

.method public static okPrivateField(Lapp/Base;)V
    .locals 1
    iget v0, p0, Lapp/Base;->count:I
    return-void
.end method

.method public static warnFinalField(Lapp/Base;I)V
    .locals 0
    iput p1, p0, Lapp/Base;->fixed:I
    return-void
    #~ LT;->warnFinalField(Lapp/Base;I)V+0x0: warning: iput Lapp/Base;->fixed:I: it is a final field of another class; expect IllegalAccessError [member-access]
.end method

.method public static okFinalField(Lapp/Base;I)V
    .locals 0
    iget p1, p0, Lapp/Base;->fixed:I
    return-void
.end method

.method public static warnProtected(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Base;->guarded()V
    return-void
    #~ LT;->warnProtected(Lapp/Base;)V+0x0: warning: invoke-virtual Lapp/Base;->guarded()V: it is protected; expect IllegalAccessError [member-access]
.end method

.method public static okProtected(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Base;->run()V
    return-void
.end method

.method public static warnPackagePrivate(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Base;->local()V
    return-void
    #~ LT;->warnPackagePrivate(Lapp/Base;)V+0x0: warning: invoke-virtual Lapp/Base;->local()V: it is package-private; expect IllegalAccessError [member-access]
.end method

.method public static okPackagePrivate(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Base;->run()V
    return-void
.end method

.method public static warnHiddenClass()V
    .locals 1
    const-class v0, [Lapp/Internal;
    return-void
    #~ LT;->warnHiddenClass()V+0x0: warning: const-class [Lapp/Internal;: the class is package-private; expect IllegalAccessError [class-access]
.end method

.method public static okHiddenClass()V
    .locals 1
    const-class v0, [Lapp/Base;
    return-void
.end method

.method public static warnAbstract()V
    .locals 1
    new-instance v0, Lapp/Face;
    return-void
    #~ LT;->warnAbstract()V+0x0: warning: new-instance Lapp/Face;: the class is abstract; expect InstantiationError [abstract-instance]
.end method

.method public static okAbstract()V
    .locals 1
    new-instance v0, Lapp/Base;
    return-void
.end method

.class public Lapp/OkSamePackage;
.super Ljava/lang/Object;

.method public static okSamePackage(Lapp/Base;)V
    .locals 1
    const-class v0, Lapp/Internal;
    invoke-virtual {p0}, Lapp/Base;->local()V
    invoke-virtual {p0}, Lapp/Base;->guarded()V
    return-void
.end method

.class public LOkSubclass;
.super Lapp/Base;

.method public okProtected()V
    .locals 0
    invoke-super {p0}, Lapp/Base;->guarded()V
    return-void
.end method

# ART resolves to a superclass's private method unless an interface declares one with the same signature.
.class public LPrivateOwner;
.super Ljava/lang/Object;

.method private helper()V
    .locals 0
    return-void
.end method

.method private static staticHelper()V
    .locals 0
    return-void
.end method

.method public static goodUninheritedCalls(LPrivateOwnerSubclass;)V
    .locals 0
    invoke-direct {p0}, LPrivateOwnerSubclass;->helper()V
    invoke-static {}, LPrivateOwnerSubclass;->staticHelper()V
    return-void
.end method

.class public LPrivateOwnerSubclass;
.super LPrivateOwner;
.implements Llibrary/Listener;
