# Declarations that pass the structure check of version 035, and fail later.

#! version 035

.class public abstract final LBadAbstractFinal;
.super Ljava/lang/Object;
#~ LBadAbstractFinal;: error: a class can't be both abstract and final [class-flags]

.class public LBadReference;
.super Ljava/lang/ref/Reference;
#~ LBadReference;: error: it extends Ljava/lang/ref/Reference;, which only the platform's classes may extend directly [superclass]

.class public LOkReference;
.super Ljava/lang/ref/WeakReference;

.class public interface abstract Landroid/os/BadStub;
.super Ljava/lang/Thread;
#~ Landroid/os/BadStub;: error: it extends Ljava/lang/Thread;, but an interface must extend Ljava/lang/Object; [superclass]

.class public interface abstract LNatives;
.super Ljava/lang/Object;

.method public native bad()V
    #~ LNatives;->bad()V: error: an interface's instance method can't be native [interface-method]
.end method

.method public static native ok()V
.end method

# An interface has no vtable, so this overrides nothing.
.method public abstract notify()V
.end method

.class public interface abstract LIterator;
.super Ljava/lang/Object;
.implements Ljava/util/Iterator;

.method protected remove()V
    .locals 0
    return-void
    #~ LIterator;->remove()V: error: it overrides a default method of Ljava/util/Iterator;, so it must be public [interface]
.end method

.class public LT;
.super Ljava/lang/Object;

.field static count:I

.method constructor <clinit>()V
    .locals 0
    return-void
    #~ LT;-><clinit>()V+0x0: error: return-void: the constructor returns without having called another on `this` [constructor-return]
.end method

.method constructor <init>(I)V
    .locals 0
    iput p1, p0, LT;->count:I
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
    #~ LT;-><init>(I)V+0x0: error: iput p1, p0, LT;->count:I: p0 holds the uninitialized `this` (from the caller), but the field needs LT; [uninitialized-object]
.end method

.class public LBadMetadata;
.super Ljava/lang/Object;
.implements Ldalvik/annotation/Signature;
#~ LBadMetadata;: error: its supertype Ldalvik/annotation/Signature; is a package-private annotation [class-access]

.method static badCatch()V
    .locals 1
    :start
    invoke-static {}, Lapp/Hook;->hit()V
    :end
    .catch Ldalvik/annotation/Throws; {:start .. :end} :handler
    return-void
    :handler
    move-exception v0
    return-void
    #~ LBadMetadata;->badCatch()V+0x4: error: move-exception v0: the handler catches Ldalvik/annotation/Throws;, which is not a Throwable [not-throwable]
.end method
