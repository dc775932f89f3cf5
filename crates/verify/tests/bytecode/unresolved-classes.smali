# Code that involves a class without a definition. It is an error only if ART rejects it whether or not the device
# has that class.

.class public LT;
.super Ljava/lang/Object;

.method static badReceiver(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Lelsewhere/Unknown;->start()V
    return-void
    #~ LT;->badReceiver(Lapp/Base;)V+0x0: error: invoke-virtual {p0}, Lelsewhere/Unknown;->start()V: p0 holds Lapp/Base; (from the caller), but the receiver must be Lelsewhere/Unknown; [register-type]
.end method

.method static badReceiverWithoutCast(Ljava/lang/Object;)V
    .locals 0
    invoke-virtual {p0}, Lelsewhere/Unknown;->start()V
    return-void
    #~ LT;->badReceiverWithoutCast(Ljava/lang/Object;)V+0x0: error: invoke-virtual {p0}, Lelsewhere/Unknown;->start()V: p0 holds Ljava/lang/Object; (from the caller), but the receiver must be Lelsewhere/Unknown; [register-type]
.end method

.method static badReceiverOfSubclass(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Plugin;->start()V
    return-void
    #~ LT;->badReceiverOfSubclass(Lapp/Base;)V+0x0: error: invoke-virtual {p0}, Lapp/Plugin;->start()V: p0 holds Lapp/Base; (from the caller), but the receiver must be Lapp/Plugin; [register-type]
.end method

.method static badReceiverOfHiddenClass(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Landroid/os/Hidden;->start()V
    return-void
    #~ LT;->badReceiverOfHiddenClass(Lapp/Base;)V+0x0: error: invoke-virtual {p0}, Landroid/os/Hidden;->start()V: p0 holds Lapp/Base; (from the caller), but the receiver must be Landroid/os/Hidden; [register-type]
.end method

.method static badConstructor()V
    .locals 1
    new-instance v0, Lapp/Base;
    invoke-direct {v0}, Lelsewhere/Unknown;-><init>()V
    return-void
    #~ LT;->badConstructor()V+0x2: error: invoke-direct {v0}, Lelsewhere/Unknown;-><init>()V: v0 holds an uninitialized Lapp/Base; (from new-instance at 0x0), but the receiver must be Lelsewhere/Unknown; [uninitialized-object]
.end method

# Unknown may extend Base, which then declares the method.
.method static okInheritedMethod(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Lelsewhere/Unknown;->run()V
    return-void
.end method

.method static okHiddenSuperclass(Landroid/app/Activity;)V
    .locals 0
    invoke-virtual {p0}, Landroid/os/Hidden;->start()V
    return-void
.end method

.method static okUnresolvedSuperclass(Lapp/Plugin;)V
    .locals 0
    invoke-virtual {p0}, Lelsewhere/Other;->start()V
    return-void
.end method

.method static okAfterTypeTest(Ljava/lang/Object;)V
    .locals 1
    instance-of v0, p0, Lelsewhere/Unknown;
    if-eqz v0, :done
    invoke-virtual {p0}, Lelsewhere/Unknown;->start()V
    :done
    return-void
.end method

.method static okUnresolvedArgument(Lelsewhere/Unknown;)V
    .locals 0
    invoke-static {p0}, Lapp/Hook;->text(Ljava/lang/String;)V
    return-void
.end method

.method static badFieldOfFinalClass(Lelsewhere/Unknown;)I
    .locals 1
    iget v0, p0, LFinal;->value:I
    return v0
    #~ LT;->badFieldOfFinalClass(Lelsewhere/Unknown;)I+0x0: error: iget v0, p0, LFinal;->value:I: p0 holds Lelsewhere/Unknown; (from the caller), but the field needs LFinal; [field-owner]
.end method

.method static okFieldOfOpenClass(Lelsewhere/Unknown;)I
    .locals 1
    iget v0, p0, Lapp/Base;->count:I
    return v0
.end method

.method static okFieldAfterTypeTest(LFinal;)I
    .locals 1
    instance-of v0, p0, Lelsewhere/Unknown;
    if-eqz v0, :done
    iget v0, p0, LFinal;->value:I
    :done
    return v0
.end method

# No definition of Stub, the app's or a hidden one of the platform, extends String.
.method static badStubAsFinalClass(Landroid/view/Stub;)Ljava/lang/String;
    .locals 0
    return-object p0
    #~ LT;->badStubAsFinalClass(Landroid/view/Stub;)Ljava/lang/String;+0x0: error: return-object p0: p0 holds Landroid/view/Stub; (from the caller), but the method returns Ljava/lang/String; [register-type]
.end method

.method static okStubAsOpenClass(Landroid/view/Stub;)Landroid/view/View;
    .locals 0
    return-object p0
.end method

.method static okStubAsItsSuperclass(Landroid/view/Stub;)Lapp/Base;
    .locals 0
    return-object p0
.end method

.class public final LFinal;
.super Ljava/lang/Object;
.field public value:I

.class public Landroid/view/Stub;
.super Lapp/Base;
