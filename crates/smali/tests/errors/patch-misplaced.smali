.patch method Lapp/Main;->run()Z
    const/4 v0, 0x1
    return v0
.end patch

.patch method Lapp/Main;->run()Z
    .method public run()Z
        .locals 1
        return v0
    .end method
.end patch

.patch class Lapp/Main;
    .return true
    .at entry
        nop
    .end at
    .remove stop()V
.end patch
