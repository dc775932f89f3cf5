# Method handles, method types, call sites, and every form of register list.
.class Lgrammar/Handles;
.super Ljava/lang/Object;

.annotation runtime Lgrammar/Values;
    type = (IJ)V
    fields = {static-get@f:I, static-put @ Lgrammar/A;->f:I, instance-get@g:I, instance-put@g:I}
    methods = {invoke-static@m()V, invoke-instance@n()V, invoke-constructor@<init>()V, invoke-direct@o()V, invoke-interface@Lgrammar/I;->p()V}
.end annotation

.method static m()V
    .locals 300
    const-method-handle v0, invoke-static@m()V
    const-method-type v255, ()V
    invoke-polymorphic {v0}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;, ()V
    invoke-polymorphic/range {v298 .. v299}, Ljava/lang/invoke/MethodHandle;->invoke([Ljava/lang/Object;)Ljava/lang/Object;, (I)V
    invoke-custom {}, nop("run", ()V, 1, "a", I, (I)V, invoke-static@m()V)@link()Ljava/lang/invoke/CallSite;
    invoke-custom/range {}, nop("run", ()V, 1, "a", I, (I)V, invoke-static@m()V)@link()Ljava/lang/invoke/CallSite;
    invoke-static/range {}, m()V
    invoke-static/range {v299}, take(I)V
    invoke-static/range {v7 .. v7}, take(I)V
    filled-new-array {}, [I
    filled-new-array {v0, v1, v2, v3, v015}, [I
    filled-new-array/range {v0 .. v254}, [I
    const-class v0, I
    const-string/jumbo v0, "kept wide"
    goto/32 :next
    :next
    goto/16 :last
    :last
    return-void
.end method
