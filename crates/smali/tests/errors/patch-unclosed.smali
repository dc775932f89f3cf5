.patch method Lapp/Main;->run()V
    .at entry
        nop
    .return void
