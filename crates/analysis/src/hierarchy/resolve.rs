//! Resolves a reference to the member that it denotes, in the order that ART searches.
//!
//! The rules are those of `Class::FindClassMethod`, `Class::FindInterfaceMethod` and `Class::FindField` in
//! ART. Where several interfaces declare a method, the result is a maximally specific one, as in section
//! 5.4.3.3 of the JVM specification.

use std::iter;

use dexsmith_base::{Budget, LocalBudget};
use dexsmith_dex::{AccessFlags, DexFile, FieldId, MethodId, Reference, Result};
use foldhash::HashSet;

use super::{ClassId, ClassSource, Hierarchy, Member, MemberCoverage, MemberKind, Signature};
use crate::limits::{HIERARCHY_EDGE_COST, MAX_SUPERCLASS_DEPTH, MAX_TRAVERSAL_EDGES};

/// The result of resolving a field or method reference.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resolution<M = Member> {
    /// The reference denotes this member, which may be inaccessible or of the wrong kind for the instruction. If
    /// the member is the platform's, a device may select a hidden override of it.
    Found(M),
    /// The members of every supertype are known, and none matches.
    Missing,
    /// The result depends on a class whose members are unknown.
    Unknown {
        /// The first such superclass, or else the first such interface. `None` if the referenced class is
        /// not in the hierarchy, the superclass chain is malformed, or the search reached a limit.
        class: Option<ClassId>,
        /// The result if those classes declare no members other than the known ones.
        candidate: Option<M>,
    },
}

impl<M> Resolution<M> {
    const UNKNOWN: Self = Self::Unknown { class: None, candidate: None };

    /// Returns the member, if the result is [`Found`](Self::Found).
    pub fn found(self) -> Option<M> {
        match self {
            Self::Found(member) => Some(member),
            Self::Missing | Self::Unknown { .. } => None,
        }
    }

    /// Returns the member that was found, or else the best match among the known members.
    pub fn candidate(self) -> Option<M> {
        match self {
            Self::Found(member) => Some(member),
            Self::Missing => None,
            Self::Unknown { candidate, .. } => candidate,
        }
    }
}

/// The declarations of one signature, as a resolution sees them. A custom implementation resolves a
/// reference in a hypothetical program, such as the result of a rename.
pub trait MemberLookup {
    /// Identifies a declaration.
    type Member: Copy;

    /// Finds the declaration in `class` itself, with its flags. `class` may be unresolved.
    fn find_declared(&self, class: ClassId) -> Option<(Self::Member, AccessFlags)>;

    /// Returns true if both classes are in the same package.
    fn is_same_package(&self, first: ClassId, second: ClassId) -> bool;
}

/// Looks up `signature` in the hierarchy's own member tables.
struct SignatureLookup<'l> {
    hierarchy: &'l Hierarchy<'l>,
    signature: Signature<'l>,
}

impl MemberLookup for SignatureLookup<'_> {
    type Member = Member;

    #[inline]
    fn find_declared(&self, class: ClassId) -> Option<(Member, AccessFlags)> {
        self.hierarchy.declared_member(class, self.signature).map(|member| (member, member.access))
    }

    fn is_same_package(&self, first: ClassId, second: ClassId) -> bool {
        self.hierarchy.is_same_package(first, second)
    }
}

impl Hierarchy<'_> {
    /// Resolves the name and prototype of `method`, an entry of `dex`, starting at `class`. `dex` need not be
    /// one of the hierarchy's files.
    ///
    /// The result is unknown beyond 256 superclasses or 512 interface edges. A [`Resolver`] has no such limit.
    pub fn resolve_method(&self, class: ClassId, dex: &DexFile<'_>, method: MethodId) -> Resolution {
        let lookup = SignatureLookup { hierarchy: self, signature: Signature::Method(dex, method) };
        MemberSearch::bounded(self, &lookup).resolve_method(class)
    }

    /// Resolves the name and type of `field`, with the same limits as [`resolve_method`](Self::resolve_method).
    pub fn resolve_field(&self, class: ClassId, dex: &DexFile<'_>, field: FieldId) -> Resolution {
        let lookup = SignatureLookup { hierarchy: self, signature: Signature::Field(dex, field) };
        MemberSearch::bounded(self, &lookup).resolve_field(class)
    }

    /// Resolves `signature`, with the same limits as [`resolve_method`](Self::resolve_method).
    pub fn resolve_signature(&self, class: ClassId, signature: Signature<'_>) -> Resolution {
        let lookup = SignatureLookup { hierarchy: self, signature };
        match signature.kind() {
            MemberKind::Field => MemberSearch::bounded(self, &lookup).resolve_field(class),
            MemberKind::Method => MemberSearch::bounded(self, &lookup).resolve_method(class),
        }
    }

    /// Resolves `member`, an entry of the field or method pool of `dex`, starting at the class that it names.
    pub fn resolve_reference(&self, dex: &DexFile<'_>, member: impl Into<Reference>) -> Resolution {
        let resolution = match Signature::from_reference(dex, member) {
            Ok(Signature::Field(_, field)) => {
                self.find_type(dex, field.class).map(|class| self.resolve_field(class, dex, field))
            }
            Ok(Signature::Method(_, method)) => {
                self.find_type(dex, method.class).map(|class| self.resolve_method(class, dex, method))
            }
            _ => None,
        };
        resolution.unwrap_or(Resolution::UNKNOWN)
    }

    /// Returns true if the hierarchy has at least the public API of `class` and of all its supertypes. A reference
    /// to `class` that has no [`candidate`](Resolution::candidate) then denotes a hidden member, or none.
    pub fn has_known_api(&self, class: ClassId) -> bool {
        let is_known = |class| self.member_coverage(class) != MemberCoverage::Unknown;
        let mut supertypes = self.supertypes([class]).bounded();
        is_known(class) && supertypes.all(is_known) && !supertypes.is_truncated()
    }

    /// Returns a resolver for one thread, which charges its work to `budget`.
    pub fn create_resolver<'r>(&'r self, budget: &'r Budget) -> Resolver<'r> {
        Resolver { hierarchy: self, budget: budget.local() }
    }
}

/// Resolves references at any depth of inheritance, and fails once its budget is exhausted.
#[derive(Debug)]
pub struct Resolver<'r> {
    hierarchy: &'r Hierarchy<'r>,
    budget: LocalBudget<'r>,
}

impl Resolver<'_> {
    /// Resolves a reference to `signature` in `class`.
    pub fn resolve(&mut self, class: ClassId, signature: Signature<'_>) -> Result<Resolution> {
        Ok(self.search_signature(class, signature)?.0)
    }

    /// Resolves a reference in `class` to the member of `kind` that `lookup` describes.
    pub fn resolve_with<L: MemberLookup>(
        &mut self,
        class: ClassId,
        kind: MemberKind,
        lookup: &L,
    ) -> Result<Resolution<L::Member>> {
        Ok(self.search(class, kind, lookup, HIERARCHY_EDGE_COST)?.0)
    }

    /// Returns every class whose declaration a reference to `signature` in `class` may denote.
    ///
    /// There are several if the class inherits equally specific methods from several interfaces, or has
    /// supertypes with unknown members. A platform member that is inherited through such a supertype is
    /// omitted, because the supertype may override it.
    pub fn find_declaring_classes(
        &mut self,
        class: ClassId,
        signature: Signature<'_>,
    ) -> Result<Vec<ClassId>> {
        let (resolution, mut classes) = self.search_signature(class, signature)?;
        match resolution {
            Resolution::Found(member) => classes.push(member.class),
            Resolution::Missing => {}
            Resolution::Unknown { class: unknown_class, candidate } => {
                let candidate = candidate.map(|member| member.class);
                classes
                    .extend(candidate.filter(|&class| self.hierarchy.source(class) != ClassSource::Platform));
                classes.extend(unknown_class);
            }
        }
        classes.sort_unstable();
        classes.dedup();
        Ok(classes)
    }

    fn search_signature(
        &mut self,
        class: ClassId,
        signature: Signature<'_>,
    ) -> Result<(Resolution, Vec<ClassId>)> {
        let comparison_cost = match signature {
            Signature::Owned(signature) => signature.byte_length(),
            _ => 0,
        };
        let lookup = SignatureLookup { hierarchy: self.hierarchy, signature };
        self.search(class, signature.kind(), &lookup, HIERARCHY_EDGE_COST + comparison_cost)
    }

    /// Returns the resolution and its [alternatives](MemberSearch::alternatives). One search takes linear
    /// time, so it is charged after it ends, `edge_cost` for each edge.
    fn search<L: MemberLookup>(
        &mut self,
        class: ClassId,
        kind: MemberKind,
        lookup: &L,
        edge_cost: usize,
    ) -> Result<(Resolution<L::Member>, Vec<ClassId>)> {
        let mut search = MemberSearch {
            max_depth: usize::MAX,
            max_edges: usize::MAX,
            ..MemberSearch::bounded(self.hierarchy, lookup)
        };
        let resolution = match kind {
            MemberKind::Field => search.resolve_field(class),
            MemberKind::Method => search.resolve_method(class),
        };
        self.budget.charge(edge_cost.saturating_mul(search.edge_count))?;
        Ok((resolution, search.alternatives))
    }
}

/// A declaration that a [`MemberLookup`] returned.
#[derive(Clone, Copy)]
struct Declaration<M> {
    class: ClassId,
    member: M,
    access: AccessFlags,
}

/// The state of one resolution.
struct MemberSearch<'s, L> {
    hierarchy: &'s Hierarchy<'s>,
    lookup: &'s L,
    max_depth: usize,
    max_edges: usize,
    edge_count: usize,
    /// The interfaces that may declare the member as well as the result does.
    alternatives: Vec<ClassId>,
}

impl<'s, L: MemberLookup> MemberSearch<'s, L> {
    #[inline]
    fn bounded(hierarchy: &'s Hierarchy<'s>, lookup: &'s L) -> Self {
        Self {
            hierarchy,
            lookup,
            max_depth: MAX_SUPERCLASS_DEPTH,
            max_edges: MAX_TRAVERSAL_EDGES,
            edge_count: 0,
            alternatives: Vec::new(),
        }
    }

    /// Searches each class of the superclass chain and then its superinterfaces, before the next superclass.
    fn resolve_field(&mut self, class: ClassId) -> Resolution<L::Member> {
        let hierarchy = self.hierarchy;
        let (mut traversal, mut unknown_superclass, mut field) = (None, None, None);
        let mut last_superclass = class;
        for superclass in self.iter_declared_superclasses(class) {
            self.edge_count += 1;
            last_superclass = superclass;
            unknown_superclass = unknown_superclass.or(self.filter_unknown(superclass));
            field = self.find_declaration(superclass);
            if field.is_none() && !hierarchy.interfaces(superclass).is_empty() {
                let interfaces = traversal
                    .get_or_insert_with(|| hierarchy.superinterfaces([]).with_max_edges(self.max_edges));
                interfaces.push_root(superclass);
                field = interfaces.find_map(|interface| {
                    self.alternatives.extend(self.filter_unknown(interface));
                    self.find_declaration(interface)
                });
            }
            if field.is_some() {
                break;
            }
        }
        self.edge_count += traversal.as_ref().map_or(0, |interfaces| interfaces.edge_count());
        if let Some(field) = field {
            // A known field takes precedence over one that an interface with unknown members might declare.
            self.alternatives.clear();
            return self.to_resolution(Some(field), unknown_superclass.or(self.filter_unknown(field.class)));
        }
        let is_complete = last_superclass == ClassId::OBJECT
            && !traversal.is_some_and(|interfaces| interfaces.is_truncated());
        match unknown_superclass {
            None if !is_complete => Resolution::UNKNOWN,
            _ => self.to_resolution(None, unknown_superclass.or(self.alternatives.first().copied())),
        }
    }

    /// Searches the superclass chain, and then the superinterfaces of all its classes.
    fn resolve_method(&mut self, class: ClassId) -> Resolution<L::Member> {
        let (mut unknown_superclass, mut class_method, mut last_superclass) = (None, None, class);
        for superclass in self.iter_declared_superclasses(class) {
            self.edge_count += 1;
            last_superclass = superclass;
            unknown_superclass = unknown_superclass.or(self.filter_unknown(superclass));
            class_method = self.find_declaration(superclass);
            match class_method {
                Some(method) if superclass == class || self.is_inherited(class, method) => {
                    return self.to_resolution(class_method, unknown_superclass);
                }
                Some(_) => break,
                None => {}
            }
        }
        let is_chain_complete = class_method.is_some() || last_superclass == ClassId::OBJECT;
        let (interface_method, is_truncated) = self.search_superinterfaces(class, class_method);
        if let Some(method) = interface_method {
            return match unknown_superclass.or(self.filter_unknown(method.class)) {
                None if !is_chain_complete => {
                    Resolution::Unknown { class: None, candidate: Some(method.member) }
                }
                unknown_class => self.to_resolution(interface_method, unknown_class),
            };
        }
        if self.hierarchy.is_interface(class) {
            // An interface has the public instance methods of `Object`, even if a superinterface is unresolved.
            let is_public_instance =
                |access| access & (AccessFlags::PUBLIC | AccessFlags::STATIC) == AccessFlags::PUBLIC;
            class_method = class_method.filter(|method| is_public_instance(method.access));
            if class_method.is_some() {
                return self.to_resolution(class_method, unknown_superclass);
            }
        }
        match unknown_superclass {
            None if is_truncated || !is_chain_complete => {
                Resolution::Unknown { class: None, candidate: class_method.map(|method| method.member) }
            }
            _ => self.to_resolution(class_method, unknown_superclass.or(self.alternatives.first().copied())),
        }
    }

    /// Returns true if `class` inherits `method` from a superclass. A package-private method is inherited
    /// only if every class between the two is in its package.
    fn is_inherited(&self, class: ClassId, method: Declaration<L::Member>) -> bool {
        if self.hierarchy.is_interface(class) || method.access.contains(AccessFlags::PRIVATE) {
            return false;
        }
        method.access.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
            || self
                .iter_declared_superclasses(class)
                .take_while(|&subclass| subclass != method.class)
                .all(|subclass| self.lookup.is_same_package(subclass, method.class))
    }

    /// Finds the method that `class` inherits from an interface, preferring a default method to an abstract
    /// one. `class_method` is a superclass's declaration that `class` does not inherit. Also returns whether
    /// the search reached `max_edges`.
    fn search_superinterfaces(
        &mut self,
        class: ClassId,
        class_method: Option<Declaration<L::Member>>,
    ) -> (Option<Declaration<L::Member>>, bool) {
        let mut methods = Vec::new();
        let is_truncated =
            self.visit_superinterfaces(self.iter_declared_superclasses(class), |search, interface| {
                search.alternatives.extend(search.filter_unknown(interface));
                let is_virtual =
                    |access: AccessFlags| !access.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE);
                methods.extend(search.find_declaration(interface).filter(|method| is_virtual(method.access)));
            });
        if methods.len() > 1 {
            let overridden = self.collect_superinterfaces(methods.iter().map(|method| method.class));
            // If the interfaces form a cycle, every method is overridden.
            if methods.iter().any(|method| !overridden.contains(&method.class)) {
                methods.retain(|method| !overridden.contains(&method.class));
            }
        }
        if methods.iter().any(|method| !method.access.contains(AccessFlags::ABSTRACT)) {
            methods.retain(|method| !method.access.contains(AccessFlags::ABSTRACT));
            self.alternatives.clear();
        }
        if let Some(class_method) = class_method.filter(|_| !methods.is_empty()) {
            // ART ends the search at the class that declares `class_method`, which hides its interfaces' methods.
            let hidden = self.collect_superinterfaces(self.iter_declared_superclasses(class_method.class));
            methods.retain(|method| !hidden.contains(&method.class));
        }
        self.alternatives.extend(methods.iter().skip(1).map(|method| method.class));
        (methods.first().copied(), is_truncated)
    }

    fn collect_superinterfaces(&mut self, roots: impl Iterator<Item = ClassId>) -> HashSet<ClassId> {
        let mut interfaces = HashSet::default();
        self.visit_superinterfaces(roots, |_, interface| _ = interfaces.insert(interface));
        interfaces
    }

    /// Calls `visit` for each superinterface of `roots`. Returns true if the traversal reached `max_edges`.
    fn visit_superinterfaces(
        &mut self,
        roots: impl Iterator<Item = ClassId>,
        mut visit: impl FnMut(&mut Self, ClassId),
    ) -> bool {
        let roots = roots.inspect(|_| self.edge_count += 1);
        let mut interfaces = self.hierarchy.superinterfaces(roots).with_max_edges(self.max_edges);
        interfaces.by_ref().for_each(|interface| visit(self, interface));
        self.edge_count += interfaces.edge_count();
        interfaces.is_truncated()
    }

    /// Returns `class` and its declared superclasses, at most `max_depth`. Unlike
    /// [`Hierarchy::superclass_chain`], it continues past a class that the platform shadows.
    #[inline]
    fn iter_declared_superclasses(&self, class: ClassId) -> impl Iterator<Item = ClassId> + use<'s, L> {
        // Brent's cycle detection: `checkpoint` moves to the current class at each power of two.
        let (hierarchy, mut checkpoint, mut depth) = (self.hierarchy, class, 0usize);
        let advance = move |&class: &ClassId| {
            depth += 1;
            if depth.is_power_of_two() {
                checkpoint = class;
            }
            hierarchy.superclass(class).filter(|&superclass| superclass != checkpoint)
        };
        iter::successors(Some(class), advance).take(self.max_depth)
    }

    #[inline]
    fn find_declaration(&self, class: ClassId) -> Option<Declaration<L::Member>> {
        self.lookup.find_declared(class).map(|(member, access)| Declaration { class, member, access })
    }

    /// Returns `class` if its members are unknown.
    #[inline]
    fn filter_unknown(&self, class: ClassId) -> Option<ClassId> {
        (!self.hierarchy.has_known_members(class)).then_some(class)
    }

    /// Returns the result of a search that passed `unknown_class`, and found `declaration`.
    #[inline]
    fn to_resolution(
        &self,
        declaration: Option<Declaration<L::Member>>,
        unknown_class: Option<ClassId>,
    ) -> Resolution<L::Member> {
        match (declaration, unknown_class) {
            (Some(declaration), None) => Resolution::Found(declaration.member),
            (Some(declaration), Some(class)) if self.is_api_member_of(class, declaration) => {
                Resolution::Found(declaration.member)
            }
            (None, None) => Resolution::Missing,
            (_, class) => {
                Resolution::Unknown { class, candidate: declaration.map(|declaration| declaration.member) }
            }
        }
    }

    /// Returns true if `declaration` is part of the public API of `class`. A hidden member of `class` with the same
    /// signature could only override it, unless it is a constructor.
    fn is_api_member_of(&self, class: ClassId, declaration: Declaration<L::Member>) -> bool {
        let hierarchy = self.hierarchy;
        hierarchy.is_api_class(class)
            && hierarchy.access(class).is_some()
            && hierarchy.is_api_class(declaration.class)
            && declaration.access != Member::UNKNOWN_ACCESS
            && (declaration.class == class || !declaration.access.contains(AccessFlags::CONSTRUCTOR))
    }
}
