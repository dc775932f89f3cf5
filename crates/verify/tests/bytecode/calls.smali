# Receivers and arguments.

.class public LT;
.super Ljava/lang/Object;
.method private native mine()V
.end method

.method public static badNoReceiver(Lapp/Base;)V
    .locals 0
    invoke-virtual {}, Lapp/Base;->run()V
    return-void
    #~ LT;->badNoReceiver(Lapp/Base;)V+0x0: error: invoke-virtual {}, Lapp/Base;->run()V: the call has no receiver [argument-count]
.end method

.method public static okNoReceiver(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Base;->run()V
    return-void
.end method

.method public static badExtraArgument(I)V
    .locals 0
    invoke-static {p0, p0}, Lapp/Hook;->flag(Z)V
    return-void
    #~ LT;->badExtraArgument(I)V+0x0: error: invoke-static {p0, p0}, Lapp/Hook;->flag(Z)V: it passes 2 registers, but the method takes 1 [argument-count]
.end method

.method public static okExtraArgument(I)V
    .locals 0
    invoke-static {p0}, Lapp/Hook;->flag(Z)V
    return-void
.end method

.method public static badSplitPair(JI)V
    .locals 0
    invoke-static {p0, p2}, Lapp/Hook;->time(J)V
    return-void
    #~ LT;->badSplitPair(JI)V+0x0: error: invoke-static {p0, p2}, Lapp/Hook;->time(J)V: the halves of argument 1 are not in adjacent registers [split-pair]
.end method

.method public static okSplitPair(JI)V
    .locals 0
    invoke-static {p0, p1}, Lapp/Hook;->time(J)V
    return-void
.end method

.method public static badReceiver(Lapp/Other;Lapp/Child;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Base;->run()V
    return-void
    #~ LT;->badReceiver(Lapp/Other;Lapp/Child;)V+0x0: error: invoke-virtual {p0}, Lapp/Base;->run()V: p0 holds Lapp/Other; (from the caller), but the receiver must be Lapp/Base; [register-type]
.end method

.method public static okReceiver(Lapp/Other;Lapp/Child;)V
    .locals 0
    invoke-virtual {p1}, Lapp/Base;->run()V
    return-void
.end method

.method public static badDeclaringClass(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Child;->play()V
    return-void
    #~ LT;->badDeclaringClass(Lapp/Base;)V+0x0: error: invoke-virtual {p0}, Lapp/Child;->play()V: p0 holds Lapp/Base; (from the caller), but the receiver must be Lapp/Child; [register-type]
.end method

.method public static okDeclaringClass(Lapp/Base;)V
    .locals 0
    invoke-virtual {p0}, Lapp/Child;->run()V
    return-void
.end method

.method public static badUncastString(Ljava/lang/Object;)V
    .locals 0
    nop
    invoke-virtual {p0}, Ljava/lang/String;->length()I
    return-void
    #~ LT;->badUncastString(Ljava/lang/Object;)V+0x1: error: invoke-virtual {p0}, Ljava/lang/String;->length()I: p0 holds Ljava/lang/Object; (from the caller), but the receiver must be Ljava/lang/String; [register-type]
.end method

.method public static okUncastString(Ljava/lang/Object;)V
    .locals 0
    check-cast p0, Ljava/lang/String;
    invoke-virtual {p0}, Ljava/lang/String;->length()I
    return-void
.end method

.method public static badInterfaceReceiver(ILapp/Other;)V
    .locals 0
    invoke-interface {p0}, Lapp/Face;->run()V
    return-void
    #~ LT;->badInterfaceReceiver(ILapp/Other;)V+0x0: error: invoke-interface {p0}, Lapp/Face;->run()V: p0 holds an int (from the caller), but the receiver must be an object [register-type]
.end method

.method public static okInterfaceReceiver(ILapp/Other;)V
    .locals 0
    invoke-interface {p1}, Lapp/Face;->run()V
    return-void
.end method

.method public badPrivateAsVirtual()V
    .locals 0
    invoke-virtual {p0}, LT;->mine()V
    return-void
    #~ LT;->badPrivateAsVirtual()V+0x0: error: invoke-virtual LT;->mine()V: a private method is never virtual [private-call]
.end method

.method public okPrivateAsVirtual()V
    .locals 0
    invoke-direct {p0}, LT;->mine()V
    return-void
.end method

.method public static badPolymorphicName(Ljava/lang/invoke/MethodHandle;I)V
    .locals 0
    invoke-polymorphic {p0, p1}, Ljava/lang/invoke/MethodHandle;->invokeWithArguments([Ljava/lang/Object;)Ljava/lang/Object;, (I)V
    return-void
    #~ LT;->badPolymorphicName(Ljava/lang/invoke/MethodHandle;I)V+0x0: error: invoke-polymorphic {p0, p1}, Ljava/lang/invoke/MethodHandle;->invokeWithArguments([Ljava/lang/Object;)Ljava/lang/Object;: only MethodHandle's and VarHandle's signature-polymorphic methods can be called with invoke-polymorphic [not-polymorphic]
.end method

.method public static okPolymorphicName(Ljava/lang/invoke/MethodHandle;I)V
    .locals 0
    invoke-polymorphic {p0, p1}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;, (I)V
    return-void
.end method

.method public static badPolymorphicReceiver(Ljava/lang/String;Ljava/lang/invoke/MethodHandle;)V
    .locals 0
    invoke-polymorphic {p0}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;, ()V
    return-void
    #~ LT;->badPolymorphicReceiver(Ljava/lang/String;Ljava/lang/invoke/MethodHandle;)V+0x0: error: invoke-polymorphic {p0}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;: p0 holds Ljava/lang/String; (from the caller), but the receiver must be Ljava/lang/invoke/MethodHandle; [register-type]
.end method

.method public static okPolymorphicReceiver(Ljava/lang/String;Ljava/lang/invoke/MethodHandle;)V
    .locals 0
    invoke-polymorphic {p1}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;, ()V
    return-void
.end method

.method public static badPolymorphicArgument(Ljava/lang/invoke/MethodHandle;I)V
    .locals 0
    invoke-polymorphic {p0, p1}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;, (F)V
    return-void
    #~ LT;->badPolymorphicArgument(Ljava/lang/invoke/MethodHandle;I)V+0x0: error: invoke-polymorphic {p0, p1}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;: p1 holds an int (from the caller), but argument 1 must be a float [register-type]
.end method

.method public static okPolymorphicArgument(Ljava/lang/invoke/MethodHandle;I)V
    .locals 0
    invoke-polymorphic {p0, p1}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;, (I)V
    return-void
.end method

.method public static badCustomArgument(FI)V
    .locals 0
    invoke-custom {p0}, site("run", (I)V)@LT;->boot(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;Ljava/lang/invoke/MethodType;)Ljava/lang/invoke/CallSite;
    return-void
    #~ LT;->badCustomArgument(FI)V+0x0: error: invoke-custom {p0}, call_site_0: p0 holds a float (from the caller), but argument 1 must be an int [register-type]
.end method

.method public static okCustomArgument(FI)V
    .locals 0
    invoke-custom {p1}, site("run", (I)V)@LT;->boot(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;Ljava/lang/invoke/MethodType;)Ljava/lang/invoke/CallSite;
    return-void
.end method
