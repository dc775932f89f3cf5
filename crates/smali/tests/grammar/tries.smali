# Try blocks that are nested, overlapping, duplicated or empty, or that extend to the end of the method.
.class Lgrammar/Tries;
.super Ljava/lang/Object;

.method static nested()V
    .locals 1
    .catchall {:a .. :d} :any
    .catch Ljava/lang/Error; {:b .. :c} :first
    .catch Ljava/lang/Exception; {:a .. :d} :second
    :a
    invoke-static {}, nested()V
    :b
    invoke-static {}, nested()V
    :c
    invoke-static {}, nested()V
    :d
    return-void
    :first
    return-void
    :second
    return-void
    :any
    return-void
.end method

.method static overlapping()V
    .locals 1
    :a
    invoke-static {}, nested()V
    :b
    invoke-static {}, nested()V
    :c
    invoke-static {}, nested()V
    :d
    return-void
    :first
    return-void
    :second
    return-void
    .catch Ljava/lang/Exception; {:b .. :d} :second
    .catch Ljava/lang/Error; {:a .. :c} :first
    .catch Ljava/lang/Error; {:a .. :c} :first
.end method

.method static sameClassTwice()V
    .locals 1
    :a
    invoke-static {}, nested()V
    :b
    invoke-static {}, nested()V
    :c
    return-void
    :first
    return-void
    :second
    return-void
    .catch Ljava/lang/Error; {:a .. :b} :first
    .catch Ljava/lang/Error; {:a .. :c} :second
.end method

.method static toTheEnd()V
    .locals 1
    goto :a
    :handler
    return-void
    :a
    invoke-static {}, nested()V
    return-void
    .catchall {:a .. :end} :handler
    :end
    :unused
.end method
