//! Checks the guarantees of the generator, on which the properties depend.

use std::collections::HashSet;

use super::{Config, generate_program};

#[test]
fn valid_programs_have_no_findings() {
    for seed in 0..300 {
        let program = generate_program(seed, Config::VALID);
        let findings = program.build_app().verify(&Default::default()).unwrap();
        assert!(findings.is_empty(), "seed {seed}: {findings:#?}\n{program}");
    }
}

#[test]
fn unconstrained_programs_have_valid_structure_and_often_have_findings() {
    let mut structure_only = dexsmith::VerifyOptions::default();
    structure_only.structure_only = true;
    let mut invalid_count = 0;
    for seed in 0..100 {
        let program = generate_program(seed, Config::UNCONSTRAINED);
        let app = program.build_app();
        assert!(app.verify(&structure_only).unwrap().is_empty(), "seed {seed}:\n{program}");
        invalid_count += usize::from(!app.verify(&Default::default()).unwrap().is_empty());
    }
    assert!(invalid_count >= 50, "only {invalid_count} of 100 programs have findings");
}

#[test]
fn valid_programs_cover_every_operation_and_resolution_outcome() {
    let (mut operations, mut outcomes) = (HashSet::new(), HashSet::new());
    for seed in 0..300 {
        let program = generate_program(seed, Config::VALID);
        for (_, caller) in program.callers() {
            operations.insert(caller.operation);
            let class = program.find_class(&caller.class).unwrap();
            let has_superclass_declaration =
                program.superclass_chain(class).any(|class| class.find_member(&caller.signature).is_some());
            let outcome = match program.resolve(&caller.class, &caller.signature)[..] {
                [] => "external",
                [target] if target.descriptor == caller.class => "declared",
                [target] if !target.is_interface() => "superclass",
                [_] if has_superclass_declaration => "interface despite a declaration in a superclass",
                [_] => "interface",
                _ => "several interfaces",
            };
            outcomes.insert((caller.signature.is_method(), outcome));
        }
    }
    assert_eq!(operations.len(), 9, "{operations:#?}");
    // Only a method can resolve to several interfaces.
    assert_eq!(outcomes.len(), 11, "{outcomes:#?}");
}
