# Logs each URL that the app opens through java.net.URL or loads in a WebView, with the calling method.
#
#     dexsmith patch app.apk log-urls.smali -o logged.apk
#     adb logcat -s urls

# openConnection and openStream. a0 is the call's receiver.
.patch method *->*
    .expect optional
    .at before Ljava/net/URL;->open*
        const-string t0, @method
        invoke-static {a0, t0}, Lmod/Urls;->log(Ljava/lang/Object;Ljava/lang/String;)V
    .end at
.end patch

# Here a0 is the WebView, and a1 is the URL.
.patch method *->*
    .expect optional
    .at before Landroid/webkit/WebView;->loadUrl
        const-string t0, @method
        invoke-static {a1, t0}, Lmod/Urls;->log(Ljava/lang/Object;Ljava/lang/String;)V
    .end at
.end patch

.class public Lmod/Urls;
.super Ljava/lang/Object;

.method public static log(Ljava/lang/Object;Ljava/lang/String;)V
    .locals 2
    const-string v0, "%s in %s"
    filled-new-array {p0, p1}, [Ljava/lang/Object;
    move-result-object v1
    invoke-static {v0, v1}, Ljava/lang/String;->format(Ljava/lang/String;[Ljava/lang/Object;)Ljava/lang/String;
    move-result-object v1
    const-string v0, "urls"
    invoke-static {v0, v1}, Landroid/util/Log;->d(Ljava/lang/String;Ljava/lang/String;)I
    return-void
.end method
