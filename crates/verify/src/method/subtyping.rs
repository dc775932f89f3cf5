//! Subtype tests and joins of reference types. If a class is unknown, each returns the result that causes no error.

use dexsmith_analysis::hierarchy::{ClassId, ClassSource, is_platform_name};
use dexsmith_dex::{AccessFlags, Mutf8};

use super::fuel::FuelCounter;
use super::resolution_cache::ResolutionCache;
use super::ty::{Element, Ty};
use crate::limits::STEP_FUEL;

const OBJECT: Element = Element::Class(ClassId::OBJECT);

/// Returns true for the annotations in which a DEX file stores metadata. They are not in the public API, but every
/// release defines them as package-private interfaces.
pub(super) fn is_system_annotation(descriptor: Mutf8<'_>) -> bool {
    matches!(
        descriptor.as_bytes().strip_prefix(b"Ldalvik/annotation/"),
        Some(
            b"AnnotationDefault;"
                | b"EnclosingClass;"
                | b"EnclosingMethod;"
                | b"InnerClass;"
                | b"MemberClasses;"
                | b"MethodParameters;"
                | b"Signature;"
                | b"SourceDebugExtension;"
                | b"Throws;"
        )
    )
}

/// Applies ART's assignability rules to the hierarchy of `cache`, and charges each traversal to `fuel`.
#[derive(Clone, Copy)]
pub(super) struct Subtyping<'s> {
    pub cache: &'s ResolutionCache<'s>,
    pub fuel: &'s FuelCounter,
}

impl Subtyping<'_> {
    /// Returns true if ART may accept a value of type `value` where `target` is declared.
    #[inline]
    pub fn may_assign(self, target: Ty, value: Ty) -> bool {
        target == value
            || target == Ty::OBJECT
            || !(self.is_known_incompatible(target, value) && self.is_loadable(target.element()))
    }

    /// Returns true if ART may accept a value of type `receiver` in a call of a method that `class` declares. Unlike
    /// the check of an argument, this one fails if `class` does not load.
    #[inline]
    pub fn may_receive(self, class: Ty, receiver: Ty) -> bool {
        class == receiver || class == Ty::OBJECT || !self.is_known_incompatible(class, receiver)
    }

    /// Returns true if `receiver` cannot be an instance of `class`, a class that has no known definition or has a
    /// supertype without one.
    pub fn is_unrelated_to_unresolved(self, class: Ty, receiver: ClassId) -> bool {
        let hierarchy = self.cache.hierarchy;
        let Some(descriptor) = self.cache.element_descriptor(class.element()) else { return false };
        let has_complete_chain = || self.superclass_chain(receiver).last() == Some(ClassId::OBJECT);
        // A platform class may have hidden superclasses, and `Object` may be the join of two such classes.
        let has_only_app_superclasses = || {
            let is_app_class = |class| hierarchy.source(class) == ClassSource::App;
            receiver != ClassId::OBJECT
                && self
                    .superclass_chain(receiver)
                    .all(|class| class == ClassId::OBJECT || is_app_class(class))
        };
        class.dimensions() == 0
            && class
                .as_class()
                .is_none_or(|class| !hierarchy.is_interface(class) && !hierarchy.is_subclass(receiver, class))
            && has_complete_chain()
            && (!is_platform_name(descriptor) || has_only_app_superclasses())
            && self.is_loadable(Element::Class(receiver))
    }

    /// Returns true if `object` cannot be an instance of `class`, even if the device defines its class.
    pub fn is_other_than_final_class(self, class: Ty, object: Ty) -> bool {
        self.is_final_class(class)
            && object != class
            && object.element() != Element::Unknown
            && self.is_loadable(class.element())
    }

    /// Returns true if `class` loads, but the edit removed the class of `object` or one of its supertypes.
    pub fn has_lost_superclass(self, class: Ty, object: Ty) -> bool {
        let (cache, hierarchy) = (self.cache, self.cache.hierarchy);
        let is_removed = |element| {
            let is_defined = matches!(element, Element::Class(class) if hierarchy.source(class) != ClassSource::Unresolved);
            !is_defined
                && cache.element_descriptor(element).is_some_and(|descriptor| cache.was_in_app(descriptor))
        };
        let mut supertypes = object.as_class().into_iter().flat_map(|class| self.supertypes(class));
        cache.has_old_hierarchy()
            && (is_removed(object.element())
                || supertypes.any(|supertype| is_removed(Element::Class(supertype))))
            && self.is_loadable(class.element())
    }

    fn is_final_class(self, ty: Ty) -> bool {
        let access = ty.as_class().and_then(|class| self.cache.hierarchy.access(class)).unwrap_or_default();
        access & (AccessFlags::FINAL | AccessFlags::INTERFACE) == AccessFlags::FINAL
    }

    /// Returns true if `value` is a type that loads, and is known not to be a subtype of `target`.
    fn is_known_incompatible(self, target: Ty, value: Ty) -> bool {
        let is_incompatible = match (target.element(), value.element()) {
            _ if value.dimensions() < target.dimensions() => true,
            (Element::Primitive(_), _) => true,
            (Element::Class(class), _) if self.cache.hierarchy.is_interface(class) => {
                // ART accepts any object for an interface, but checks the elements for an array of one.
                target.dimensions() > 0 && self.elements_cannot_implement(value, target, class)
            }
            (Element::Class(class), _) if value.dimensions() > target.dimensions() => {
                class != ClassId::OBJECT && self.cache.hierarchy.access(class).is_some()
            }
            (Element::Class(_), Element::Primitive(_)) => true,
            (Element::Class(target), Element::Class(value)) => self.is_known_not_to_extend(value, target),
            _ => false,
        };
        is_incompatible && self.is_loadable(value.element())
    }

    /// Returns true if the elements of `value` are known not to implement `interface`, the element of `target`.
    fn elements_cannot_implement(self, value: Ty, target: Ty, interface: ClassId) -> bool {
        let hierarchy = self.cache.hierarchy;
        let is_app_interface = hierarchy.source(interface) == ClassSource::App;
        match value.element() {
            Element::Class(class) if value.dimensions() == target.dimensions() => {
                // Only a supertype whose own interfaces are unknown can add one of the platform's.
                let has_known_header = |class| hierarchy.access(class).is_some();
                !self.implements(class, interface)
                    && (is_app_interface
                        || (has_known_header(class) && self.supertypes(class).all(has_known_header)))
            }
            // An array implements `Cloneable` and `Serializable`.
            _ => is_app_interface || value.dimensions() == target.dimensions(),
        }
    }

    /// Returns true if `interface` is an interface, and `class` is known not to implement it.
    pub fn is_known_not_to_implement(self, class: Ty, interface: Ty) -> bool {
        interface != class
            && class.as_class().and(interface.as_class()).is_some_and(|interface_id| {
                self.cache.hierarchy.is_interface(interface_id)
                    && self.elements_cannot_implement(class, interface, interface_id)
                    && self.is_loadable(class.element())
            })
    }

    fn implements(self, class: ClassId, interface: ClassId) -> bool {
        self.cache.hierarchy.is_interface(interface)
            && self.supertypes(class).any(|supertype| supertype == interface)
    }

    fn is_known_not_to_extend(self, class: ClassId, superclass: ClassId) -> bool {
        let hierarchy = self.cache.hierarchy;
        let Some(access) = hierarchy.access(superclass).filter(|_| superclass != ClassId::OBJECT) else {
            return false;
        };
        let mut chain_end = class;
        if self.superclass_chain(class).inspect(|&class| chain_end = class).any(|class| class == superclass) {
            return false;
        }
        // An incomplete chain continues in the platform, and no platform class extends a class of the app.
        let is_app_class = hierarchy.source(superclass) == ClassSource::App;
        chain_end == ClassId::OBJECT
            || access.contains(AccessFlags::FINAL)
            || match hierarchy.source(chain_end) {
                ClassSource::Unresolved | ClassSource::Platform => is_app_class,
                ClassSource::ShadowedByPlatform => {
                    is_app_class
                        && chain_end.to_platform_class().is_none()
                        && self.supertypes(chain_end).all(|supertype| supertype != superclass)
                }
                ClassSource::App | ClassSource::Classpath => false,
            }
    }

    fn is_loadable(self, element: Element) -> bool {
        match element {
            Element::Primitive(_) => true,
            Element::Class(class) => {
                self.fuel.consume(64 * STEP_FUEL);
                self.cache.hierarchy.is_loadable(class)
            }
            Element::Unknown | Element::External(_) => false,
        }
    }

    /// Returns the most specific common supertype of two reference types.
    pub fn join(self, left: Ty, right: Ty) -> Ty {
        self.fuel.consume(STEP_FUEL);
        let dimensions = left.dimensions().min(right.dimensions());
        // After removing the common dimensions, a type that is still an array joins with any other as `Object`.
        let remaining_element = |ty: Ty| if ty.dimensions() > dimensions { OBJECT } else { ty.element() };
        let element = match (remaining_element(left), remaining_element(right)) {
            (Element::Primitive(_), _) | (_, Element::Primitive(_)) => {
                return Ty::reference(dimensions.saturating_sub(1), OBJECT);
            }
            (OBJECT, _) | (_, OBJECT) => OBJECT,
            (Element::Class(left), Element::Class(right)) => match self.find_common_supertype(left, right) {
                // ART may select a common superinterface instead, which matters only for the elements of an array.
                OBJECT
                    if dimensions > 0
                        && [left, right].iter().any(|&class| self.cache.hierarchy.is_interface(class)) =>
                {
                    Element::Unknown
                }
                element => element,
            },
            (left, right) if self.has_same_descriptor(left, right) => left,
            _ => Element::Unknown,
        };
        Ty::reference(dimensions, element)
    }

    fn find_common_supertype(self, left: ClassId, right: ClassId) -> Element {
        if self.implements(right, left) {
            return Element::Class(left);
        } else if self.implements(left, right) {
            return Element::Class(right);
        }
        let is_common = |&superclass: &ClassId| self.superclass_chain(right).any(|other| other == superclass);
        self.superclass_chain(left).find(is_common).map_or(Element::Unknown, Element::Class)
    }

    /// Returns the type of a register of type `current` after a successful `instance-of` test for `tested`.
    pub fn narrow_type(self, current: Ty, tested: Ty) -> Ty {
        let hierarchy = self.cache.hierarchy;
        let is_interface =
            |ty: Ty| matches!(ty.element(), Element::Class(class) if hierarchy.is_interface(class));
        let is_subclass = |ty: Ty, supertype: Ty| match (ty.element(), supertype.element()) {
            (_, OBJECT) => true,
            (Element::Class(class), Element::Class(superclass)) => {
                self.superclass_chain(class).any(|class| class == superclass)
            }
            _ => false,
        };
        let is_unresolved = |ty: Ty| match ty.element() {
            Element::Class(class) => hierarchy.access(class).is_none(),
            Element::Primitive(_) => false,
            Element::Unknown | Element::External(_) => true,
        };
        // A platform type can be a supertype of an app's class, but never a subtype.
        let tests_app_class_for_platform_type = || {
            let is_platform_type = |descriptor| {
                is_platform_name(descriptor)
                    && hierarchy.find_class(descriptor).and_then(|class| hierarchy.location(class)).is_none()
            };
            current.as_class().is_some_and(|class| {
                hierarchy.source(class) == ClassSource::App && !hierarchy.is_interface(class)
            }) && self.cache.element_descriptor(tested.element()).is_some_and(is_platform_type)
        };
        if !current.is_reference()
            || self.is_final_class(current)
            || tests_app_class_for_platform_type()
            || tested.dimensions() < current.dimensions()
            || (tested.dimensions() == 0 && is_interface(tested))
            || (tested.dimensions() == current.dimensions() && is_subclass(current, tested))
            || !self.may_assign(current, tested)
            // ART narrows only to a subtype, so the code still needs a `check-cast` after such a test.
            || self.is_known_not_to_implement(tested, current)
        {
            current
        } else if tested.dimensions() > current.dimensions()
            || is_interface(current)
            || is_subclass(tested, current)
            || is_unresolved(tested)
        {
            tested
        } else if is_unresolved(current) {
            current
        } else {
            // The result depends on classes that only the device has, so allow the uses of both types.
            Ty::reference(current.dimensions(), Element::Unknown)
        }
    }

    fn has_same_descriptor(self, left: Element, right: Element) -> bool {
        let descriptor = self.cache.element_descriptor(left);
        self.fuel.consume(descriptor.map_or(0, |descriptor| descriptor.as_bytes().len() / 16));
        descriptor == self.cache.element_descriptor(right)
    }

    /// Returns `class` and its known superclasses, consuming fuel for each.
    #[inline]
    pub fn superclass_chain(self, class: ClassId) -> impl Iterator<Item = ClassId> {
        self.cache.hierarchy.superclass_chain(class).inspect(move |_| self.fuel.consume(4))
    }

    /// Returns the supertypes of `class` within the traversal bound, consuming fuel for each.
    pub fn supertypes(self, class: ClassId) -> impl Iterator<Item = ClassId> {
        self.cache.hierarchy.supertypes([class]).bounded().inspect(move |_| self.fuel.consume(4 * STEP_FUEL))
    }
}
