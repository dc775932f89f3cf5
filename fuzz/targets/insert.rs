//! Checks that a generated valid method still verifies after a generated insertion.
#![no_main]

#[expect(dead_code, reason = "only the tests run the blocks")]
#[path = "../../crates/cli/tests/it/insert/generator.rs"]
mod generator;

use dexsmith_fuzz::*;

libfuzzer_sys::fuzz_target!(init: seeds::init_target("insert", || vec![[0; 8]]), |seed: u64| {
    let case = generator::generate_case(&mut fastrand::Rng::with_seed(seed), "m");
    let mut app = assemble(&format!(".class La;\n.super Ljava/lang/Object;\n{}", case.method)).unwrap();
    assert_eq!(find_first_error(&app, false), None, "{}", case.method);
    app.patch(&case.patch).unwrap_or_else(|error| panic!("{error}\n{}{}", case.method, case.patch));
    assert_eq!(find_first_error(&app, false), None, "{}{}", case.method, case.patch);
});
