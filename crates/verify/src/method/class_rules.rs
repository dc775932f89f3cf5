//! The rules that a class must satisfy to link. An error is reported only if the known classes prove it.

use dexsmith_analysis::hierarchy::{ClassId, ClassSource, Hierarchy, Member, Signature};
use dexsmith_base::{Diagnostic, Rule};
use dexsmith_dex::raw::ClassDef;
use dexsmith_dex::{AccessFlags, DexFile, EncodedMember, MemberList, MethodId, Version};

use super::records::check_record_annotation;
use super::resolution_cache::ResolutionCache;
use super::subtyping::{Subtyping, is_system_annotation};
use crate::limits::STEP_FUEL;
use crate::references::display_reference;

const NON_PUBLIC_IMPLEMENTATION_EFFECT: &str =
    "Android 11 rejects the class, and Android 14 throws when the method is called";

/// Checks the declaration and the overrides of `class`, which `def` defines.
#[derive(Clone, Copy)]
pub(super) struct ClassRules<'c> {
    subtyping: Subtyping<'c>,
    hierarchy: &'c Hierarchy<'c>,
    class: ClassId,
    def: &'c ClassDef,
}

/// Whether ART loads a class definition.
#[derive(Clone, Copy)]
pub(super) enum LoadStatus {
    /// ART loads this definition, unless the device has a hidden class of the same name.
    Loaded(ClassId),
    /// An earlier definition in the app takes precedence.
    Shadowed,
    /// The platform's definition takes precedence.
    ShadowedByPlatform,
    /// The platform may take precedence, or the definition is malformed or not in the hierarchy.
    Unknown,
}

impl LoadStatus {
    /// Returns the status of `def`, the definition at `class_def_index` in the file of `cache`.
    pub fn for_class_def(cache: &ResolutionCache<'_>, def: &ClassDef, class_def_index: usize) -> Self {
        let is_this_file = |file: &DexFile<'_>| file.is_same_file(&cache.dex);
        let Some(class) = cache.resolve_type(def.ty()).as_class() else { return Self::Unknown };
        let source = cache.hierarchy.source(class);
        if matches!(source, ClassSource::ShadowedByPlatform | ClassSource::Classpath)
            && let Some(platform_class) = class.to_platform_class()
        {
            // A hidden class may be absent from a device.
            return if platform_class.api_level().is_some() {
                Self::ShadowedByPlatform
            } else {
                Self::Unknown
            };
        }
        let Some(location) = cache.hierarchy.location(class) else { return Self::Unknown };
        let Some((earlier_files, later_files @ [defining_file, ..])) =
            cache.hierarchy.files().split_at_checked(location.dex_index)
        else {
            return Self::Unknown;
        };
        match is_this_file(defining_file) && location.class_def_index == class_def_index {
            true if source == ClassSource::ShadowedByPlatform || cache.hierarchy.has_known_members(class) => {
                Self::Loaded(class)
            }
            false if later_files.iter().any(is_this_file) && !earlier_files.iter().any(is_this_file) => {
                Self::Shadowed
            }
            _ => Self::Unknown,
        }
    }
}

impl<'c> ClassRules<'c> {
    pub fn new(subtyping: Subtyping<'c>, class: ClassId, def: &'c ClassDef) -> Self {
        Self { subtyping, hierarchy: subtyping.cache.hierarchy, class, def }
    }

    /// Checks the flags and the supertypes of the class.
    pub fn check_declaration(self, findings: &mut Vec<Diagnostic>) {
        let Self { hierarchy, class, .. } = self;
        if self.def.access().contains(AccessFlags::ABSTRACT | AccessFlags::FINAL) {
            findings.push(Diagnostic::error(Rule::ClassFlags, "a class can't be both abstract and final"));
        }
        match hierarchy.superclass(class) {
            Some(superclass) => findings.extend(self.check_superclass(superclass)),
            None if class == ClassId::OBJECT => {}
            None => findings.push(Diagnostic::error(Rule::Superclass, "the class has no superclass")),
        }
        findings.extend(
            hierarchy
                .direct_supertypes(class)
                .iter()
                .find_map(|&supertype| self.check_supertype_access(supertype)),
        );
        let is_class = |&&supertype: &&ClassId| {
            self.find_supertype_flags(supertype)
                .is_some_and(|access| !access.contains(AccessFlags::INTERFACE))
        };
        if let Some(&supertype) = hierarchy.interfaces(class).iter().find(is_class) {
            let message =
                format_args!("it implements {}, which is not an interface", hierarchy.descriptor(supertype));
            findings.push(Diagnostic::error(Rule::Interface, message));
        }
        findings.extend(self.check_inherited_implementations());
        let is_cyclic = match self.is_interface() {
            true => self.subtyping.supertypes(class).any(|supertype| supertype == class),
            false => self.iter_superclasses().any(|superclass| superclass == class),
        };
        if is_cyclic {
            findings.push(Diagnostic::error(Rule::InheritanceCycle, "it inherits from itself"));
        }
    }

    fn is_interface(self) -> bool {
        self.def.access().contains(AccessFlags::INTERFACE)
    }

    /// Returns the flags of `supertype`. For the app's stub of a hidden class, they only say whether it is an
    /// interface: code that was compiled against the stub works only if the device's class is of the same kind.
    fn find_supertype_flags(self, supertype: ClassId) -> Option<AccessFlags> {
        let hierarchy = self.hierarchy;
        hierarchy.access(supertype).or_else(|| {
            let location = hierarchy.location(supertype)?;
            let def =
                hierarchy.files().get(location.dex_index)?.class_defs().get(location.class_def_index)?;
            Some(def.access() & AccessFlags::INTERFACE)
        })
    }

    /// Returns the known superclasses of the class, nearest first.
    fn iter_superclasses(self) -> impl Iterator<Item = ClassId> {
        let superclass = self.hierarchy.superclass(self.class);
        superclass.into_iter().flat_map(move |superclass| self.subtyping.superclass_chain(superclass))
    }

    fn check_superclass(self, superclass: ClassId) -> Option<Diagnostic> {
        let access = self.find_supertype_flags(superclass).unwrap_or_default();
        let descriptor = self.hierarchy.descriptor(superclass);
        let reason = if self.is_interface() && superclass != ClassId::OBJECT {
            "but an interface must extend Ljava/lang/Object;"
        } else if access.contains(AccessFlags::INTERFACE) {
            "which is an interface"
        } else if access.contains(AccessFlags::FINAL) {
            "which is final"
        } else if descriptor == "Ljava/lang/ref/Reference;" {
            "which only the platform's classes may extend directly"
        } else if descriptor == "Ljava/lang/Record;" && self.def.access().contains(AccessFlags::FINAL) {
            return check_record_annotation(&self.subtyping.cache.dex, self.def, self.subtyping.fuel);
        } else {
            return None;
        };
        Some(Diagnostic::error(Rule::Superclass, format_args!("it extends {descriptor}, {reason}")))
    }

    /// Returns a finding if `supertype` was removed, or is not accessible to the class.
    fn check_supertype_access(self, supertype: ClassId) -> Option<Diagnostic> {
        let Self { hierarchy, class, subtyping, .. } = self;
        let descriptor = hierarchy.descriptor(supertype);
        subtyping.fuel.consume(STEP_FUEL + descriptor.as_bytes().len() / 16);
        match hierarchy.access(supertype) {
            None if hierarchy.source(supertype) == ClassSource::Unresolved
                && subtyping.cache.was_in_app(descriptor) =>
            {
                let message =
                    format_args!("its supertype {descriptor} is no longer in the app, so it can't be loaded");
                Some(Diagnostic::warning(Rule::MissingClass, message))
            }
            None if is_system_annotation(descriptor) => {
                let message = format_args!("its supertype {descriptor} is a package-private annotation");
                Some(Diagnostic::error(Rule::ClassAccess, message))
            }
            Some(access)
                if !access.contains(AccessFlags::PUBLIC) && !hierarchy.is_same_package(supertype, class) =>
            {
                let message = format_args!("its supertype {descriptor} is package-private");
                Some(Diagnostic::error(Rule::ClassAccess, message))
            }
            _ => None,
        }
    }

    /// Returns a finding if the class implements an interface method with an inherited method that is not public.
    fn check_inherited_implementations(self) -> Option<Diagnostic> {
        let Self { hierarchy, class, subtyping, .. } = self;
        let is_defined = |class: &ClassId| has_exact_definition(hierarchy, *class);
        hierarchy.superclass(class).filter(is_defined).filter(|_| !self.is_interface())?;
        let interfaces =
            hierarchy.superinterfaces([class]).bounded().inspect(|_| subtyping.fuel.consume(4 * STEP_FUEL));
        let mut interface_methods = interfaces
            .filter(|&interface| hierarchy.is_interface(interface))
            .flat_map(|interface| hierarchy.declared_methods(interface))
            .filter(|(_, method)| is_virtual(method));
        interface_methods.find_map(|(signature, interface_method)| {
            let mut superclasses = subtyping
                .superclass_chain(class)
                .take_while(is_defined)
                .inspect(|_| subtyping.fuel.consume(STEP_FUEL));
            let method = superclasses
                .find_map(|superclass| hierarchy.declared_member(superclass, signature).filter(is_virtual))?;
            if method.class == class || method.access.intersects(AccessFlags::PUBLIC | AccessFlags::ABSTRACT)
            {
                return None;
            }
            let name = match signature {
                Signature::Method(dex, id) => display_reference(dex, id.name).to_string(),
                _ => signature.name().ok()?.to_string(),
            };
            let [superclass, interface] =
                [method.class, interface_method.class].map(|class| hierarchy.descriptor(class));
            let message = format_args!(
                "it inherits {name} from {superclass} to implement {interface}, so that method must be public; \
                 {NON_PUBLIC_IMPLEMENTATION_EFFECT}"
            );
            Some(Diagnostic::warning(Rule::Interface, message))
        })
    }

    /// Checks the virtual method `id`, which has the flags `access`, against the methods that it overrides or
    /// implements.
    pub fn check_override(self, id: MethodId, access: AccessFlags) -> Option<Diagnostic> {
        let Self { hierarchy, class, subtyping, .. } = self;
        let signature = Signature::Method(&subtyping.cache.dex, id);
        let is_visible_final_method = |method: Member| {
            method.access.contains(AccessFlags::FINAL)
                && is_virtual(&method)
                && (method.access.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
                    || hierarchy.is_same_package(class, method.class))
        };
        let declares_final_method = |&superclass: &ClassId| {
            hierarchy.access(superclass).is_some()
                && hierarchy.has_final_method(superclass)
                && hierarchy.declared_member(superclass, signature).is_some_and(is_visible_final_method)
        };
        // Every class extends `Object`, even if its superclass chain is incomplete.
        let may_override_object =
            class != ClassId::OBJECT && subtyping.cache.may_name_final_object_method(id.name);
        let superclasses = self.iter_superclasses().inspect(|_| subtyping.fuel.consume(STEP_FUEL));
        let mut superclasses = superclasses
            .filter(|&superclass| superclass != ClassId::OBJECT)
            .chain(may_override_object.then_some(ClassId::OBJECT));
        // An interface has no vtable, so it overrides no method of `Object`.
        if !self.is_interface()
            && let Some(superclass) = superclasses.find(declares_final_method)
        {
            let message = format_args!("it overrides a final method of {}", hierarchy.descriptor(superclass));
            return Some(Diagnostic::error(Rule::FinalOverride, message));
        }
        if access.intersects(AccessFlags::PUBLIC | AccessFlags::ABSTRACT) {
            return None;
        }
        let method = subtyping
            .supertypes(class)
            .filter(|&supertype| hierarchy.is_interface(supertype))
            .find_map(|interface| hierarchy.declared_member(interface, signature).filter(is_virtual))?;
        let interface = hierarchy.descriptor(method.class);
        Some(match self.is_interface() {
            true if method.access.contains(AccessFlags::ABSTRACT) => return None,
            true => Diagnostic::error(
                Rule::Interface,
                format_args!("it overrides a default method of {interface}, so it must be public"),
            ),
            false => Diagnostic::warning(
                Rule::Interface,
                format_args!(
                    "it implements a method of {interface}, so it must be public; {NON_PUBLIC_IMPLEMENTATION_EFFECT}"
                ),
            ),
        })
    }
}

/// Returns true if the app or the classpath has the definition of `class` that a device loads.
fn has_exact_definition(hierarchy: &Hierarchy<'_>, class: ClassId) -> bool {
    matches!(hierarchy.source(class), ClassSource::App | ClassSource::Classpath)
        && hierarchy.has_known_members(class)
}

fn is_virtual(method: &Member) -> bool {
    !method.access.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE)
}

/// Checks the name and the flags of a method of an interface.
pub(super) fn check_interface_method(
    dex: &DexFile<'_>,
    id: MethodId,
    method: EncodedMember,
) -> Option<Diagnostic> {
    let access = method.access;
    if method.list == MemberList::VirtualMethods
        && access & (AccessFlags::NATIVE | AccessFlags::ABSTRACT) == AccessFlags::NATIVE
    {
        return Some(Diagnostic::error(
            Rule::InterfaceMethod,
            "an interface's instance method can't be native",
        ));
    }
    method.code?;
    let allowed_visibility = match dex.version() >= Version::V037 {
        true => AccessFlags::PUBLIC | AccessFlags::PRIVATE,
        false => AccessFlags::PUBLIC,
    };
    // Only debug builds of ART reject these.
    let message = match dex.string(id.name).ok()?.as_bytes() {
        b"<clinit>" => return None,
        b"<init>" => "an interface can't have a constructor",
        _ if access.contains(AccessFlags::FINAL) => "an interface's method can't be final",
        _ if !access.intersects(allowed_visibility) => {
            "an interface's method must be public or, from DEX 037 on, private"
        }
        _ => return None,
    };
    Some(Diagnostic::warning(Rule::InterfaceMethod, message))
}
