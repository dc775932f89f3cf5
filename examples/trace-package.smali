# Logs each entry to and return from the methods of a package. Replace `com/example` with your package.
#
#     dexsmith patch app.apk trace-package.smali -o traced.apk
#     adb logcat -s trace

.patch method Lcom/example/*->*
    .expect many
    .at entry
        const-string t0, "-> "
        const-string t1, @method
        invoke-static {t0, t1}, Lmod/Trace;->log(Ljava/lang/String;Ljava/lang/String;)V
    .end at
    .at exit
        const-string t0, "<- "
        const-string t1, @method
        invoke-static {t0, t1}, Lmod/Trace;->log(Ljava/lang/String;Ljava/lang/String;)V
    .end at
.end patch

.class public Lmod/Trace;
.super Ljava/lang/Object;

.method public static log(Ljava/lang/String;Ljava/lang/String;)V
    .locals 2
    const-string v0, "trace"
    invoke-virtual {p0, p1}, Ljava/lang/String;->concat(Ljava/lang/String;)Ljava/lang/String;
    move-result-object v1
    invoke-static {v0, v1}, Landroid/util/Log;->d(Ljava/lang/String;Ljava/lang/String;)I
    return-void
.end method
