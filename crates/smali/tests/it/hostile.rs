//! Sources that are crafted to exhaust time, memory or the stack. A quadratic algorithm would time out at
//! these sizes.

use dexsmith_smali::{Diagnostic, MAX_ERRORS, Source, patch};

use crate::support::{format_class, format_class_with_code};

const ITEM_COUNT: usize = 50_000;

fn repeat_indexed(count: usize, format_item: impl Fn(usize) -> String) -> String {
    (0..count).map(format_item).collect()
}

fn collect_errors(text: &str) -> Vec<Diagnostic> {
    patch::parse(&Source::new("", text)).into_result().err().unwrap_or_default()
}

fn collect_messages(text: &str) -> Vec<String> {
    collect_errors(text).iter().map(|error| error.message().to_owned()).collect()
}

#[test]
fn assembles_large_sources() {
    let tries = repeat_indexed(ITEM_COUNT, |index| {
        format!(":a{index} nop :b{index} .catchall {{:a{index} .. :b{index}}} :a0 ")
    });
    assert_eq!(collect_messages(&format_class_with_code(&tries)), [""; 0]);
    assert_eq!(
        collect_messages(&format_class_with_code(&repeat_indexed(ITEM_COUNT, |index| format!(
            ":a{index} goto :a{} ",
            ITEM_COUNT - 1 - index
        )))),
        [""; 0]
    );
    assert_eq!(
        collect_messages(&repeat_indexed(2 * ITEM_COUNT, |index| format!(".class LA{index}; .super LB; "))),
        [""; 0]
    );
    assert_eq!(collect_errors(&".remove class LA; ".repeat(2 * ITEM_COUNT)), []);
}

#[test]
fn each_exceeded_limit_reports_one_error() {
    let arrays = format_class(&format!(".annotation build LB; a = {}", "{\n".repeat(ITEM_COUNT)));
    assert_eq!(collect_messages(&arrays), ["values nest more than 128 deep"]);
    let parameters = format_class(&format!(".method native m({})V .end method", "I".repeat(1 << 16)));
    assert_eq!(collect_messages(&parameters), ["a method may have at most 65,535 parameters"]);
    let nested =
        repeat_indexed(2_000, |index| format!(":a{index} nop .catch LE{index}; {{:a{index} .. :end}} :a0 "))
            + ":end";
    assert_eq!(
        collect_messages(&format_class_with_code(&nested)),
        ["the method has more tries or handlers than a code item can encode"]
    );
    let wide =
        format!(".patch method * .at entry {}", "filled-new-array/range {t0 .. t254}, [I ".repeat(5_000));
    let [error] = &collect_errors(&wide)[..] else { panic!("expected exactly one error") };
    assert_eq!(error.message(), "a file may have at most 1,048,576 classes, members and parts of a patch");
}

#[test]
fn errors_on_one_long_line_are_bounded_and_located() {
    let errors = collect_errors(&format_class_with_code(&repeat_indexed(ITEM_COUNT, |index| {
        format!("goto :é{index:05} ")
    })));
    assert_eq!(errors.len(), MAX_ERRORS + 1);
    assert!(errors.iter().all(|error| error.render(false).len() < 1_000));
    let last = collect_errors(&format_class_with_code(
        &(repeat_indexed(ITEM_COUNT, |index| format!(":é{index:05} ")) + "?"),
    ));
    assert_eq!(last[0].start().map(|start| (start.line, start.column)), Some((5, 8 * ITEM_COUNT + 1)));
}
