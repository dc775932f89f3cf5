//! Property: a valid method with insertions verifies, and behaves like the method and the insertions
//! interpreted separately.

use fastrand::Rng;

use super::generator::{Case, generate_case};
use super::interpreter::{Code, Interpreter};
use crate::support::{Sandbox, format_class};

#[test]
fn generated_insertions_verify_and_match_reference_semantics() {
    let (rng, sandbox) = (&mut Rng::with_seed(1), Sandbox::new());
    let cases = Vec::from_iter((0..400).map(|index| generate_case(rng, &format!("m{index:03}"))));
    let patch = String::from_iter(cases.iter().map(|case| &case.patch[..]));
    sandbox.assemble_dex(
        "in.dex",
        &format_class("La;", &String::from_iter(cases.iter().map(|case| &case.method[..]))),
    );
    sandbox.write("patch.smali", patch).run_ok("patch in.dex patch.smali -o out.dex");
    assert_eq!(sandbox.run_ok("verify out.dex"), "");

    let patched = sandbox.run_ok("show out.dex La; --use-locals");
    assert_eq!(patched.matches("\n.method ").count(), cases.len());
    for (Case { method: original, blocks, .. }, patched) in
        cases.iter().zip(patched.split("\n.method ").skip(1))
    {
        let parsed = Vec::from_iter(blocks.iter().map(|(point, code)| (*point, Code::parse(code))));
        let (before, after) = (Code::parse(original), Code::parse(patched.split_once('\n').unwrap().1));
        for _ in 0..6 {
            let arguments = [(); 4].map(|()| rng.u32(..));
            let [expected, actual] = [(&before, &parsed[..]), (&after, &[])].map(|(code, blocks)| {
                let mut interpreter = Interpreter::new(blocks);
                (interpreter.call_method(code, &arguments), interpreter.calls, interpreter.held_monitors)
            });
            assert_eq!(actual, expected, "{original}\n{blocks:#?}\n{patched}");
        }
    }
}
