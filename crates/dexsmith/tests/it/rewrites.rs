//! Properties of `rename`, `extract` and `strip` on generated class hierarchies.
//!
//! The output of a rename is read back into the generator's model, so the oracles share no code with the product.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;

use dexsmith::dex::{AccessFlags, DecodedElement, DexFile, Pool, Reference};
use dexsmith::{App, Direction, EditOptions, Mapping, RenameReport, Selector};
use fastrand::Rng;

use crate::generator::{Class, Config, Member, Program, Signature, generate_program};

const SEED_COUNT: u64 = 200;

/// A mapping that draws from few names, most of which the program already uses.
struct RandomMapping {
    text: String,
    /// The requested descriptor of each class.
    descriptors: HashMap<String, String>,
}

fn to_java_name(descriptor: &str) -> String {
    match descriptor {
        "I" => "int".to_owned(),
        _ => descriptor[1..descriptor.len() - 1].replace('/', "."),
    }
}

fn generate_mapping(rng: &mut Rng, program: &Program) -> RandomMapping {
    let mut mapping = RandomMapping { text: String::new(), descriptors: HashMap::new() };
    let moves_classes = rng.bool();
    for (index, class) in program.classes.iter().enumerate() {
        let descriptor = match rng.u32(..10) {
            0 => rng.choice(&program.classes).unwrap().descriptor.clone(),
            1..5 if moves_classes => format!("L{}/Moved{index};", rng.choice(["p", "q", "s"]).unwrap()),
            1..7 => format!("{}/Renamed{index};", class.package()),
            _ => class.descriptor.clone(),
        };
        writeln!(mapping.text, "{} -> {}:", to_java_name(&class.descriptor), to_java_name(&descriptor))
            .unwrap();
        mapping.descriptors.insert(class.descriptor.clone(), descriptor);
        for Member { signature: Signature { name, descriptor }, .. } in &class.members {
            let Some(new_name) =
                rng.choice([None, None, Some("a"), Some("b"), Some("c"), Some("c")]).unwrap()
            else {
                continue;
            };
            let declaration = match descriptor.strip_circumfix("(", ")V") {
                Some("") => format!("void {name}()"),
                Some(parameter) => format!("void {name}({})", to_java_name(parameter)),
                None => format!("{} {name}", to_java_name(descriptor)),
            };
            writeln!(mapping.text, "    {declaration} -> {new_name}").unwrap();
        }
    }
    mapping
}

/// Assembles `program` with an annotation `LTag<index>;` on each member, which identifies it after a rename.
fn build_tagged_app(program: &Program) -> App {
    let mut files = BTreeMap::<usize, String>::new();
    for class in &program.classes {
        let smali = files.entry(class.dex_index).or_default();
        write!(smali, "{}", Class { members: Vec::new(), ..class.clone() }).unwrap();
        for (index, member) in class.members.iter().enumerate() {
            let (text, end) =
                (member.to_string(), if member.signature.is_method() { ".end method" } else { ".end field" });
            let declaration = text.trim_end_matches(end);
            writeln!(smali, "{declaration}\n.annotation build LTag{index};\n.end annotation\n{end}").unwrap();
        }
    }
    let files = files.values().map(|smali| crate::generator::assemble_dex(smali));
    let entries = Vec::from_iter((0..).map(dexsmith::apk::dex_name).zip(files));
    let entries = Vec::from_iter(entries.iter().map(|(name, dex)| (name.as_str(), dex)));
    App::from_bytes("generated.jar", dexsmith_apk::testing::build_zip(&entries)).unwrap()
}

/// Returns the class and the signature of a field or method entry.
fn read_member_reference(dex: &DexFile<'_>, entry: Reference) -> (String, Signature) {
    let item = dex.item_ref(entry).unwrap();
    let member = item.member().unwrap();
    (
        member.class.to_string(),
        Signature { name: member.name.to_string(), descriptor: member.descriptor.to_string() },
    )
}

/// Reads the renamed `app` into a program whose classes, members and callers are in the order of `input`'s.
fn read_renamed_program(
    app: &App,
    input: &Program,
    mapping: &RandomMapping,
    report: &RenameReport,
) -> Program {
    let rename_class = |descriptor: &String| {
        let is_skipped = report.skipped.iter().any(|skipped| skipped.item == *descriptor);
        mapping.descriptors.get(descriptor).filter(|_| !is_skipped).unwrap_or(descriptor).clone()
    };
    let mut output = input.clone();
    for class in &mut output.classes {
        (class.descriptor, class.superclass) =
            (rename_class(&class.descriptor), rename_class(&class.superclass));
        class.interfaces = class.interfaces.iter().map(rename_class).collect();
    }
    let program = app.program().unwrap();
    for dex in program.files() {
        for definition in dex.all_classes().unwrap() {
            let descriptor = dex.descriptor(definition.ty).unwrap().to_string();
            let class = output.classes.iter_mut().find(|class| class.descriptor == descriptor).unwrap();
            class.access = definition.access;
            let fields = definition
                .fields
                .iter()
                .map(|field| (field.id.into(), field.access, field.annotations, None));
            let methods = definition
                .methods
                .iter()
                .map(|method| (method.id.into(), method.access, method.annotations, method.code));
            for (entry, access, annotations, code) in fields.chain(methods) {
                let (_, signature) = read_member_reference(dex, entry);
                if let Some(tag) = dex.annotation_set(annotations).unwrap().next() {
                    let tag = dex.descriptor(dex.annotation(tag).unwrap().ty).unwrap().to_string();
                    let index: usize = tag.strip_circumfix("LTag", ";").unwrap().parse().unwrap();
                    class.members[index] = Member { signature, access };
                    continue;
                }
                let caller = class.callers.iter_mut().find(|caller| caller.name == signature.name).unwrap();
                let code = dex.code(code.unwrap()).unwrap();
                let mut references = code.instructions().filter_map(|(_, decoded)| match decoded {
                    DecodedElement::Instruction(instruction) => instruction.reference(),
                    _ => None,
                });
                let reference =
                    references.find(|entry| matches!(entry.pool, Pool::Field | Pool::Method)).unwrap();
                (caller.class, caller.signature) = read_member_reference(dex, reference);
            }
        }
    }
    output
}

/// The index of a class in the program, and of a member in that class.
type MemberIndex = (usize, usize);

fn find_member_index(program: &Program, class: &Class, signature: &Signature) -> Option<MemberIndex> {
    let class_index = program.classes.iter().position(|other| other.descriptor == class.descriptor)?;
    Some((class_index, class.members.iter().position(|member| member.signature == *signature)?))
}

/// Returns the members that each reference resolves to, or the reference's name if it may denote an external member.
fn resolve_references(program: &Program) -> Vec<(BTreeSet<MemberIndex>, Option<String>)> {
    let resolutions = program.callers().map(|(_, caller)| {
        let classes = program.resolve(&caller.class, &caller.signature);
        let members = classes.iter().filter_map(|class| find_member_index(program, class, &caller.signature));
        let is_external = classes.is_empty()
            && program.find_class(&caller.class).is_none_or(|class| program.has_external_supertype(class));
        (members.collect(), is_external.then(|| caller.signature.name.clone()))
    });
    resolutions.collect()
}

/// Returns the implementation of each virtual method for each class that has it, by simulating ART's tables.
fn compute_dispatch_tables(program: &Program) -> Vec<BTreeMap<MemberIndex, BTreeSet<MemberIndex>>> {
    let get_member =
        |(class_index, member_index): MemberIndex| &program.classes[class_index].members[member_index];
    let list_virtual_methods = |class: &Class| {
        let methods = class.members.iter().filter(|member| member.is_virtual());
        Vec::from_iter(methods.filter_map(|method| find_member_index(program, class, &method.signature)))
    };
    let compute_table = |class: &Class| {
        let superclasses =
            Vec::from_iter(program.superclass_chain(class).filter(|class| !class.is_interface()));
        // Each vtable entry is a declaration and its current implementation.
        let mut vtable = Vec::<(MemberIndex, MemberIndex)>::new();
        for superclass in superclasses.iter().rev() {
            for method in list_virtual_methods(superclass) {
                for (_, implementation) in &mut vtable {
                    let overridden = get_member(*implementation);
                    let is_accessible =
                        overridden.access.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
                            || program.classes[implementation.0].package() == superclass.package();
                    if overridden.signature == get_member(method).signature && is_accessible {
                        *implementation = method;
                    }
                }
                vtable.push((method, method));
            }
        }
        let mut table =
            BTreeMap::from_iter(vtable.iter().map(|&(method, target)| (method, BTreeSet::from([target]))));
        let interfaces =
            program.collect_supertypes(class).into_iter().filter(|supertype| supertype.is_interface());
        let interface_methods = Vec::from_iter(interfaces.flat_map(list_virtual_methods));
        for &method in &interface_methods {
            let has_same_signature =
                |other: &MemberIndex| get_member(*other).signature == get_member(method).signature;
            let candidates = match vtable.iter().map(|entry| entry.0).rfind(has_same_signature) {
                Some(class_method) => BTreeSet::from([class_method]),
                None => interface_methods.iter().copied().filter(has_same_signature).collect(),
            };
            table.insert(method, candidates);
        }
        table
    };
    program.classes.iter().map(compute_table).collect()
}

fn count_findings(app: &App) -> usize {
    app.verify(&Default::default()).unwrap().len()
}

fn check_rename(config: Config) {
    let mut total = RenameReport::default();
    for seed in 0..SEED_COUNT {
        let input = generate_program(seed, config);
        let mapping = generate_mapping(&mut Rng::with_seed(seed), &input);
        let context = format!("seed {seed}:\n{input}\n{}", mapping.text);
        let mut app = build_tagged_app(&input);
        let finding_count = count_findings(&app);
        let parsed_mapping = Mapping::parse("mapping.txt", mapping.text.as_bytes()).unwrap();
        let report = match app.rename(&parsed_mapping, Direction::Obfuscate, &EditOptions::default()) {
            Ok((_, report)) => report,
            Err(error) => panic!("{error}\n{context}"),
        };
        let output = read_renamed_program(&app, &input, &mapping, &report);
        assert_eq!(resolve_references(&output), resolve_references(&input), "{context}\n{output}");
        assert_eq!(compute_dispatch_tables(&output), compute_dispatch_tables(&input), "{context}\n{output}");
        assert!(count_findings(&app) <= finding_count, "{context}\n{output}");
        total.method_count += report.method_count;
        total.skipped.extend(report.skipped);
        total.made_public.extend(report.made_public);
    }
    // The properties are vacuous unless the mappings take effect, collide and split packages.
    for count in [total.method_count, total.skipped.len(), 4 * total.made_public.len()] {
        assert!(count > SEED_COUNT as usize / 4, "{total:?}");
    }
}

#[test]
fn rename_preserves_resolution_and_dispatch_in_valid_programs() {
    check_rename(Config::VALID);
}

#[test]
fn rename_preserves_resolution_and_dispatch_in_invalid_programs() {
    check_rename(Config::UNCONSTRAINED);
}

/// `extract` and `strip` check only the structure of their output, which relies on this property.
#[test]
fn extract_and_strip_add_no_findings() {
    let options = EditOptions::default();
    for seed in 0..SEED_COUNT / 2 {
        let (program, mut rng) = (generate_program(seed, Config::VALID), Rng::with_seed(seed));
        let mut app = program.build_app();
        let classes = rng.choose_multiple(&program.classes, program.classes.len() / 2);
        let selectors =
            Vec::from_iter(classes.iter().map(|class| class.descriptor.parse::<Selector>().unwrap()));
        let (extracted, _) = app.extract(&selectors, false, &options).unwrap();
        let findings = extracted.verify(&Default::default()).unwrap();
        assert!(findings.iter().all(|finding| !finding.is_error()), "seed {seed}: {findings:#?}\n{program}");
        app.strip(&options).unwrap();
        assert_eq!(count_findings(&app), 0, "seed {seed}:\n{program}");
    }
}
