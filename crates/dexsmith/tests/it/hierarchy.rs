//! Compares `Hierarchy` with the generator's reference model, and tests what the generator cannot produce.

use std::collections::BTreeSet;

use dexsmith::analysis::hierarchy::{
    ClassHeader, ClassId, ClassProvider, ClassSource, Hierarchy, LoadOrder, MemberCoverage, MemberTable,
    Resolution, Signature, SignatureBuf,
};
use dexsmith::dex::{AccessFlags, DexFile, Mutf8, descriptor};
use dexsmith_base::{Budget, BudgetKind};

use crate::generator::{self, Config, OBJECT, assemble_dex, generate_program};

fn to_mutf8(text: &str) -> Mutf8<'_> {
    Mutf8::new(text.as_bytes())
}

/// Creates the signature of a method if `type_descriptor` is a method descriptor, and otherwise of a field.
fn create_signature(name: &str, type_descriptor: &str) -> SignatureBuf {
    match descriptor::split_method(to_mutf8(type_descriptor)) {
        Some((parameters, return_type)) => SignatureBuf::method(to_mutf8(name), parameters, return_type),
        None => SignatureBuf::field(to_mutf8(name), to_mutf8(type_descriptor)),
    }
}

fn parse_files(files: &[Vec<u8>]) -> Vec<DexFile<'_>> {
    files.iter().map(|bytes| DexFile::parse(bytes).unwrap()).collect()
}

fn find_class(hierarchy: &Hierarchy<'_>, descriptor: &str) -> ClassId {
    hierarchy.find_class(to_mutf8(descriptor)).unwrap()
}

fn collect_descriptors(
    hierarchy: &Hierarchy<'_>,
    classes: impl IntoIterator<Item = ClassId>,
) -> BTreeSet<String> {
    classes.into_iter().map(|class| hierarchy.descriptor(class).to_string()).collect()
}

/// Resolves the method `name()V` in `class` without a depth limit, and formats the result.
fn resolve_method(hierarchy: &Hierarchy<'_>, class: &str, name: &str) -> String {
    let (budget, signature) =
        (Budget::new(BudgetKind::Reading, hierarchy.files()), create_signature(name, "()V"));
    let resolution = hierarchy
        .create_resolver(&budget)
        .resolve(find_class(hierarchy, class), Signature::Owned(&signature));
    match resolution.unwrap() {
        Resolution::Found(method) => format!("in {}", hierarchy.descriptor(method.class)),
        Resolution::Missing => "missing".to_owned(),
        Resolution::Unknown { class: Some(class), .. } => {
            format!("unknown at {}", hierarchy.descriptor(class))
        }
        Resolution::Unknown { class: None, .. } => "unknown".to_owned(),
    }
}

/// Asserts that every signature of `program` resolves in every class as the reference model predicts.
fn assert_resolution_matches_model(hierarchy: &Hierarchy<'_>, program: &generator::Program, seed: u64) {
    let budget = Budget::new(BudgetKind::Reading, hierarchy.files());
    let mut resolver = hierarchy.create_resolver(&budget);
    let members = program.classes.iter().flat_map(|class| &class.members);
    for signature in BTreeSet::from_iter(members.map(|member| &member.signature)) {
        let owned_signature = create_signature(&signature.name, &signature.descriptor);
        for class in &program.classes {
            let context = format_args!("seed {seed}: {}->{signature}\n{program}", class.descriptor);
            let declaring_classes = program.resolve(&class.descriptor, signature);
            let expected =
                BTreeSet::from_iter(declaring_classes.iter().map(|class| class.descriptor.clone()));
            let (class_id, signature) =
                (find_class(hierarchy, &class.descriptor), Signature::Owned(&owned_signature));

            let resolution = resolver.resolve(class_id, signature).unwrap();
            let actual = collect_descriptors(hierarchy, resolution.candidate().map(|member| member.class));
            assert!(
                actual.is_subset(&expected) && actual.is_empty() == expected.is_empty(),
                "{actual:?}; {context}"
            );
            let has_external_supertype = program.has_external_supertype(class);
            match resolution {
                Resolution::Found(_) => {}
                Resolution::Missing => assert!(!has_external_supertype, "{context}"),
                Resolution::Unknown { .. } => assert!(has_external_supertype, "{context}"),
            }

            let mut possible_classes = resolver.find_declaring_classes(class_id, signature).unwrap();
            possible_classes.retain(|&class| hierarchy.source(class) == ClassSource::App);
            assert_eq!(collect_descriptors(hierarchy, possible_classes), expected, "{context}");
        }
    }
}

#[test]
fn resolution_matches_the_reference_model() {
    for seed in 0..300 {
        let program = generate_program(seed, Config { max_class_count: 16, ..Config::UNCONSTRAINED });
        let files = program.build_dex_files();
        assert_resolution_matches_model(&Hierarchy::new(&parse_files(&files), &[]), &program, seed);
    }
}

#[test]
fn pool_entries_resolve_like_owned_signatures() {
    for seed in 0..100 {
        let files = generate_program(seed, Config::UNCONSTRAINED).build_dex_files();
        let files = parse_files(&files);
        let (hierarchy, budget) = (Hierarchy::new(&files, &[]), Budget::for_reading(files[0]));
        for dex in &files {
            for (class, _, member) in dex.member_ids() {
                let signature = Signature::from_reference(dex, member).unwrap().to_buf().unwrap();
                let class = hierarchy.find_type(dex, class).unwrap();
                let expected =
                    hierarchy.create_resolver(&budget).resolve(class, Signature::Owned(&signature)).unwrap();
                assert_eq!(hierarchy.resolve_reference(dex, member), expected, "seed {seed}: {signature:?}");
            }
        }
    }
}

impl ClassProvider for generator::Program {
    fn class_count(&self) -> usize {
        self.classes.len()
    }

    fn read_header(&self, class_index: usize) -> ClassHeader<'_> {
        let class = &self.classes[class_index];
        ClassHeader {
            descriptor: to_mutf8(&class.descriptor),
            access: class.access,
            superclass: Some(to_mutf8(&class.superclass)),
            interfaces: class.interfaces.iter().map(|interface| to_mutf8(interface)).collect(),
        }
    }

    fn read_members(&self, class_index: usize) -> MemberTable {
        let to_entry = |(index, member): (u32, &generator::Member)| {
            (create_signature(&member.signature.name, &member.signature.descriptor), index, member.access)
        };
        (0..).zip(&self.classes[class_index].members).map(to_entry).collect()
    }

    fn get_member_coverage(&self, _class_index: usize) -> MemberCoverage {
        MemberCoverage::Complete
    }
}

#[test]
fn classes_from_a_provider_resolve_like_the_reference_model() {
    for seed in 0..200 {
        let program = generate_program(seed, Config { max_class_count: 16, ..Config::UNCONSTRAINED });
        let mut hierarchy = Hierarchy::empty(LoadOrder::AppFirst);
        hierarchy.add_provider(ClassSource::App, &program);
        assert_resolution_matches_model(&hierarchy, &program, seed);
    }
}

#[test]
fn replacing_every_class_yields_the_hierarchy_of_the_new_program() {
    for seed in 0..100 {
        let [old_program, new_program] =
            [seed, seed + 1000].map(|seed| generate_program(seed, Config::UNCONSTRAINED));
        let files = old_program.build_dex_files();
        let mut hierarchy = Hierarchy::for_app(&parse_files(&files), &[]);
        // Populate the cached members and subtype lists, which the updates must then maintain.
        assert_resolution_matches_model(&hierarchy, &old_program, seed);
        assert!(hierarchy.subtypes([ClassId::OBJECT]).count() > 0);

        for class in
            old_program.classes.iter().filter(|class| new_program.find_class(&class.descriptor).is_none())
        {
            hierarchy.remove_class(find_class(&hierarchy, &class.descriptor));
        }
        for class_index in 0..new_program.classes.len() {
            hierarchy
                .redefine_class(&new_program.read_header(class_index), new_program.read_members(class_index));
        }

        assert_resolution_matches_model(&hierarchy, &new_program, seed);
        for class in &new_program.classes {
            let class_id = find_class(&hierarchy, &class.descriptor);
            let subtypes =
                new_program.classes.iter().filter(|subtype| new_program.is_subtype(subtype, class));
            assert_eq!(
                collect_descriptors(&hierarchy, hierarchy.subtypes([class_id]).chain([class_id])),
                subtypes.map(|subtype| subtype.descriptor.clone()).collect(),
                "seed {seed}: {}\n{new_program}",
                class.descriptor
            );
        }
    }
}

fn create_header<'h>(descriptor: &'h str, superclass: &'h str, interfaces: &[&'h str]) -> ClassHeader<'h> {
    ClassHeader {
        descriptor: to_mutf8(descriptor),
        access: AccessFlags::PUBLIC,
        superclass: Some(to_mutf8(superclass)),
        interfaces: interfaces.iter().copied().map(to_mutf8).collect(),
    }
}

fn create_run_method() -> MemberTable {
    MemberTable::from_iter([(create_signature("run", "()V"), 0, AccessFlags::PUBLIC)])
}

#[test]
fn resolution_terminates_on_cycles() {
    let mut hierarchy = Hierarchy::empty(LoadOrder::AppFirst);
    for (class, superclass) in
        [("LLeaf;", "LA;"), ("LA;", "LB;"), ("LB;", "LC;"), ("LC;", "LA;"), ("LSelf;", "LSelf;")]
    {
        let members = if class == "LC;" { create_run_method() } else { MemberTable::default() };
        hierarchy.redefine_class(&create_header(class, superclass, &[]), members);
    }
    for (interface, superinterface) in [("LI;", "LJ;"), ("LJ;", "LI;")] {
        let header = ClassHeader {
            access: AccessFlags::INTERFACE,
            ..create_header(interface, OBJECT, &[superinterface])
        };
        hierarchy.redefine_class(&header, create_run_method());
    }
    hierarchy.redefine_class(&create_header("LImplementation;", OBJECT, &["LI;"]), MemberTable::default());

    assert_eq!(resolve_method(&hierarchy, "LLeaf;", "run"), "in LC;");
    assert_eq!(resolve_method(&hierarchy, "LLeaf;", "absent"), "unknown");
    assert_eq!(resolve_method(&hierarchy, "LSelf;", "run"), "unknown");
    assert_eq!(resolve_method(&hierarchy, "LImplementation;", "run"), "in LI;");
}

#[test]
fn a_resolver_has_no_depth_limit_and_stops_when_its_budget_is_exhausted() {
    let mut hierarchy = Hierarchy::empty(LoadOrder::AppFirst);
    hierarchy.redefine_class(&create_header("LC0;", OBJECT, &[]), create_run_method());
    for depth in 1..=5000 {
        let (class, superclass) = (format!("LC{depth};"), format!("LC{};", depth - 1));
        hierarchy.redefine_class(&create_header(&class, &superclass, &[]), MemberTable::default());
    }
    assert_eq!(resolve_method(&hierarchy, "LC5000;", "run"), "in LC0;");

    let budget = Budget::new(BudgetKind::Reading, hierarchy.files());
    let (mut resolver, signature) =
        (hierarchy.create_resolver(&budget), create_signature(&"x".repeat(1000), "()V"));
    let class = find_class(&hierarchy, "LC5000;");
    assert!((0..100).any(|_| resolver.resolve(class, Signature::Owned(&signature)).is_err()));
}

#[test]
fn an_interface_has_only_the_public_methods_of_object() {
    let files = [assemble_dex(
        ".class interface abstract LI;\n.super Ljava/lang/Object;\n.class LC;\n.super Ljava/lang/Object;",
    )];
    let hierarchy = Hierarchy::new(&parse_files(&files), &[]);
    assert_eq!(resolve_method(&hierarchy, "LI;", "notify"), "in Ljava/lang/Object;");
    assert_eq!(resolve_method(&hierarchy, "LI;", "finalize"), "missing");
    assert_eq!(resolve_method(&hierarchy, "LC;", "finalize"), "in Ljava/lang/Object;");
}

#[test]
fn the_load_order_decides_whether_a_platform_named_class_of_the_app_is_known() {
    for class in ["Landroid/os/Stub;", "Ljava/lang/Exception;"] {
        let smali =
            format!(".class public {class}\n.super {OBJECT}\n.method public native run()V\n.end method");
        let files = [assemble_dex(&format!("{smali}\n.class LMain;\n.super {class}"))];
        let files = parse_files(&files);
        assert_eq!(
            resolve_method(&Hierarchy::new(&files, &[]), "LMain;", "run"),
            format!("unknown at {class}")
        );
        assert_eq!(resolve_method(&Hierarchy::for_app(&files, &[]), "LMain;", "run"), format!("in {class}"));
    }
}
