# Makes a package deterministic: the clock returns a constant, and random numbers come from a fixed seed.
# Replace `com/example` in the selectors with your package.
#
#     dexsmith patch app.apk fixed-clock.smali -o repeatable.apk

.patch method Lcom/example/*->*
    .expect optional
    .redirect Ljava/lang/System;->currentTimeMillis()J to Lmod/Fixed;->now()J
.end patch

.patch method Lcom/example/*->*
    .expect optional
    .redirect Ljava/lang/Math;->random()D to Lmod/Fixed;->random()D
.end patch

# An instance method's receiver becomes the first parameter.
.patch method Lcom/example/*->*
    .expect optional
    .redirect Ljava/util/Random;->nextInt(I)I to Lmod/Fixed;->nextInt(Ljava/util/Random;I)I
.end patch

.class public Lmod/Fixed;
.super Ljava/lang/Object;

.field private static final SEEDED:Ljava/util/Random;

.method static constructor <clinit>()V
    .locals 3
    new-instance v0, Ljava/util/Random;
    const-wide/16 v1, 42
    invoke-direct {v0, v1, v2}, Ljava/util/Random;-><init>(J)V
    sput-object v0, Lmod/Fixed;->SEEDED:Ljava/util/Random;
    return-void
.end method

.method public static now()J
    .locals 2
    const-wide v0, 1704067200000L    # 2024-01-01 00:00 UTC
    return-wide v0
.end method

.method public static random()D
    .locals 2
    sget-object v0, Lmod/Fixed;->SEEDED:Ljava/util/Random;
    invoke-virtual {v0}, Ljava/util/Random;->nextDouble()D
    move-result-wide v0
    return-wide v0
.end method

.method public static nextInt(Ljava/util/Random;I)I
    .locals 1
    sget-object v0, Lmod/Fixed;->SEEDED:Ljava/util/Random;
    invoke-virtual {v0, p1}, Ljava/util/Random;->nextInt(I)I
    move-result v0
    return v0
.end method
