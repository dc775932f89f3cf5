# A keyword sets its bit on any kind of item, and may be repeated or mixed with hidden-API flags.
.class public public synthetic Lgrammar/Flags;
.super Ljava/lang/Object;

.field bridge varargs a:I
.field whitelist static b:I
.field static greylist-max-o core-platform-api public c:I
.field static blacklist:I

.method volatile transient native d([I)V
.end method

.method test-api greylist native e()V
.end method
