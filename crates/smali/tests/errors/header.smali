.class public app.Main
.extends Ljava/lang/Object;
