//! `--classpath` adds DEX files and class files to the platform database.

use dexsmith_apk::testing::build_zip;
use snapbox::str;

use super::{create_app, format_insertion, list_findings};
use crate::support::{assert_snapshot, format_class, format_method};

/// Builds a class file of a public class with one public method, which has an attribute.
fn build_class_file(class: &str, superclass: &str, method: &str, prototype: &str) -> Vec<u8> {
    let encode = |values: &[u16]| Vec::from_iter(values.iter().flat_map(|value| value.to_be_bytes()));
    let texts = [class, superclass, method, prototype]
        .map(|text| [&[1], &encode(&[text.len() as u16])[..], text.as_bytes()].concat());
    let class_constants = [7, 0, 1, 7, 0, 2];
    let long_constant = [5, 0, 0, 0, 0, 0, 0, 0, 9];
    let (header, methods) = ([0x21, 5, 6, 0, 0], [1, 0x1, 3, 4, 1, 1, 0, 2, 0xffff]);
    [
        &encode(&[0xcafe, 0xbabe, 0, 61, 9])[..],
        &texts.concat(),
        &class_constants,
        &long_constant,
        &encode(&header),
        &encode(&methods),
        &[0, 0],
    ]
    .concat()
}

fn format_call(reference: &str) -> String {
    format_insertion(&format!("const/4 t0, 0\ninvoke-virtual {{t0}}, {reference}"))
}

#[test]
fn dex_and_class_files_resolve_new_references() {
    let sandbox = create_app("");
    sandbox.assemble_dex(
        "lib.dex",
        &format_class("Llib/Tool;", &format_method("public work()V", 0, "return-void")),
    );
    sandbox.write(
        "lib.jar",
        build_zip(&[("lib/Tool.class", build_class_file("lib/Tool", "java/lang/Object", "work", "()V"))]),
    );
    sandbox
        .write("valid.smali", format_call("Llib/Tool;->work()V"))
        .write("invalid.smali", format_call("Llib/Tool;->wrok()V"));
    sandbox.run_err("patch in.apk valid.smali -o out.apk");
    for library in ["lib.dex", "lib.jar"] {
        let stderr =
            sandbox.run_ok_stderr(&format!("patch in.apk valid.smali --classpath {library} -o out.apk"));
        assert_eq!(list_findings(&stderr), "");
        let stderr = sandbox.run_err(&format!("patch in.apk invalid.smali --classpath {library} -o out.apk"));
        assert!(stderr.contains("did you mean `Llib/Tool;->work()V`?"), "{stderr}");
    }
}

#[test]
fn sdk_jar_adds_to_the_database_and_hides_nothing() {
    let sandbox = create_app("");
    let bundle = build_class_file("android/os/Bundle", "java/lang/Object", "future", "()V");
    sandbox.write("android.jar", build_zip(&[("android/os/Bundle.class", bundle)]));
    // `BaseBundle` declares `isEmpty`, and `Bundle` declares `hasFileDescriptors`.
    for member in ["future()V", "isEmpty()Z", "hasFileDescriptors()Z"] {
        sandbox.write("p.smali", format_call(&format!("Landroid/os/Bundle;->{member}")));
        assert_eq!(
            list_findings(&sandbox.run_ok_stderr("patch in.apk p.smali --classpath android.jar -o out.apk")),
            ""
        );
    }
}

#[test]
fn find_follows_the_supertypes_of_a_library() {
    let call = format_method("run()V", 0, "invoke-virtual {p0}, Lapp/Task;->start()V\nreturn-void");
    let sandbox = create_app(&format!(".class public Lapp/Task;\n.super Llib/Worker;\n{call}"));
    sandbox.write(
        "lib.jar",
        build_zip(&[("lib/Worker.class", build_class_file("lib/Worker", "java/lang/Thread", "work", "()V"))]),
    );
    sandbox.run_negative("find in.dex --calls java.lang.Thread.start");
    assert_eq!(
        sandbox.run_ok("find in.dex -l --calls java.lang.Thread.start --classpath lib.jar"),
        "Lapp/Task;->run()V\n"
    );
}

#[test]
fn every_truncation_of_a_class_file_is_a_located_error() {
    let (sandbox, class_file) =
        (create_app(""), build_class_file("lib/Tool", "java/lang/Object", "work", "()V"));
    // The attributes of the class, the last two bytes, are not read.
    for length in 0..class_file.len() - 2 {
        assert!(dexsmith_analysis::ClassFile::parse(&class_file[..length]).is_err(), "{length}");
    }
    sandbox.write("lib.jar", build_zip(&[("lib/Tool.class", &class_file[..20])]));
    assert_snapshot(
        sandbox.run_err("verify in.dex --classpath lib.jar"),
        str![[r#"
error: lib.jar/lib/Tool.class: the class file is malformed at or before offset 0xd

"#]],
    );
}
