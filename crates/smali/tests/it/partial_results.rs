//! The parsers return what parsed together with their errors, as an editor needs.

use dexsmith_smali::patch::{self, Block};
use dexsmith_smali::{Diagnostic, Parse, Source, assemble};
use proptest::prelude::*;

const PATCH: &str = "\
.remove class La;
.patch widget Lb;
.end patch
.patch method Lc;->run()V
    .access pubilc
    .return void
.end patch
.class Ld;
.super Ljava/lang/Object;
.field count:int
.field total:I
.method static invalid()V
    .locals 0
    retrun-void
.end method
.method static valid()V
    .locals 0
    return-void
.end method
";

fn collect_lines(errors: &[Diagnostic]) -> Vec<usize> {
    errors.iter().map(|error| error.start().unwrap().line).collect()
}

#[test]
fn patch_parser_keeps_valid_blocks_and_statements() {
    let Parse { value: patch, errors } = patch::parse(&Source::new("fix.smali", PATCH));
    assert_eq!(collect_lines(&errors), [2, 5, 10, 14]);
    let [Block::RemoveClass(removed), Block::PatchMethod(block), Block::Class(0)] = &patch.blocks[..] else {
        panic!("unexpected blocks: {:?}", patch.blocks);
    };
    assert_eq!(removed.value, "La;");
    assert_eq!(Vec::from_iter(block.edits.iter().map(|edit| &PATCH[edit.span.range()])), [".return void"]);
}

#[test]
fn assembler_keeps_valid_members_and_method_headers() {
    let text = &PATCH[PATCH.find(".class Ld;").unwrap()..];
    let Parse { value: assembly, errors } = assemble(&Source::new("d.smali", text));
    assert_eq!(collect_lines(&errors), [3, 7]);
    let (assembled, dex) = (&assembly.classes[0], assembly.fragments[0].dex());
    assert_eq!(Vec::from_iter(assembled.fields.iter().map(|span| &text[span.range()])), [".field total:I"]);
    let methods = assembled.class.methods.iter();
    let methods =
        Vec::from_iter(methods.map(|method| (dex.item(method.id).to_string(), method.code.is_some())));
    assert_eq!(methods, [("Ld;->invalid()V".to_owned(), false), ("Ld;->valid()V".to_owned(), true)]);
}

proptest! {
    /// An editor parses text at every stage of typing.
    #[test]
    fn partial_result_is_consistent_after_any_deletion(start in 0..PATCH.len(), length in 0..PATCH.len()) {
        let text = [&PATCH[..start], PATCH.get(start + length..).unwrap_or_default()].concat();
        let Parse { value: patch, errors } = patch::parse(&Source::new("fix.smali", &text));
        for error in &errors {
            let range = error.location.range.as_ref().unwrap();
            prop_assert!(range.start <= range.end && text.get(range.span.range()).is_some());
        }
        for block in &patch.blocks {
            if let &Block::Class(index) = block {
                let class = &patch.assembly.classes[index].class;
                prop_assert!(patch.assembly.fragments[class.source.index()].dex().item_ref(class.ty).is_ok());
            }
        }
    }
}
