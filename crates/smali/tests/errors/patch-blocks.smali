.patch Lapp/Main;
    .access public
.end patch

.patch method
    .return true
.end patch

.patch class Lapp/Main;
.end patch

.patch method Lapp/Main;->a()Z
    .return true

.patch method Lapp/Main;->b()Z
    .return true
.end method
