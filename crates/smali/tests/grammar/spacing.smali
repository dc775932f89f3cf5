# Line breaks are insignificant, and whitespace is required only between identifiers.
.class
public#comment
final Lgrammar/Spacing;.super Ljava/lang/Object;.source"Spacing.java".implements Ljava/lang/Runnable;
.field static a : I=1 .field static b:[ I .end field
.field static
c
:
Ljava/lang/String;
=
"c"
.method public run ( ) V .locals 3 const/4v0,0 const-string v1,"a"const/4 v2 , 1
    invoke-static{v0,v1},Lgrammar/Spacing; -> take ( I Ljava/lang/String; ) V
    invoke-static/range{v0..v1},Lgrammar/Spacing;->take(ILjava/lang/String;)V return-void .end method
.method static take(I
    Ljava/lang/String;)V
    .registers 2
    :a:b: c
    if-eqz p0,:
    c
    sget p0, Lgrammar/Spacing;->a:I sget p0, Lgrammar/Spacing;->a:I
    sget p0, Lgrammar/Spacing;->a:I#comment
    sparse-switch p0,:table
    :d return-void
    .catchall{:a..:d}:d
    :table .sparse-switch 1 ->:a -1 ->:b 'a'->:c .end sparse-switch.end method
