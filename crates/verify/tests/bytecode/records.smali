# The rules of ClassLinker::VerifyRecordClass.

.class public final LOkMinimal;
.super Ljava/lang/Record;
.annotation system Ldalvik/annotation/Record;
    componentNames = {"a"}
    componentTypes = {I}
.end annotation

.class public final LOkComplete;
.super Ljava/lang/Record;
.annotation system Ldalvik/annotation/Record;
    componentNames = {"a"}
    componentTypes = {I}
    componentSignatures = {null}
    componentAnnotationVisibilities = {{0x1t}}
    componentAnnotations = {{.subannotation Lapp/Face; .end subannotation}}
.end annotation

.class public LOkNotFinal;
.super Ljava/lang/Record;
.annotation system Ldalvik/annotation/Record;
    componentNames = {"a"}
.end annotation

.class public final LOkNotSystem;
.super Ljava/lang/Record;
.annotation runtime Ldalvik/annotation/Record;
    componentNames = {"a"}
.end annotation

.class public final LBadCount;
.super Ljava/lang/Record;
.annotation system Ldalvik/annotation/Record;
    componentNames = {"a", "b"}
    componentTypes = {I}
.end annotation
#~ LBadCount;: error: in its Record annotation, componentTypes has 1 entry, but componentNames has 2 [record-annotation]

.class public final LBadWithoutNames;
.super Ljava/lang/Record;
.annotation system Ldalvik/annotation/Record;
    componentTypes = {I}
.end annotation
#~ LBadWithoutNames;: error: in its Record annotation, componentNames is missing [record-annotation]

.class public final LBadWithoutTypes;
.super Ljava/lang/Record;
.annotation system Ldalvik/annotation/Record;
    componentNames = {"a"}
.end annotation
#~ LBadWithoutTypes;: error: in its Record annotation, componentTypes is missing [record-annotation]

.class public final LBadScalar;
.super Ljava/lang/Record;
.annotation system Ldalvik/annotation/Record;
    componentNames = "a"
    componentTypes = {I}
.end annotation
#~ LBadScalar;: error: in its Record annotation, componentNames must be an array of strings [record-annotation]

.class public final LBadEntry;
.super Ljava/lang/Record;
.annotation system Ldalvik/annotation/Record;
    componentNames = {"a"}
    componentTypes = {"I"}
.end annotation
#~ LBadEntry;: error: in its Record annotation, componentTypes must be an array of types [record-annotation]

.class public final LBadSignaturesAlone;
.super Ljava/lang/Record;
.annotation system Ldalvik/annotation/Record;
    componentNames = {"a"}
    componentTypes = {I}
    componentSignatures = {null}
.end annotation
#~ LBadSignaturesAlone;: error: in its Record annotation, componentAnnotationVisibilities is missing [record-annotation]

.class public final LBadNestedEntry;
.super Ljava/lang/Record;
.annotation system Ldalvik/annotation/Record;
    componentNames = {"a"}
    componentTypes = {I}
    componentAnnotationVisibilities = {{0x1}}
    componentAnnotations = {{}}
.end annotation
#~ LBadNestedEntry;: error: in its Record annotation, componentAnnotationVisibilities must be an array of arrays of bytes [record-annotation]
