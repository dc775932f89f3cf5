.class public Lhello/Gate;
.super Ljava/lang/Object;

.method public static isOpen()Z
    .locals 1
    const-string v0, "gate.open"
    invoke-static {v0}, Ljava/lang/Boolean;->getBoolean(Ljava/lang/String;)Z
    move-result v0
    return v0
.end method
