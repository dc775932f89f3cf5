# Makes isOpen return true, so that the program prints "The gate is open."
.patch method Lhello/Gate;->isOpen()Z
    .return true
.end patch
