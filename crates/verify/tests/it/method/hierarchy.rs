//! Class lookup and member resolution.

use dexsmith_analysis::hierarchy::{ClassId, ClassSource, ClasspathEntry, Hierarchy, Resolution};
use dexsmith_dex::{FieldIdx, MethodIdx, Mutf8};
use dexsmith_verify::{DexVerifier, VerifyLevel};

use crate::support::{COMMON_CLASSES, assemble_dex, assemble_method, list_rules, parse_files};

fn find_class(hierarchy: &Hierarchy<'_>, descriptor: &str) -> ClassId {
    hierarchy.find_class(Mutf8::new(descriptor.as_bytes())).unwrap()
}

fn join_descriptors(hierarchy: &Hierarchy<'_>, classes: impl Iterator<Item = ClassId>) -> String {
    let mut names: Vec<_> = classes.map(|class| hierarchy.descriptor(class).to_string()).collect();
    names.sort();
    names.concat()
}

#[test]
fn supertypes_and_subtypes_are_transitive() {
    let bytes = [
        assemble_dex(COMMON_CLASSES),
        assemble_dex(".class LLeaf;\n.super Lapp/Child;\n.implements Lapp/Face;"),
    ];
    let hierarchy = Hierarchy::new(&parse_files(&bytes), &[]);
    let supertypes = hierarchy.supertypes([find_class(&hierarchy, "LLeaf;")]);
    assert_eq!(join_descriptors(&hierarchy, supertypes), "Lapp/Base;Lapp/Child;Lapp/Face;Ljava/lang/Object;");
    let list_subtypes =
        |descriptor| join_descriptors(&hierarchy, hierarchy.subtypes([find_class(&hierarchy, descriptor)]));
    assert_eq!(list_subtypes("Lapp/Base;"), "LLeaf;Lapp/Child;Lapp/Sibling;");
    assert_eq!(list_subtypes("Landroid/app/ActivityGroup;"), "Landroid/app/TabActivity;");
    assert!(list_subtypes("Landroid/content/Context;").ends_with("Lapp/Screen;"));
    assert_eq!(list_subtypes("Ljava/lang/Object;").matches("Lapp/Failure;").count(), 1);
}

#[test]
fn resolves_references_from_file_outside_hierarchy() {
    let resolve = |instruction: &str| {
        let bytes =
            [assemble_dex(COMMON_CLASSES), assemble_method("()V", &format!(".locals 1\n{instruction}"))];
        let files = parse_files(&bytes);
        let hierarchy = Hierarchy::new(&files[..1], &[]);
        // `LT;->test` sorts before the reference.
        let resolution = match instruction.starts_with("invoke") {
            true => hierarchy.resolve_reference(&files[1], MethodIdx(1)),
            false => hierarchy.resolve_reference(&files[1], FieldIdx(0)),
        };
        match resolution {
            Resolution::Found(member) => format!("in {}", hierarchy.descriptor(member.class)),
            Resolution::Missing => "missing".to_owned(),
            Resolution::Unknown { class, .. } => {
                format!("unknown at {}", join_descriptors(&hierarchy, class.into_iter()))
            }
        }
    };
    assert_eq!(resolve("invoke-virtual {v0}, Lapp/Child;->run()V"), "in Lapp/Base;");
    assert_eq!(resolve("invoke-virtual {v0}, Lapp/Child;->show()V"), "in Lapp/Face;");
    assert_eq!(resolve("invoke-virtual {v0}, Lapp/Child;->run(I)V"), "missing");
    assert_eq!(resolve("invoke-virtual {v0}, Lapp/Child;->wait(JI)V"), "in Ljava/lang/Object;");
    assert_eq!(resolve("invoke-virtual {v0}, Lapp/Screen;->run()V"), "unknown at Landroid/app/Activity;");
    assert_eq!(resolve("invoke-virtual {v0}, Lelsewhere/A;->run()V"), "unknown at ");
    assert_eq!(resolve("sget v0, Lapp/Child;->LIMIT:I"), "in Lapp/Face;");
    assert_eq!(resolve("iget v0, v0, Lapp/Child;->count:I"), "in Lapp/Base;");
    assert_eq!(resolve("iget v0, v0, Lapp/Child;->count:F"), "missing");
}

#[test]
fn classpath_takes_precedence_only_in_platform_packages() {
    let smali = ".class public Landroid/os/Stub;\n.super Ljava/lang/Object;\n.class Llib/A;\n.super Ljava/lang/Object;";
    let bytes = [assemble_dex(smali), assemble_dex(smali)];
    let files = parse_files(&bytes);
    let list_sources = |hierarchy: Hierarchy<'_>| {
        ["Landroid/os/Stub;", "Llib/A;", "Ljava/lang/Object;"]
            .map(|name| hierarchy.source(find_class(&hierarchy, name)))
    };
    assert_eq!(
        list_sources(Hierarchy::new(&files, &[])),
        [ClassSource::ShadowedByPlatform, ClassSource::App, ClassSource::Platform]
    );
    assert_eq!(
        list_sources(Hierarchy::new(&files[..1], &[ClasspathEntry::Dex(files[1])])),
        [ClassSource::Classpath, ClassSource::App, ClassSource::Platform]
    );
}

#[test]
fn classpath_enables_additional_findings() {
    let call = ".locals 0\ninvoke-static {p0}, Llib/View;->show(Llib/View;)V\nreturn-void";
    let view = ".class public Llib/View;\n.super Ljava/lang/Object;\n.method public static native show(Llib/View;)V\n.end method";
    let bytes = [assemble_method("(Ljava/lang/Object;)V", call), assemble_dex(view)];
    let files = parse_files(&bytes);
    let verify_with_classpath = |classpath: &[ClasspathEntry<'_>]| {
        list_rules(
            &DexVerifier::new(&Hierarchy::new(&files[..1], classpath), files[0]).verify(VerifyLevel::Full),
        )
    };
    assert_eq!(verify_with_classpath(&[]), [""; 0]);
    assert_eq!(verify_with_classpath(&[ClasspathEntry::Dex(files[1])]), ["register-type"]);
}

#[test]
fn error_in_copy_of_platform_class_can_be_allowed() {
    let is_error = |class: &str, allows_shadowed_errors: bool| {
        let method = ".method static test()V\n.locals 1\nthrow v0\n.end method";
        let bytes = [assemble_dex(&format!(".class public {class}\n.super Ljava/lang/Object;\n{method}"))];
        let files = parse_files(&bytes);
        let hierarchy = Hierarchy::new(&files, &[]);
        let verifier = DexVerifier::new(&hierarchy, files[0]);
        let verifier = if allows_shadowed_errors { verifier.allow_shadowed_errors() } else { verifier };
        let findings = verifier.verify(VerifyLevel::Full);
        assert_eq!(list_rules(&findings), ["undefined-register"]);
        findings[0].is_error()
    };
    assert!(is_error("Landroid/system/ErrnoException;", false));
    assert!(!is_error("Landroid/system/ErrnoException;", true));
    assert!(is_error("Landroid/system/Unlisted;", true));
}
