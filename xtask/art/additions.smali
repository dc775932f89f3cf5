# The changes to Android 10's core library that ART 11 and 14 need.
#
# A class with a `.super` line is defined as written. Otherwise its members are added to the library's class, and
# a method replaces the one with the same name and descriptor.

.class Ldalvik/system/ClassExt;
.field private instanceJfieldIDs:Ljava/lang/Object;
.field private jmethodIDs:Ljava/lang/Object;
.field private obsoleteClass:Ljava/lang/Object;
.field private staticJfieldIDs:Ljava/lang/Object;

.class Ljava/lang/DexCache;
.field private classLoader:Ljava/lang/ClassLoader;

.class Ljava/io/FileDescriptor;
# The class is initialized before libjavacore is loaded, so it cannot call dup().
.method private static dupFd(I)Ljava/io/FileDescriptor;
    .locals 1
    new-instance v0, Ljava/io/FileDescriptor;
    invoke-direct {v0}, Ljava/io/FileDescriptor;-><init>()V
    iput p0, v0, Ljava/io/FileDescriptor;->descriptor:I
    return-object v0
.end method
