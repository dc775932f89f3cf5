.class public Lapp/Main;
.super Ljava/lang/Object;

.field public int count
.field publc total:I
.field public private flag:Z
.field public size:I = 0x1
.field static big:J = 0x1
.field static big:J

.method public void run()
    .locals 0
    return-void
.end method

.method public constructor init()V
    .locals 0
    return-void
.end method

.method public native twice()V
.end method

.method static native twice()V
.end method

.methd public stop()V
    .locals 0
    return-void
.end method
