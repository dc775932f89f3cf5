# Assignability and calls that involve the platform's classes.

.class public LT;
.super Ljava/lang/Object;

.method static badReceiver(Ljava/util/ArrayList;)V
    .locals 0
    invoke-virtual {p0}, Ljava/io/File;->delete()Z
    return-void
    #~ LT;->badReceiver(Ljava/util/ArrayList;)V+0x0: error: invoke-virtual {p0}, Ljava/io/File;->delete()Z: p0 holds Ljava/util/ArrayList; (from the caller), but the receiver must be Ljava/io/File; [register-type]
.end method

.method static badThrow(Ljava/util/ArrayList;)V
    .locals 0
    throw p0
    #~ LT;->badThrow(Ljava/util/ArrayList;)V+0x0: error: throw p0: p0 holds Ljava/util/ArrayList; (from the caller), but the instruction needs Ljava/lang/Throwable; [register-type]
.end method

.method static badInterfaceArray([Ljava/lang/String;)[Ljava/lang/Runnable;
    .locals 0
    return-object p0
    #~ LT;->badInterfaceArray([Ljava/lang/String;)[Ljava/lang/Runnable;+0x0: error: return-object p0: p0 holds [Ljava/lang/String; (from the caller), but the method returns [Ljava/lang/Runnable; [register-type]
.end method

.method static okInterfaceArray([Ljava/lang/String;)[Ljava/lang/CharSequence;
    .locals 0
    return-object p0
.end method

.method static okArrayOfArrays([[I)[Ljava/io/Serializable;
    .locals 0
    return-object p0
.end method

.method static okJoinOfInterfaceArrays([Ljava/util/List;[Ljava/util/Set;)[Ljava/util/Collection;
    .locals 0
    if-eqz p0, :done
    move-object p0, p1
    :done
    return-object p0
.end method

# ART does not check the arguments of a call that has no target.
.method public warnSuperCall(Ljava/lang/Object;)V
    .locals 0
    invoke-super {p0, p1}, Ljava/lang/Runnable;->run()V
    return-void
    #~ LT;->warnSuperCall(Ljava/lang/Object;)V+0x0: warning: invoke-super Ljava/lang/Runnable;->run()V: the caller does not extend the class; expect IncompatibleClassChangeError [member-kind]
.end method
