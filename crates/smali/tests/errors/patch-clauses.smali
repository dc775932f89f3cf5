.patch method *->*
    .where strings "token"
    .where string token
    .where calls
    .wher string "token"
    .expect all
    .expect 1
    .expect 2
    .return True
    .return
    .replace "old" "new"
    .replace string "old" to "new"
    .redirect Ljava/lang/System;->exit(I)V Lmod/Hooks;->exit(I)V
    .access pubic
    .access public private
    .access
.end patch
