# Classes that any bytecode test may reference.

.class public Lapp/Base;
.super Ljava/lang/Object;
.field public count:I
.field public final fixed:I
.field private secret:I
.field public static total:J
.field public static text:Ljava/lang/String;
.method public constructor <init>()V
    .locals 0
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method
.method public native run()V
.end method
.method public final native finalMethod()V
.end method
.method protected native guarded()V
.end method
.method final native local()V
.end method
.method private native hidden()V
.end method

.class public Lapp/Child;
.super Lapp/Base;
.implements Lapp/Face;
.method public native play()V
.end method

.class public Lapp/Sibling;
.super Lapp/Base;

.class public final Lapp/Other;
.super Ljava/lang/Object;

.class Lapp/Internal;
.super Ljava/lang/Object;

.class public Lapp/Failure;
.super Ljava/lang/RuntimeException;

.class public Lapp/Screen;
.super Landroid/app/Activity;

.class public Lapp/Plugin;
.super Lelsewhere/Unknown;

.class public interface abstract Lapp/Face;
.super Ljava/lang/Object;
.field public static final LIMIT:I
.method public abstract run()V
.end method
.method public abstract show()V
.end method

.class public Lapp/Hook;
.super Ljava/lang/Object;
.method public static native hit()V
.end method
.method public static native count()I
.end method
.method public static native flag(Z)V
.end method
.method public static native ratio(F)V
.end method
.method public static native time(J)V
.end method
.method public static native text(Ljava/lang/String;)V
.end method
.method public static native object(Ljava/lang/Object;)V
.end method
.method public static native base(Lapp/Base;)V
.end method
.method public static native bases([Lapp/Base;)V
.end method
.method public static native child(Lapp/Child;)V
.end method
.method public static native face(Lapp/Face;)V
.end method
