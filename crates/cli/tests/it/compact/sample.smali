# The source of sample.cdex, which ART 11 converted:
#   dexsmith assemble sample.smali -o sample.dex && touch empty.prof
#   dexlayout -x fast -p empty.prof -w out -o /dev/null sample.dex && cp out/classes.dex sample.cdex
.class public Lapp/Sample;
.super Ljava/lang/Object;
.source "Sample.java"
.annotation runtime Lapp/Marker;
    value = {"a", 0x1}
.end annotation

.field public static final greylist NAME:Ljava/lang/String; = "sample"

# Two methods that share a compact code item, but not their debug info.
.method public static first()Z
    .locals 1
    .line 10
    const/4 v0, 0x0
    return v0
.end method

.method public static second()Z
    .locals 1
    .line 20
    const/4 v0, 0x0
    return v0
.end method

# Every count exceeds the four bits of a compact header, and the length its eleven bits.
.method public static large(JJJJJJJJI)V
    .locals 18
    .line 30
    const/16 v0, 0x200
    new-array v0, v0, [J
    fill-array-data v0, :data
    :try_0
    invoke-static/range {p0 .. p16}, Lapp/Other;->call0(JJJJJJJJI)V
    :try_1
    invoke-static/range {p0 .. p16}, Lapp/Other;->call1(JJJJJJJJI)V
    :try_2
    invoke-static/range {p0 .. p16}, Lapp/Other;->call2(JJJJJJJJI)V
    :try_3
    invoke-static/range {p0 .. p16}, Lapp/Other;->call3(JJJJJJJJI)V
    :try_4
    invoke-static/range {p0 .. p16}, Lapp/Other;->call4(JJJJJJJJI)V
    :try_5
    invoke-static/range {p0 .. p16}, Lapp/Other;->call5(JJJJJJJJI)V
    :try_6
    invoke-static/range {p0 .. p16}, Lapp/Other;->call6(JJJJJJJJI)V
    :try_7
    invoke-static/range {p0 .. p16}, Lapp/Other;->call7(JJJJJJJJI)V
    :try_8
    invoke-static/range {p0 .. p16}, Lapp/Other;->call8(JJJJJJJJI)V
    :try_9
    invoke-static/range {p0 .. p16}, Lapp/Other;->call9(JJJJJJJJI)V
    :try_10
    invoke-static/range {p0 .. p16}, Lapp/Other;->call10(JJJJJJJJI)V
    :try_11
    invoke-static/range {p0 .. p16}, Lapp/Other;->call11(JJJJJJJJI)V
    :try_12
    invoke-static/range {p0 .. p16}, Lapp/Other;->call12(JJJJJJJJI)V
    :try_13
    invoke-static/range {p0 .. p16}, Lapp/Other;->call13(JJJJJJJJI)V
    :try_14
    invoke-static/range {p0 .. p16}, Lapp/Other;->call14(JJJJJJJJI)V
    :try_15
    invoke-static/range {p0 .. p16}, Lapp/Other;->call15(JJJJJJJJI)V
    :try_16
    invoke-static/range {p0 .. p16}, Lapp/Other;->call16(JJJJJJJJI)V
    :try_17
    return-void
    .catch Lapp/Error0; {:try_0 .. :try_1} :try_17
    .catch Lapp/Error1; {:try_1 .. :try_2} :try_17
    .catch Lapp/Error0; {:try_2 .. :try_3} :try_17
    .catch Lapp/Error1; {:try_3 .. :try_4} :try_17
    .catch Lapp/Error0; {:try_4 .. :try_5} :try_17
    .catch Lapp/Error1; {:try_5 .. :try_6} :try_17
    .catch Lapp/Error0; {:try_6 .. :try_7} :try_17
    .catch Lapp/Error1; {:try_7 .. :try_8} :try_17
    .catch Lapp/Error0; {:try_8 .. :try_9} :try_17
    .catch Lapp/Error1; {:try_9 .. :try_10} :try_17
    .catch Lapp/Error0; {:try_10 .. :try_11} :try_17
    .catch Lapp/Error1; {:try_11 .. :try_12} :try_17
    .catch Lapp/Error0; {:try_12 .. :try_13} :try_17
    .catch Lapp/Error1; {:try_13 .. :try_14} :try_17
    .catch Lapp/Error0; {:try_14 .. :try_15} :try_17
    .catch Lapp/Error1; {:try_15 .. :try_16} :try_17
    .catch Lapp/Error0; {:try_16 .. :try_17} :try_17
    :data
    .array-data 8
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1
        0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1
    .end array-data
.end method

# Tries after an odd and an even number of code units, at both alignments of a compact item.
.method public static guarded0()V
    .locals 0
    .line 40
    :start
    invoke-static {}, Lapp/Sample;->first()Z
    :end
    return-void
    .catchall {:start .. :end} :end
.end method

.method public static guarded1()V
    .locals 1
    .line 41
    :start
    invoke-static {}, Lapp/Sample;->first()Z
    nop
    :end
    return-void
    .catchall {:start .. :end} :end
.end method

.method public static guarded1Gap()V
    .locals 1
    return-void
.end method

.method public static guarded2()V
    .locals 2
    .line 42
    :start
    invoke-static {}, Lapp/Sample;->first()Z
    :end
    return-void
    .catchall {:start .. :end} :end
.end method

.method public static guarded3()V
    .locals 3
    .line 43
    :start
    invoke-static {}, Lapp/Sample;->first()Z
    nop
    :end
    return-void
    .catchall {:start .. :end} :end
.end method

.method public static guarded3Gap()V
    .locals 3
    return-void
.end method

.method public static guarded4()V
    .locals 4
    .line 44
    :start
    invoke-static {}, Lapp/Sample;->first()Z
    nop
    :end
    return-void
    .catchall {:start .. :end} :end
.end method

.method public static guarded5()V
    .locals 5
    .line 45
    :start
    invoke-static {}, Lapp/Sample;->first()Z
    :end
    return-void
    .catchall {:start .. :end} :end
.end method

.method public static link()V
    .locals 0
    invoke-custom {}, site("run", ()V)@Lapp/Other;->bootstrap(Ljava/lang/invoke/MethodHandles$Lookup;Ljava/lang/String;Ljava/lang/invoke/MethodType;)Ljava/lang/invoke/CallSite;
    return-void
.end method
