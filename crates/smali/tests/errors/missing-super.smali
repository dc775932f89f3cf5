.class public Lapp/Main;
