.patch method Lapp/Main;->run()V
    .at entry
        const/4 v0, 0x1
    .end at
.end patch
