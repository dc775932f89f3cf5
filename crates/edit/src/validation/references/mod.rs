//! Checks the references in the code that an edit brings: each must resolve, be usable by its instruction, and exist
//! on the oldest release that the app supports.

mod guards;
mod input;
mod operands;
mod scan;
mod suggestions;

use dexsmith_analysis::platform::{NEWEST_API_LEVEL, is_in_platform_package};
use dexsmith_analysis::{ClassDefLocation, Hierarchy, Program};
use dexsmith_base::{
    Budget, BudgetKind, Diagnostic, DiagnosticCode, ItemRef, Mutf8, Result, Rule, Severity, pluralize,
};
use dexsmith_dex::{DexFile, Pool, Reference, descriptor};
use dexsmith_verify::VerifyLevel;
use foldhash::{HashMap, HashSet};

use self::guards::GuardFinder;
use self::input::{InputReferences, InputUse};
use self::operands::find_link_failures;
pub(super) use self::operands::is_link_failure;
use self::scan::{
    Availability, MissingItem, ReferenceUse, find_unavailable_references, group_by_missing_item, read_owner,
};
use self::suggestions::suggest_replacement;
use super::shadowing::is_shadowed_on_some_release;
use super::{create_verifiers, verify_classes};
use crate::limits::{MAX_REFERENCE_WARNINGS, MAX_SUGGESTION_SEARCHES};
use crate::{EditOptions, MissingReferences, Transaction};

/// Applies the rules for new code to the output of one transaction.
pub(super) struct ReferenceChecker<'c> {
    transaction: &'c Transaction<'c>,
    /// The hierarchy of the output.
    hierarchy: &'c Hierarchy<'c>,
    options: &'c EditOptions,
    input: InputReferences<'c>,
    suggestions: HashMap<ItemRef, Option<String>>,
}

impl<'c> ReferenceChecker<'c> {
    pub fn new(
        transaction: &'c Transaction<'c>,
        hierarchy: &'c Hierarchy<'c>,
        options: &'c EditOptions,
    ) -> Self {
        let input = InputReferences::new(transaction.program);
        Self { transaction, hierarchy, options, input, suggestions: HashMap::default() }
    }

    /// Returns the findings about the references in `changed_classes` that the verifier does not report. If
    /// `keeps_declarations` is true, the edit removed no class or member.
    pub fn check_classes(
        &mut self,
        changed_classes: &[ClassDefLocation],
        keeps_declarations: bool,
    ) -> Result<Vec<Diagnostic>> {
        if self.options.missing_references == MissingReferences::Ignore {
            return Ok(Vec::new());
        }
        let min_sdk = self.options.api.or(self.transaction.placement.min_sdk).unwrap_or(NEWEST_API_LEVEL);
        let (too_new, missing): (Vec<_>, Vec<_>) =
            find_unavailable_references(self.hierarchy, changed_classes, min_sdk)?
                .into_iter()
                .partition(|(_, availability)| matches!(availability, Availability::Since(_)));
        let mut findings = self.report_missing(&missing, keeps_declarations)?;
        findings.extend(self.report_too_new(&too_new, changed_classes, min_sdk)?);
        Ok(findings)
    }

    /// Returns an error for the first few uses of each missing item, and a warning for the first use of each item
    /// that may exist.
    fn report_missing(
        &mut self,
        uses: &[(ReferenceUse, Availability)],
        keeps_declarations: bool,
    ) -> Result<Vec<Diagnostic>> {
        let mut items = group_by_missing_item(self.hierarchy.files(), uses, &self.transaction.budget)?;
        items.retain(|MissingItem { item, dex, reference, .. }| {
            self.input.classify(item, keeps_declarations) != InputUse::Unresolved
                && !self.is_extern(dex, *reference)
        });
        let (errors, mut warnings): (Vec<_>, Vec<_>) = items
            .into_iter()
            .partition(|missing| self.get_missing_severity(&missing.item) == Severity::Error);
        // Many missing classes indicate a partial program, and not as many misspellings.
        let omitted_count = warnings.len().saturating_sub(MAX_REFERENCE_WARNINGS);
        warnings.sort_by_key(|missing| missing.item.member().is_none());
        warnings.truncate(MAX_REFERENCE_WARNINGS);

        let mut findings = Vec::new();
        for MissingItem { item, uses, .. } in errors {
            let error = self.add_suggestion(create_missing_finding(Severity::Error, &item), &item);
            findings.extend(uses.iter().map(|usage| locate(self.get_dex(usage), usage, error.clone())));
        }
        for MissingItem { item, dex, uses, .. } in warnings {
            let mut warning = create_missing_finding(Severity::Warning, &item);
            if omitted_count == 0 || item.member().is_some() {
                warning = self.add_suggestion(warning, &item);
            }
            findings.push(locate(dex, &uses[0], warning));
        }
        if omitted_count > 0 {
            let count = pluralize(omitted_count, "more class or member is", "more classes or members are");
            findings.push(Diagnostic::warning(
                DiagnosticCode::UnresolvedReference,
                format_args!("{count} not defined"),
            ));
        }
        Ok(findings)
    }

    fn get_missing_severity(&self, item: &ItemRef) -> Severity {
        let may_be_elsewhere = matches!(item, ItemRef::Class(_))
            && !self.transaction.placement.is_whole_app
            && !is_in_platform_package(item.class());
        if self.denies_missing() && !may_be_elsewhere { Severity::Error } else { Severity::Warning }
    }

    /// Without an input, there is no evidence of what the device has.
    fn denies_missing(&self) -> bool {
        self.options.missing_references == MissingReferences::Deny && !self.transaction.placement.is_empty()
    }

    /// Returns a warning for the first use of each API that is newer than `min_sdk`, unless a check guards it.
    fn report_too_new(
        &mut self,
        uses: &[(ReferenceUse, Availability)],
        changed_classes: &[ClassDefLocation],
        min_sdk: u32,
    ) -> Result<Vec<Diagnostic>> {
        let (mut guards, mut warned_items) =
            (GuardFinder::new(self.hierarchy, changed_classes), HashSet::default());
        let mut findings = Vec::new();
        for (usage, availability) in uses {
            let (dex, &Availability::Since(level)) = (self.get_dex(usage), availability) else { continue };
            let (item, class) = (
                dex.item_ref(usage.reference)?,
                dex.descriptor(dex.class_defs()[usage.class.class_def_index].ty())?,
            );
            // The members of a class that is too new need no warning of their own.
            if warned_items.contains(&item)
                || warned_items.contains(&ItemRef::Class(item.class().to_buf()))
                || self.input.is_used_by(&item, class)?
                || guards.is_guarded(usage, level.into())?
            {
                continue;
            }
            if findings.len() == MAX_REFERENCE_WARNINGS {
                findings.push(Diagnostic::warning(
                    DiagnosticCode::UnresolvedReference,
                    format_args!("more references need an API level above {min_sdk}"),
                ));
                break;
            }
            let message =
                format_args!("{item} needs API level {level}, but the app supports level {min_sdk}");
            let warning = Diagnostic::warning(Rule::ApiLevel, message)
                .with_help(format_args!("run it only if `Build.VERSION.SDK_INT >= {level}`"));
            findings.push(locate(dex, usage, warning));
            warned_items.insert(item);
        }
        Ok(findings)
    }

    /// Turns each of the verifier's `warnings` about an instruction of new code into an error, if it predicts a
    /// `LinkageError` that neither the input has nor the patch accepts.
    pub fn deny_link_failures(&mut self, warnings: Vec<&mut Diagnostic>) {
        let failures = find_link_failures(self.hierarchy, warnings.iter().map(|warning| &**warning));
        for (warning, failure) in warnings.into_iter().zip(failures) {
            let Some(failure) = failure else { continue };
            if matches!(failure.rule, Rule::MissingClass | Rule::MissingMember) {
                *warning = self.add_suggestion(warning.clone(), &failure.item);
            }
            if self.denies_missing()
                && !self.is_extern(&self.hierarchy.files()[failure.dex_index], failure.reference)
                && !self.input.has_link_failure(&failure)
            {
                warning.severity = Severity::Error;
            }
        }
    }

    /// Returns true if an `.extern` of the patch names `reference`, in its own class or in a supertype.
    fn is_extern(&self, dex: &DexFile<'_>, reference: Reference) -> bool {
        let (hierarchy, externs) = (self.hierarchy, &self.transaction.patch_metadata.externs);
        let Some(owner) =
            read_owner(dex, reference).and_then(|ty| dex.descriptor(ty).ok()).filter(|_| !externs.is_empty())
        else {
            return false;
        };
        let (_, element) = descriptor::split_array(owner);
        if reference.pool == Pool::Type {
            return externs
                .iter()
                .any(|selector| selector.matches_owner(element) || selector.matches_owner(owner));
        }
        let supertypes = hierarchy
            .supertypes(hierarchy.find_class(element))
            .bounded()
            .map(|class| hierarchy.descriptor(class));
        let is_declared_in = |class: Mutf8<'_>| {
            externs.iter().any(|selector| selector.matches_member_of(class, dex, reference))
        };
        [owner, element].into_iter().chain(supertypes).any(is_declared_in)
    }

    /// Adds the names that are nearest to `item` to `finding`, for the first few items.
    fn add_suggestion(&mut self, finding: Diagnostic, item: &ItemRef) -> Diagnostic {
        if self.suggestions.len() < MAX_SUGGESTION_SEARCHES && !self.suggestions.contains_key(item) {
            self.suggestions.insert(item.clone(), suggest_replacement(self.hierarchy, item));
        }
        self.suggestions.get(item).into_iter().flatten().fold(finding, Diagnostic::with_help)
    }

    fn get_dex(&self, usage: &ReferenceUse) -> &'c DexFile<'c> {
        &self.hierarchy.files()[usage.class.dex_index]
    }
}

fn create_missing_finding(severity: Severity, item: &ItemRef) -> Diagnostic {
    let (rule, exception) = match item {
        ItemRef::Class(_) => (Rule::MissingClass, "NoClassDefFoundError"),
        ItemRef::Field(_) => (Rule::MissingMember, "NoSuchFieldError"),
        ItemRef::Method(_) => (Rule::MissingMember, "NoSuchMethodError"),
    };
    let message = format_args!("{item} is neither in the app nor in Android's API; expect {exception}");
    Diagnostic::new(severity, rule, message)
}

/// Attributes `finding` to the instruction or the class of `usage`.
fn locate(dex: &DexFile<'_>, usage: &ReferenceUse, finding: Diagnostic) -> Diagnostic {
    match usage.site {
        Some(site) => finding.in_item(dex.item(site.method)).at_address(site.address),
        None => finding.in_item(dex.item(dex.class_defs()[usage.class.class_def_index].ty())),
    }
}

/// Returns the items that a patch must declare with `.extern` to add the code of `classes`, which are in `new`, to
/// `old`. They are sorted.
pub fn list_required_externs(
    old: &Program<'_>,
    new: &Program<'_>,
    classes: &[ClassDefLocation],
) -> Result<Vec<ItemRef>> {
    let (hierarchy, mut input) = (Hierarchy::new(new.files(), new.classpath()), InputReferences::new(old));
    let uses = find_unavailable_references(&hierarchy, classes, NEWEST_API_LEVEL)?;
    let missing = group_by_missing_item(new.files(), &uses, &Budget::new(BudgetKind::Reading, new.files()))?;
    let mut items = Vec::from_iter(missing.into_iter().map(|missing| missing.item));
    items.retain(|item| input.classify(item, false) != InputUse::Unresolved);
    let findings = verify_classes(&create_verifiers(&hierarchy), classes.to_vec(), VerifyLevel::References);
    let failures = find_link_failures(&hierarchy, &findings).into_iter().flatten();
    items.extend(failures.filter(|failure| !input.has_link_failure(failure)).map(|failure| failure.item));
    for location in classes {
        let dex = &new.files()[location.dex_index];
        let class = dex.descriptor(dex.class_defs()[location.class_def_index].ty())?;
        items.extend(is_shadowed_on_some_release(class).then(|| ItemRef::Class(class.to_buf())));
    }
    items.sort_unstable();
    items.dedup();
    Ok(items)
}
