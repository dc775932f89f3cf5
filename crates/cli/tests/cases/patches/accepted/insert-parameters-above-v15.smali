# Parameters that would move above v15 are copied to their original registers, with their debug names.

.patch method La;->add
    .at entry
        const-string t0, "meter"
        const-string t1, "add"
        invoke-static {t0, t1}, Landroid/util/Log;->d(Ljava/lang/String;Ljava/lang/String;)I
    .end at
.end patch

#! app
.class public La;
.super Ljava/lang/Object;

.field total:J

.method add(JLjava/lang/String;)V
    .locals 12
    .param p3, "label"
    iput-wide p1, p0, La;->total:J
    invoke-virtual {p3}, Ljava/lang/String;->length()I
    return-void
.end method
