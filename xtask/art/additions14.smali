# The further changes that ART 14 needs, in the format of additions.smali.

.class public Ldalvik/annotation/optimization/NeverCompile;
.super Ljava/lang/Object;

.class public Ldalvik/annotation/optimization/NeverInline;
.super Ljava/lang/Object;

.class Ldalvik/system/BaseDexClassLoader;
.field protected final sharedLibraryLoadersAfter:[Ljava/lang/ClassLoader;

.class Ldalvik/system/ClassExt;
.field private classValueMap:Ljava/lang/Object;

.class public Ljava/lang/ClassValue;
.super Ljava/lang/Object;

.class final Ljava/lang/DexCache;
.super Ljava/lang/Object;
.field private classLoader:Ljava/lang/ClassLoader;
.field private location:Ljava/lang/String;
.field private dexFile:J
.field private resolvedCallSites:J
.field private resolvedFields:J
.field private resolvedFieldsArray:J
.field private resolvedMethodTypes:J
.field private resolvedMethodTypesArray:J
.field private resolvedMethods:J
.field private resolvedMethodsArray:J
.field private resolvedTypes:J
.field private resolvedTypesArray:J
.field private strings:J
.field private stringsArray:J

.class public abstract Ljava/lang/Record;
.super Ljava/lang/Object;
.method protected constructor <init>()V
    .locals 0
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method

.class public Ljava/lang/StackFrameInfo;
.super Ljava/lang/Object;
.field declaringClass:Ljava/lang/Object;
.field fileName:Ljava/lang/Object;
.field methodName:Ljava/lang/Object;
.field methodType:Ljava/lang/Object;
.field ste:Ljava/lang/Object;
.field bci:I
.field lineNumber:I
.field retainClassRef:Z

.class Ljava/lang/String;
.field static final padding0:B
.field static final padding1:B
.field static final padding2:B
.method constructor <init>([BB)V
    .locals 1
    const/4 v0, 0x0
    throw v0
.end method

.class Ljava/lang/StringFactory;
.method static native newStringFromBytes([BB)Ljava/lang/String;
.end method

.class final Ljava/lang/invoke/StaticFieldVarHandle;
.super Ljava/lang/invoke/FieldVarHandle;
.field declaringClass:Ljava/lang/Class;
