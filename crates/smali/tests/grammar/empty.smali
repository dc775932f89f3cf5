# A minimal class.
.class Ljava/lang/Object;
