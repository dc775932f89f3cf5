.patch method Lapp/Main;->run()V
    .at start
        nop
    .end at
    .at before
        nop
    .end at
    .at entry
        .locals 1
        const/4 v0, 0x1
        invoke-static/range {t0 .. p1}, Lmod/Trace;->hit(II)V
        goto :cond_0
    .end at
    .at exit
        nop
    .return void
    .at exit
        nop
.end patch
