//! Findings that a change to one DEX causes in the unchanged code of another.

use dexsmith_analysis::Hierarchy;
use dexsmith_verify::{DexVerifier, VerifyLevel};

use crate::support::{assemble_dex, list_rules, parse_files};

const LIBRARY: &str = "
.class public Llib/Screen;
.super Landroid/app/Activity;
.method public static native show()V
.end method
.class public Llib/Base;
.super Ljava/lang/Object;";

const USER: &str = "
.class public Lapp/User;
.super Llib/Base;
.method public static use()V
    .locals 1
    invoke-static {}, Llib/Screen;->show()V
    const-class v0, Llib/Base;
    return-void
.end method";

fn list_rules_after_replacement(from: &str, to: &str) -> Vec<&'static str> {
    let bytes = [LIBRARY, USER, &LIBRARY.replace(from, to)].map(assemble_dex);
    let files = parse_files(&bytes);
    let (before, after) = (Hierarchy::new(&files[..2], &[]), Hierarchy::new(&files[1..], &[]));
    assert_eq!(DexVerifier::new(&before, files[1]).verify(VerifyLevel::References), []);
    let verifier = DexVerifier::after_change(&after, &before, files[1]);
    assert_eq!(verifier.verify(VerifyLevel::References), verifier.verify(VerifyLevel::Full));
    list_rules(&verifier.verify(VerifyLevel::References))
}

#[test]
fn reports_removed_class_or_member() {
    assert_eq!(list_rules_after_replacement("show", "hide"), ["missing-member"]);
    assert_eq!(
        list_rules_after_replacement("Llib/Base;", "Llib/Renamed;"),
        ["missing-class", "missing-class"]
    );
}

#[test]
fn reports_incompatible_access_change() {
    assert_eq!(list_rules_after_replacement("public static", "private static"), ["member-access"]);
    assert_eq!(list_rules_after_replacement("public static", "public"), ["member-kind"]);
    assert_eq!(list_rules_after_replacement("public Llib/Base;", "public final Llib/Base;"), ["superclass"]);
    assert_eq!(list_rules_after_replacement("public Llib/Screen;", "Llib/Screen;"), ["class-access"]);
}

#[test]
fn ignores_compatible_change() {
    assert_eq!(list_rules_after_replacement("public Llib/Screen;", "public final Llib/Screen;"), [""; 0]);
}
