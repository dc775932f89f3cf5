.method public native d()V
.end method

.remove method Lapp/Main;->c()V
