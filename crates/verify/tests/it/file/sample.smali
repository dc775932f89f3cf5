.class public interface abstract Lapp/Face;
.super Ljava/lang/Object;
.field public static final LIMIT:I = 7
.method public abstract run()V
.end method

.class public abstract Lapp/Gate;
.super Ljava/lang/Object;
.implements Lapp/Face;
.implements Ljava/io/Serializable;
.source "Gate.java"
.annotation runtime Lapp/First;
    names = { "caf\u00e9", "\u001b[2J\"\n\u202e" }
    size = 3
.end annotation
.annotation runtime Lapp/Second;
    inner = .subannotation Lapp/First;
        size = 1.5
    .end subannotation
.end annotation

.field static count:I = 3
.field static whitelist label:Ljava/lang/String; = "open"
.field final left:J
    .annotation build Lapp/First;
    .end annotation
.end field
.field right:J
    .annotation build Lapp/Second;
    .end annotation
.end field

.method static constructor <clinit>()V
    .registers 0
    return-void
.end method

.method public constructor <init>()V
    .registers 1
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method

.method public abstract close()V
.end method

.method public work(I)I
    .registers 6
    .param p1, "amount"
        .annotation runtime Lapp/First;
        .end annotation
    .end param
    .line 10
    :first
    const-string v0, "open"
    .local v0, "text":Ljava/lang/String;
    :second
    invoke-custom {}, call_site_0("run", ()V)@Lapp/Gate;->link()V
    :end
    .catch Ljava/lang/Exception; {:first .. :second} :handler
    .catchall {:second .. :end} :handler
    packed-switch p1, :cases
    fill-array-data v0, :bytes
    .end local v0
    :handler
    return p1
    :cases
    .packed-switch 5
        :handler
    .end packed-switch
    :bytes
    .array-data 1
        1t 2t 3t
    .end array-data
.end method
