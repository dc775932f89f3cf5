//! Copies selected classes of a program into a new one.

use dexsmith_analysis::{ClassDefLocation, Program};
use dexsmith_base::{Error, InFile, Result};
use dexsmith_dex::{Class, Marker, Pool, Reference, TypeIdx, descriptor};
use dexsmith_search::{ItemKind, Selector};
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::import::ImportedProgram;
use crate::{ChangeKind, Transaction};

/// The classes to copy, in the order in which they were found.
type ClassSet = IndexSet<ClassDefLocation, RandomState>;

/// Adds the classes of the imported programs that `selectors` match, and with `with_dependencies` every class
/// that those reference, transitively. Fails if a selector matches no class.
///
/// Omitting a class can only make references unresolved, which no verifier rule rejects. So only the structure of
/// the output is checked.
pub fn extract(
    transaction: &mut Transaction<'_>,
    selectors: &[Selector],
    with_dependencies: bool,
) -> Result<()> {
    for input in transaction.imported_programs() {
        let mut locations = ClassSet::default();
        for selector in selectors {
            locations.extend(select_classes(input.program, selector)?);
        }
        let selected_count = locations.len();
        let classes = read_classes(transaction, &input, locations, with_dependencies)?;
        for (index, class) in classes.iter().enumerate() {
            let detail = (index >= selected_count).then(|| "a dependency".to_owned());
            transaction.report.record_class(ChangeKind::Added, transaction.read_descriptor(class)?, detail);
        }
        transaction.add_imported_classes(classes)?;
    }
    Ok(())
}

/// Returns the classes of `program` that `selector` matches. Fails if there is none.
fn select_classes(program: &Program<'_>, selector: &Selector) -> Result<Vec<ClassDefLocation>> {
    let matches = program.classes().iter().filter(|(name, _)| selector.matches_class(*name));
    let locations = Vec::from_iter(matches.map(|&(_, location)| location));
    if !locations.is_empty() {
        return Ok(locations);
    }
    let has_matching_member = |location: ClassDefLocation| {
        let (dex, class) =
            (&program.files()[location.dex_index], program.class(location).unwrap_or_default());
        class.fields.iter().any(|field| selector.matches_field(dex, field.id))
            || class.methods.iter().any(|method| selector.matches_method(dex, method.id))
    };
    if selector.is_member_selector()
        || selector.find_candidate_classes(program).into_iter().take(1).any(has_matching_member)
    {
        let error = Error::invalid_operation(format_args!("`{selector}` names a member"));
        return Err(error.with_help("only whole classes can be extracted; name its class"));
    }
    Err(selector.create_not_found_error(program, ItemKind::Class))
}

/// Reads the classes at `locations`, followed by their dependencies if `with_dependencies` is true.
fn read_classes(
    transaction: &Transaction<'_>,
    input: &ImportedProgram<'_>,
    mut locations: ClassSet,
    with_dependencies: bool,
) -> Result<Vec<Class>> {
    let (mut classes, mut marker) = (Vec::new(), Marker::new(transaction.sources()));
    while let Some(&location) = locations.get_index(classes.len()) {
        let class = input.class(location)?;
        if with_dependencies {
            let add_dependency = |source, Reference { pool, index }| {
                if pool == Pool::Type
                    && let Ok(ty) = transaction.dex(source).descriptor(TypeIdx(index))
                {
                    locations.extend(input.program.find(descriptor::split_array(ty).1));
                }
            };
            marker
                .mark_class(&class, add_dependency)
                .in_file(&input.program.dexes()[location.dex_index].path)?;
        }
        classes.push(class);
    }
    Ok(classes)
}
