# Errors that prevent a class from linking.

.class public LBadFinal;
.super Lapp/Other;
#~ LBadFinal;: error: it extends Lapp/Other;, which is final [superclass]

.class public LBadString;
.super Ljava/lang/String;
#~ LBadString;: error: it extends Ljava/lang/String;, which is final [superclass]

.class public LBadInterface;
.super Lapp/Face;
#~ LBadInterface;: error: it extends Lapp/Face;, which is an interface [superclass]

.class public LBadClass;
.super Ljava/lang/Object;
.implements Lapp/Base;
#~ LBadClass;: error: it implements Lapp/Base;, which is not an interface [interface]

.class public LBadHidden;
.super Lapp/Internal;
#~ LBadHidden;: error: its supertype Lapp/Internal; is package-private [class-access]

.class public Lapp/OkHidden;
.super Lapp/Internal;

.class public interface abstract LBadRoot;
.super Lapp/Base;
#~ LBadRoot;: error: it extends Lapp/Base;, but an interface must extend Ljava/lang/Object; [superclass]

.class public LOkUnknown;
.super Lelsewhere/A;
.implements Lelsewhere/B;

.class public LOverrides;
.super Lapp/Child;
.method public native finalMethod()V
    #~ LOverrides;->finalMethod()V: error: it overrides a final method of Lapp/Base; [final-override]
.end method
.method public native notify()V
    #~ LOverrides;->notify()V: error: it overrides a final method of Ljava/lang/Object; [final-override]
.end method
.method protected native show()V
    #~ LOverrides;->show()V: warning: it implements a method of Lapp/Face;, so it must be public; Android 11 rejects the class, and Android 14 throws when the method is called [interface]
.end method
# Neither of these overrides a final method.
.method public native local()V
.end method
.method public native finalMethod(I)V
.end method

.class public interface abstract LDefaults;
.super Ljava/lang/Object;

.method public final warnFinal()V
    .locals 0
    return-void
    #~ LDefaults;->warnFinal()V: warning: an interface's method can't be final [interface-method]
.end method

.method static warnPackagePrivate()V
    .locals 0
    return-void
    #~ LDefaults;->warnPackagePrivate()V: warning: an interface's method must be public or, from DEX 037 on, private [interface-method]
.end method

.method public okPublic()V
    .locals 0
    return-void
.end method

.method private okPrivate()V
    .locals 0
    return-void
.end method

.method public constructor <init>()V
    .locals 0
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
    #~ LDefaults;-><init>()V: warning: an interface can't have a constructor [interface-method]
.end method
