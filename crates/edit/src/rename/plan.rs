//! Decides the new names and flags for a whole program.

use dexsmith_analysis::Program;
use dexsmith_analysis::hierarchy::{Hierarchy, MemberKind, is_platform_name};
use dexsmith_base::{Budget, Result};
use dexsmith_dex::Mutf8;
use dexsmith_verify::VerifyLevel;
use foldhash::{HashMap, HashSet};

use super::access::Widening;
use super::classes::ClassRenames;
use super::conflicts::{Conflict, ConflictFinder};
use super::linkage::Overrides;
use super::members::MemberRenames;
use super::natives::{find_bound_methods, list_jni_classes};
use super::packages::Packages;
use super::reflection::{CallIndex, ReflectedNames, StringEdit};
use super::symbol_builder::build_symbol_table;
use super::symbols::{SymbolTable, TypeId};
use super::{
    Direction, ExternalClassNames, Mapping, RenameReport, SkipReason, java_name_to_descriptor, matching,
};
use crate::Placement;

/// The renames that preserve every resolution and every override of a program.
pub(super) struct RenamePlan<'a> {
    pub budget: &'a Budget,
    pub symbols: SymbolTable<'a>,
    pub classes: ClassRenames<'a>,
    pub members: MemberRenames,
    pub widening: Widening,
    packages: Packages,
    /// The new name of each renamed annotation element, by its class and its old name.
    pub element_names: HashMap<(TypeId, &'a [u8]), &'a [u8]>,
    /// The string constants that get the new name of what they name.
    pub string_edits: Vec<StringEdit>,
    pub reflection: ReflectedNames,
}

impl<'a> RenamePlan<'a> {
    /// Plans the renames that `mapping` requests.
    pub fn new(
        program: &Program<'a>,
        placement: &Placement<'_>,
        hierarchy: &'a Hierarchy<'a>,
        (mapping, direction): (&'a Mapping, Direction),
        external_names: &ExternalClassNames,
        budget: &'a Budget,
    ) -> Result<Self> {
        let _span = tracing::debug_span!("plan renames").entered();
        let components = external_names.components.iter().map(|name| java_name_to_descriptor(name)).collect();
        let read_classes =
            || ClassRenames::from_mapping(mapping, direction, &components, placement.min_sdk.is_some());
        let (symbols, (mut classes, calls)) = rayon::join(
            || build_symbol_table(program, hierarchy, budget),
            || (read_classes(), CallIndex::build(program, budget)),
        );
        let mut symbols = symbols?;
        classes.resolve_class_names(&symbols);
        let mut packages = Packages::new(&symbols, &classes);
        let r8_direction = mapping.is_from_r8().then_some(direction);
        let find_overrides_and_reflection = || -> Result<_> {
            let overrides = Overrides::find(&symbols, &packages.before, budget)?;
            let reflection = ReflectedNames::find(
                program,
                &calls?,
                &symbols,
                &overrides.representatives,
                r8_direction,
                budget,
            )?;
            Ok((overrides, reflection))
        };
        let (overrides, proposals) = rayon::join(find_overrides_and_reflection, || {
            matching::match_members(mapping, direction, &symbols, &classes)
        });
        let (overrides, mut reflection) = overrides?;
        reflection.add_click_handlers(&external_names.click_handlers, &symbols);
        let bound_natives = find_bound_methods(placement.native_libraries, &symbols, &classes, &proposals)?;
        let jni_classes =
            bound_natives.iter().filter_map(|&member| list_jni_classes(&symbols, member)).flatten();
        let reflected_classes = reflection.fixed_classes.iter().map(|&class| (class, SkipReason::Reflection));
        if classes.skip_renames(
            jni_classes.map(|class| (class, SkipReason::Native)).chain(reflected_classes),
            &symbols,
        ) {
            packages = Packages::new(&symbols, &classes);
        }
        // R8 has decided which lookups matter, and a reversal must reproduce its output.
        let repeats_obfuscation = r8_direction == Some(Direction::Obfuscate);
        let requested_members = MemberRenames::from_proposals(
            proposals,
            overrides.representatives.clone(),
            &mut symbols,
            &classes,
            |symbols, member| match bound_natives.contains(&member) {
                true => Some(SkipReason::Native),
                false => (!repeats_obfuscation && reflection.may_be_looked_up(symbols, member))
                    .then_some(SkipReason::Reflection),
            },
            budget,
        )?;

        // A conflict that remains under the old member names comes from a class that changes package. Skipping that
        // class's rename changes the packages, so the access checks and the member renames start again.
        let (members, widening) = loop {
            let widening = Widening::find(program, &symbols, &packages, &overrides, budget)?;
            let finder = ConflictFinder {
                symbols: &symbols,
                overrides: &overrides,
                packages: &packages,
                widening: &widening,
                budget,
            };
            let mut members = requested_members.clone();
            let conflicting_classes =
                find_conflicting_moves(&members.skip_conflicting_renames(finder, &reflection)?, finder);
            if conflicting_classes.is_empty() {
                break (members, widening);
            }
            budget.charge(
                symbols.descriptors.iter().map(|descriptor| 8 * descriptor.len()).sum::<usize>()
                    + mapping.byte_length(),
            )?;
            classes.skip_renames(
                conflicting_classes.into_iter().map(|class| (class, SkipReason::Collision)),
                &symbols,
            );
            packages = Packages::new(&symbols, &classes);
        };
        let element_names = HashMap::from_iter(symbols.annotation_elements().filter_map(|element| {
            let key = symbols.members[element].key;
            Some(((key.class, symbols.names[key.name]), symbols.names[members.get_new_name(element)?]))
        }));
        let string_edits = reflection.list_edits(program, &symbols, &classes, &members);
        Ok(Self {
            budget,
            symbols,
            classes,
            members,
            widening,
            packages,
            element_names,
            string_edits,
            reflection,
        })
    }

    /// Returns the cheapest level that covers every verifier rule which this plan can affect, or `None` if it can
    /// affect only the structure of the files. Only string operands change, so type flow does not, unless a class
    /// becomes known to the verifier.
    pub fn required_verify_level(&self) -> Option<VerifyLevel> {
        // The verifier ignores the app's definition of a class that has a platform name.
        let leaves_platform_namespace = |ty| {
            let new_descriptor = self.classes.get_new_descriptor(ty);
            new_descriptor.is_some_and(|descriptor| !is_platform_name(Mutf8::new(descriptor)))
                && is_platform_name(Mutf8::new(self.symbols.descriptors[ty]))
        };
        if (0..self.symbols.types.len()).any(leaves_platform_namespace) {
            return Some(VerifyLevel::Full);
        }
        // A one-to-one change of class names that keeps each package together changes no relation between classes.
        (self.packages.is_partition_changed() || self.members.is_any_renamed())
            .then_some(VerifyLevel::References)
    }

    /// Returns the report, without its component count and stale references.
    pub fn build_report(&self) -> RenameReport {
        let Self { symbols, classes, members, widening, .. } = self;
        let app_classes = (0..symbols.types.len()).filter(|&ty| symbols.is_app_class(ty));
        let mut report = RenameReport {
            class_count: app_classes.clone().filter(|&ty| classes.get_new_descriptor(ty).is_some()).count(),
            skipped: classes.list_skipped_renames().chain(members.list_skipped_renames(symbols)).collect(),
            ..RenameReport::default()
        };
        let widened_classes = app_classes.filter(|&ty| widening.classes[ty]);
        report.made_public.extend(widened_classes.map(|ty| Mutf8::new(symbols.descriptors[ty]).to_string()));
        for (member, symbol) in
            symbols.members.iter().enumerate().filter(|(_, symbol)| symbol.is_declared_in_app())
        {
            let count = match symbol.key.ty.kind() {
                MemberKind::Field => &mut report.field_count,
                MemberKind::Method => &mut report.method_count,
            };
            *count += usize::from(members.get_new_name(member).is_some());
            report.made_public.extend(widening.members[member].then(|| symbols.format_member(member)));
        }
        report
    }
}

/// Returns the classes whose move to another package may cause one of `conflicts`, directly or by making a member
/// public.
fn find_conflicting_moves(conflicts: &[Conflict], finder: ConflictFinder<'_>) -> Vec<TypeId> {
    let ConflictFinder { symbols, overrides, packages, widening, .. } = finder;
    let get_class = |member: usize| symbols.members[member].key.class;
    let members = conflicts.iter().flat_map(|conflict| conflict.members.iter().copied());
    let groups = HashSet::from_iter(members.clone().map(|member| overrides.representatives[member]));
    let widening_causes =
        widening.causes.iter().filter(|&&(member, _)| groups.contains(&overrides.representatives[member]));
    members
        .map(get_class)
        .chain(conflicts.iter().flat_map(|conflict| conflict.classes.iter().copied()))
        .chain(widening_causes.flat_map(|&(member, accessor)| [get_class(member), accessor]))
        .filter(|&ty| packages.is_moved(ty))
        .collect()
}
