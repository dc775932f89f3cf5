.patch method *->*
    .where strnig "a"
    .expect some
    .retrun true
    .access public private
.end patch
