//! Inputs that are crafted to be slow to verify, and corrupted inputs.

use dexsmith_analysis::Hierarchy;
use dexsmith_dex::{DexFile, Linker, Mutf8};
use dexsmith_verify::{DexVerifier, MethodVerifier, VerifyLevel};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::{COMMON_CLASSES, assemble_dex, assemble_method, list_rules, parse_files, verify_files};

fn repeat_lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// The work limit is far below the product of these sizes, so reaching the error proves linear time.
#[test]
fn verifies_thousands_of_handlers_in_largest_frame() {
    let calls = repeat_lines(20_000, |_| "invoke-static {}, LT;->test()V".to_owned());
    let handlers = repeat_lines(20_000, |index| {
        format!(".catch LE{index}; {{:start .. :end}} :h{index}\n:h{index}\nnop")
    });
    let body = format!(".registers 65535\n:start\n{calls}:end\nreturn-void\n{handlers}move/16 v0, v65000");
    assert_eq!(list_rules(&verify_files(&[assemble_method("()V", &body)])), ["undefined-register"]);
}

#[test]
fn detects_split_pair_in_large_sparse_frame() {
    let body = ".registers 999\nconst-wide/16 v0, 0x0\ninvoke-static {v0, v9}, LA;->b(J)V\nreturn-void";
    assert_eq!(list_rules(&verify_files(&[assemble_method("()V", body)])), ["split-pair"]);
}

#[test]
fn reports_method_over_work_limit_as_not_checked() {
    let instructions =
        repeat_lines(4000, |index| format!("move/16 v{}, v0\nif-eqz v0, :l{index}\n:l{index}", 2 * index));
    let findings = verify_files(&[assemble_method(
        "()V",
        &format!(".registers 65535\nconst/4 v0, 0x0\n{instructions}return-void"),
    )]);
    assert_eq!(list_rules(&findings), ["not-checked"]);
    assert!(!findings[0].is_error());
}

#[test]
fn methods_with_shared_code_share_work_limit() {
    let instructions =
        repeat_lines(2000, |index| format!("move/16 v{}, v0\ngoto :l{index}\n:l{index}", 2 * index));
    let others = repeat_lines(200, |index| {
        format!(".method public static u{index}()V\n.locals 0\nreturn-void\n.end method")
    });
    let costly =
        format!(".method static a()V\n.locals 9000\nconst/4 v0, 0x0\n{instructions}return-void\n.end method");
    let bytes = [assemble_dex(&format!(".class LT;\n.super Ljava/lang/Object;\n{costly}\n{others}"))];
    assert_eq!(verify_files(&bytes), []);

    let files = parse_files(&bytes);
    let mut class = files[0].class(0).unwrap();
    let code = class.methods[0].code;
    class.methods.iter_mut().for_each(|method| method.code = code);
    let findings = verify_files(&[Linker::new(&files, &[class]).link().unwrap()]);
    assert_eq!((list_rules(&findings), &findings[0].location.item), (vec!["not-checked"], &None));
}

#[test]
fn very_deep_superclass_chain_causes_no_finding() {
    let chain = repeat_lines(5000, |index| format!(".class public LC{};\n.super LC{index};", index + 1));
    let user = assemble_method(
        "(LC5000;)LC0;",
        ".locals 0\ninvoke-virtual {p0}, LC5000;->absent()V\nreturn-object p0",
    );
    let bytes = [assemble_dex(&format!(".class public LC0;\n.super Ljava/lang/Object;\n{chain}")), user];
    assert_eq!(verify_files(&bytes), []);
    let hierarchy = Hierarchy::new(&parse_files(&bytes), &[]);
    assert_eq!(hierarchy.supertypes(hierarchy.find_class(Mutf8::new(b"LC5000;"))).count(), 5001);
}

/// Calls every entry point of the verifier on `dex`.
fn call_entry_points(dex: DexFile<'_>) {
    let hierarchy = Hierarchy::new(&[dex], &[]);
    let file = DexVerifier::new(&hierarchy, dex);
    file.verify(VerifyLevel::References);
    file.verify(VerifyLevel::Full);
    let mut verifier = MethodVerifier::new(&file);
    for method in dex.classes().flatten().flat_map(|class| class.methods) {
        let (Some(code), Ok(mut types)) = (method.code, verifier.infer_register_types(&method)) else {
            continue;
        };
        for (address, _) in dex.code(code).unwrap().instructions() {
            let is_reachable = types.is_reachable(address);
            assert_eq!(types.predecessors(address).is_empty(), !is_reachable);
            assert_eq!(types.before(address).map(|frame| frame.defined().count()).is_some(), is_reachable);
            let moves = types
                .after(address)
                .map(|frame| (0..20).filter_map(|register| frame.move_kind(register)).count());
            assert_eq!(moves.is_some(), is_reachable);
        }
    }
}

#[test]
fn corrupted_files_never_panic() {
    let sources = [
        include_str!("../../bytecode/control.smali"),
        include_str!("../../bytecode/construction.smali"),
        include_str!("../../bytecode/classes.smali"),
        include_str!("../../bytecode/heap.smali"),
    ];
    let files = sources.map(|smali| assemble_dex(&format!("{smali}\n{COMMON_CLASSES}")));
    let edits = prop::collection::vec((any::<Index>(), prop_oneof![0..16u8, any::<u8>()]), 1..40);
    let config = Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() };
    let corrupt_and_verify = |(file, edits): (usize, Vec<(Index, u8)>)| {
        let mut bytes = files[file].clone();
        edits.into_iter().for_each(|(location, byte)| *location.get_mut(&mut bytes) = byte);
        DexFile::parse_lenient(&bytes, 0).into_iter().for_each(call_entry_points);
        Ok(())
    };
    TestRunner::new(config).run(&(0..files.len(), edits), corrupt_and_verify).unwrap();
}
