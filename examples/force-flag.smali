# Enables one feature flag, and leaves the others unchanged. The lookup method is matched by a string constant,
# so its obfuscated name may change between releases. Replace the message and the flag name with your own.
#
#     dexsmith find app.apk --string "unknown flag"
#     dexsmith patch app.apk force-flag.smali -o forced.apk

.patch method *->*(Ljava/lang/String;)Z
    .where string "unknown flag"
    .at entry
        # p0 is `this`, and p1 the flag's name. In a static method, the name is p0.
        const-string t0, "new_checkout"
        invoke-virtual {t0, p1}, Ljava/lang/String;->equals(Ljava/lang/Object;)Z
        move-result t0
        if-eqz t0, :other_flag
        return t0
        :other_flag
    .end at
.end patch
