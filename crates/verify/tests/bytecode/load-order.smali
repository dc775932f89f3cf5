# Classes in several DEX files, and app classes in platform packages.

.class public LBadCycleA;
.super LBadCycleB;
#~ LBadCycleA;: error: it inherits from itself [inheritance-cycle]

.class public interface abstract LBadLeft;
.super Ljava/lang/Object;
.implements LBadRight;
#~ LBadLeft;: error: it inherits from itself [inheritance-cycle]

.class public LTwice;
.super Ljava/lang/Object;

.class public final Landroid/os/Stub;
.super Ljava/lang/Object;

.class public final Landroid/support/Library;
.super Ljava/lang/Object;

#! next dex

.class public LBadCycleB;
.super LBadCycleA;
#~ LBadCycleB;: error: it inherits from itself [inheritance-cycle]

.class public interface abstract LBadRight;
.super Ljava/lang/Object;
.implements LBadLeft;
#~ LBadRight;: error: it inherits from itself [inheritance-cycle]

.class public LTwice;
.super Lapp/Other;
#~ LTwice;: warning: an earlier definition wins, so this is never loaded [duplicate-class]

# The device may define its own Stub, so the app's definition cannot cause a finding.
.class public LOkStub;
.super Landroid/os/Stub;

.method public static okCall()V
    .locals 0
    invoke-static {}, Landroid/os/Stub;->absent()V
    return-void
.end method

.class public LBadLibrary;
.super Landroid/support/Library;
#~ LBadLibrary;: error: it extends Landroid/support/Library;, which is final [superclass]

# A stub is a class only if the device's Stub is.
.class public LBadStub;
.super Ljava/lang/Object;
.implements Landroid/os/Stub;
#~ LBadStub;: error: it implements Landroid/os/Stub;, which is not an interface [interface]

# The platform database has only the name of this class.
.class public abstract Landroid/content/IOnPrimaryClipChangedListener$Stub;
.super Lapp/Base;

.method public constructor <init>()V
    .locals 0
    invoke-direct {p0}, Lapp/Base;-><init>()V
    return-void
.end method

.method public constructor <init>(I)V
    .locals 0
    invoke-direct {p0}, Ljava/lang/Thread;-><init>()V
    return-void
    #~ Landroid/content/IOnPrimaryClipChangedListener$Stub;-><init>(I)V+0x0: error: invoke-direct {p0}, Ljava/lang/Thread;-><init>()V: p0 holds the uninitialized `this` (from the caller), but the receiver must be Ljava/lang/Thread; [uninitialized-object]
.end method

.class public LOkListener;
.super Landroid/content/IOnPrimaryClipChangedListener$Stub;

.method public okUpcast()Lapp/Base;
    .locals 0
    return-object p0
.end method
