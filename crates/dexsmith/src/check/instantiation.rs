//! Checks that Android can instantiate the classes that an app's manifest and resources name.

use dexsmith_analysis::Hierarchy;
use dexsmith_analysis::hierarchy::{ClassId, ClassSource, Signature, SignatureBuf, is_platform_name};
use dexsmith_apk::{CodeReference, LoadTime, MANIFEST, Role};
use dexsmith_base::{Diagnostic, ItemRef, Mutf8, Mutf8Buf, Rule, Severity};
use dexsmith_dex::{AccessFlags, descriptor};
use foldhash::{HashMap, HashSet};

use super::loaders::Isolation;
use super::requirements::Requirements;
use crate::App;

/// AndroidX's component factory, which instantiates components as the platform's does.
const DEFAULT_FACTORIES: [&str; 3] = [
    "android.app.AppComponentFactory",
    "androidx.core.app.CoreComponentFactory",
    "android.support.v4.app.CoreComponentFactory",
];

/// A reason why a class cannot be used in its role.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Problem<'h> {
    Undefined,
    /// The class is only in the isolated split with this index.
    InOtherSplit(usize),
    UndefinedSupertype(Mutf8<'h>),
    WrongSuperclass,
    Abstract,
    NotPublic,
    NoPublicConstructor,
}

/// Checks references against one version of an app's code.
pub(super) struct ClassChecker<'h> {
    app: &'h App,
    hierarchy: &'h Hierarchy<'h>,
    isolation: Option<&'h Isolation<'h, 'h>>,
    apk_indices_by_split: HashMap<&'h str, usize>,
    /// True if code outside the input is on the class path: that of a missing split, or of a tested app.
    is_partial: bool,
    /// True if the app instantiates its components itself, possibly with other constructors.
    has_custom_factory: bool,
}

impl<'h> ClassChecker<'h> {
    pub fn new(app: &'h App, hierarchy: &'h Hierarchy<'h>, isolation: Option<&'h Isolation<'h, 'h>>) -> Self {
        let manifests = || app.apks.iter().filter_map(|apk| apk.manifest.as_ref());
        let splits =
            manifests().zip(0..).filter_map(|(manifest, index)| Some((manifest.split.as_deref()?, index)));
        let is_partial = app.manifest().is_none_or(|base| {
            let requires_splits = base.is_split_required || !base.required_split_types.is_empty();
            base.split.is_some() || base.has_instrumentation || requires_splits && app.apks.len() == 1
        });
        let factory = app.manifest().and_then(|base| base.component_factory.as_deref());
        let has_custom_factory = factory.is_some_and(|factory| !DEFAULT_FACTORIES.contains(&factory));
        Self {
            app,
            hierarchy,
            isolation,
            apk_indices_by_split: splits.collect(),
            is_partial,
            has_custom_factory,
        }
    }

    /// Returns a finding for each class of `references`, which are indexed by APK, that cannot be instantiated. It
    /// is an error only if the app cannot start, because real apps keep components and layouts that they never use.
    pub fn check_references(&self, references: &[Vec<CodeReference>]) -> Vec<Diagnostic> {
        // A shared library, a component factory or an `Application` can supply classes that the APK lacks.
        let may_load_code =
            self.has_custom_factory || self.app.manifest().is_some_and(|base| base.uses_libraries);
        let has_application =
            references.iter().flatten().any(|reference| reference.role == Role::Application);
        collect_findings(references, |apk_index, reference| {
            let problem = self.find_certain_problem(apk_index, reference)?;
            let prevents_start = reference.load_time == LoadTime::Startup
                && matches!(problem, Problem::Undefined | Problem::UndefinedSupertype(_))
                && !may_load_code
                && (reference.role == Role::Application || !has_application);
            let severity = if prevents_start { Severity::Error } else { Severity::Warning };
            Some(self.create_finding(severity, apk_index, reference, reference.role, problem))
        })
    }

    /// Returns an error for each of `references`, which an edit added, whose class cannot be instantiated.
    pub fn check_new_references(&self, references: &[Vec<CodeReference>]) -> Vec<Diagnostic> {
        collect_findings(references, |apk_index, reference| {
            let problem = self.find_certain_problem(apk_index, reference)?;
            Some(self.create_finding(Severity::Error, apk_index, reference, reference.role, problem))
        })
    }

    /// Returns a finding for each of `references` that has a problem which it does not have in the `input`.
    pub fn compare_with_input(
        &self,
        input: &ClassChecker<'_>,
        references: &[Vec<CodeReference>],
    ) -> Vec<Diagnostic> {
        collect_findings(references, |apk_index, reference| {
            let role = input.refine_role(reference);
            let mut problems = self.find_problems(apk_index, reference, role);
            if !problems.is_empty() {
                let old_problems = input.find_problems(apk_index, reference, role);
                // A class that could not be loaded before has lost nothing.
                let was_defined = !old_problems.contains(&Problem::Undefined);
                problems.retain(|problem| was_defined && !old_problems.contains(problem));
            }
            let is_guess = matches!(role, Role::CustomElement | Role::PossibleClass | Role::Text);
            let severity = if is_guess { Severity::Warning } else { Severity::Error };
            let finding = self.create_finding(severity, apk_index, reference, role, *problems.first()?);
            Some(match problems[0] {
                Problem::Undefined => finding.with_help("keep the class and disable its methods, or replace that entry with one that does not name it"),
                _ => finding,
            })
        })
    }

    /// Returns the role of `reference`, with an element of unknown type classified by its class.
    fn refine_role(&self, reference: &CodeReference) -> Role {
        let is_drawable = || {
            let class = self.find_defined_class(to_descriptor(reference).as_mutf8());
            class.is_some_and(|class| {
                self.extends_any(class, Requirements::for_role(Role::Drawable).supertypes)
            })
        };
        if reference.role == Role::CustomElement && is_drawable() { Role::Drawable } else { reference.role }
    }

    /// Returns the first problem of `reference` that nothing outside the input's bytecode can resolve.
    fn find_certain_problem(&self, apk_index: usize, reference: &CodeReference) -> Option<Problem<'h>> {
        if reference.load_time == LoadTime::Optional {
            return None;
        }
        let requirements = Requirements::for_role(reference.role);
        let is_in_missing_split =
            reference.split.as_deref().is_some_and(|split| !self.apk_indices_by_split.contains_key(split));
        let may_have_factory =
            reference.role == Role::Fragment || self.has_custom_factory && &*reference.entry == MANIFEST;
        self.find_problems(apk_index, reference, reference.role).into_iter().find(|problem| match problem {
            Problem::Undefined => {
                !self.is_partial
                    && !is_in_missing_split
                    && !is_platform_name(to_descriptor(reference).as_mutf8())
            }
            Problem::UndefinedSupertype(_) => !self.is_partial,
            Problem::InOtherSplit(_) | Problem::Abstract => true,
            Problem::WrongSuperclass => !requirements.has_library_supertype(),
            Problem::NotPublic | Problem::NoPublicConstructor => !may_have_factory,
        })
    }

    /// Returns the reasons why the class of `reference`, in the APK at `apk_index`, is unusable as `role`.
    fn find_problems(&self, apk_index: usize, reference: &CodeReference, role: Role) -> Vec<Problem<'h>> {
        let (hierarchy, descriptor) = (self.hierarchy, to_descriptor(reference));
        let Some(class) = self.find_defined_class(descriptor.as_mutf8()) else {
            return vec![Problem::Undefined];
        };
        // A platform class may differ between devices.
        let (ClassSource::App, Some(access)) = (hierarchy.source(class), hierarchy.access(class)) else {
            return Vec::new();
        };
        let requirements = Requirements::for_role(role);
        if requirements.constructors.is_empty() {
            return Vec::new();
        }
        let is_undefined = |&supertype: &ClassId| {
            hierarchy.source(supertype) == ClassSource::Unresolved
                && !is_platform_name(hierarchy.descriptor(supertype))
        };
        let undefined_supertype = hierarchy.supertypes([class]).bounded().find(is_undefined);
        let has_known_superclasses = hierarchy.superclass_chain(class).last() == Some(ClassId::OBJECT);
        let has_wrong_superclass = has_known_superclasses
            && !requirements.supertypes.is_empty()
            && !self.extends_any(class, requirements.supertypes);
        let has_constructor =
            requirements.constructors.iter().any(|parameters| self.has_public_constructor(class, parameters));
        let problems = [
            self.find_invisible_definition(apk_index, reference, descriptor.as_mutf8())
                .map(Problem::InOtherSplit),
            undefined_supertype.map(|supertype| Problem::UndefinedSupertype(hierarchy.descriptor(supertype))),
            has_wrong_superclass.then_some(Problem::WrongSuperclass),
            access.intersects(AccessFlags::ABSTRACT | AccessFlags::INTERFACE).then_some(Problem::Abstract),
            (requirements.needs_public_class && !access.contains(AccessFlags::PUBLIC))
                .then_some(Problem::NotPublic),
            (!has_constructor).then_some(Problem::NoPublicConstructor),
        ];
        problems.into_iter().flatten().collect()
    }

    /// Returns the isolated split that defines the component `class`, if the component's class loader cannot see it.
    fn find_invisible_definition(
        &self,
        apk_index: usize,
        reference: &CodeReference,
        class: Mutf8<'_>,
    ) -> Option<usize> {
        // A resource is inflated with the class loader of whichever context uses it.
        let isolation = self.isolation.filter(|_| &*reference.entry == MANIFEST)?;
        let loader_index = match &reference.split {
            Some(split) => *self.apk_indices_by_split.get(split.as_str())?,
            None => apk_index,
        };
        isolation.find_invisible_definition(loader_index, class)
    }

    fn find_defined_class(&self, descriptor: Mutf8<'_>) -> Option<ClassId> {
        self.hierarchy
            .find_class(descriptor)
            .filter(|&class| self.hierarchy.source(class) != ClassSource::Unresolved)
    }

    fn extends_any(&self, class: ClassId, supertypes: &[&str]) -> bool {
        let mut actual = self.hierarchy.supertypes([class]).bounded();
        actual.any(|supertype| {
            supertypes.iter().any(|&expected| self.hierarchy.descriptor(supertype) == expected)
        }) || actual.is_truncated()
    }

    fn has_public_constructor(&self, class: ClassId, parameters: &[&str]) -> bool {
        let parameters = parameters.iter().map(|ty| Mutf8::new(ty.as_bytes()));
        let signature = SignatureBuf::method(Mutf8::new(b"<init>"), parameters, Mutf8::new(b"V"));
        let constructor = self.hierarchy.declared_member(class, Signature::Owned(&signature));
        constructor.is_some_and(|constructor| constructor.access.contains(AccessFlags::PUBLIC))
    }

    fn create_finding(
        &self,
        severity: Severity,
        apk_index: usize,
        reference: &CodeReference,
        role: Role,
        problem: Problem<'_>,
    ) -> Diagnostic {
        let requirements = Requirements::for_role(role);
        let reason = match problem {
            Problem::Undefined => "is not defined".to_owned(),
            Problem::InOtherSplit(index) => {
                format!("is defined only in the isolated split {}", self.app.apks[index].name)
            }
            Problem::UndefinedSupertype(supertype) => format!("has the undefined supertype {supertype}"),
            Problem::WrongSuperclass => format!("is not a subtype of {}", requirements.supertypes[0]),
            Problem::Abstract => "is abstract".to_owned(),
            Problem::NotPublic => "is not public".to_owned(),
            Problem::NoPublicConstructor => {
                format!("has no public constructor <init>({})V", requirements.constructors[0].concat())
            }
        };
        let (rule, source) = match &*reference.entry {
            MANIFEST => (Rule::ManifestClass, "the manifest"),
            _ => (Rule::ResourceClass, "this entry"),
        };
        Diagnostic::new(severity, rule, format!("{source} names {} that {reason}", requirements.description))
            .in_file(format_args!("{}/{}", self.app.apks[apk_index].path, reference.entry))
            .in_item(ItemRef::Class(to_descriptor(reference)))
    }
}

/// Calls `check` for the references to classes, and returns one finding for each class: its first error, or else its
/// first warning. `check` receives the index of the reference's APK.
fn collect_findings(
    references: &[Vec<CodeReference>],
    check: impl Fn(usize, &CodeReference) -> Option<Diagnostic>,
) -> Vec<Diagnostic> {
    let (mut findings, mut finding_indices, mut checked) =
        (Vec::<Diagnostic>::new(), HashMap::default(), HashSet::default());
    for (apk_index, references) in references.iter().enumerate() {
        for reference @ CodeReference { name, role, load_time, split, .. } in references {
            if *role == Role::ClickHandler || !checked.insert((apk_index, name, role, load_time, split)) {
                continue;
            }
            let Some(finding) = check(apk_index, reference) else { continue };
            let index = *finding_indices.entry(name).or_insert(findings.len());
            match findings.get_mut(index) {
                Some(earlier) if earlier.severity < finding.severity => *earlier = finding,
                Some(_) => {}
                None => findings.push(finding),
            }
        }
    }
    findings
}

fn to_descriptor(reference: &CodeReference) -> Mutf8Buf {
    descriptor::from_class_name(Mutf8Buf::from(reference.name.as_str()).as_mutf8())
}
