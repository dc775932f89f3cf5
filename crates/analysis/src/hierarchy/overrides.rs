//! Finds the methods that override one another, by the rules with which ART builds vtables and interface tables.
//!
//! - Private and static methods override nothing, and do not hide an inherited method from subclasses.
//! - A method overrides a vtable entry that is public or protected, or whose class is in the same package.
//! - A class implements an interface method with the nearest virtual method in its superclass chain, regardless of
//!   that method's access, and even if the superclass does not implement the interface.
//! - Interface methods that one type inherits together compete for one interface table entry.

use std::iter;

use dexsmith_base::{Budget, LocalBudget, Result};
use dexsmith_dex::AccessFlags;

use super::{ClassId, Hierarchy, Member, Signature};
use crate::limits::HIERARCHY_EDGE_COST;

/// How the two methods of an [`Override`] are related.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OverrideKind {
    /// `overriding` replaces `overridden` in a vtable. Only this kind depends on packages and access flags.
    Class,
    /// `overriding` implements or redeclares the interface method `overridden`.
    Interface,
    /// A type inherits both methods from interfaces. Their order has no meaning.
    CoInherited,
}

/// A direct relation between two virtual methods with the same signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Override {
    /// The method of the supertype.
    pub overridden: Member,
    /// The method that a subtype declares or inherits instead.
    pub overriding: Member,
    /// The kind of relation.
    pub kind: OverrideKind,
}

/// Finds the [`Override`]s among methods with one signature. One finder serves any number of signatures.
#[derive(Debug)]
pub struct OverrideFinder<'f> {
    traversal: SubtypeTraversal<'f>,
    /// The method that each class declares or inherits, by class index.
    entries: Vec<MethodEntry>,
    /// Identifies the current signature. An entry of an earlier generation is empty.
    generation: usize,
}

#[derive(Debug, Clone, Copy, Default)]
struct MethodEntry {
    generation: usize,
    /// An index into the methods of the current signature.
    method_index: u32,
    is_inherited_from_interface: bool,
}

impl Hierarchy<'_> {
    /// Returns a finder for one thread, which charges its work to `budget`.
    pub fn create_override_finder<'f>(&'f self, budget: &'f Budget) -> OverrideFinder<'f> {
        let traversal = SubtypeTraversal {
            hierarchy: self,
            budget: budget.local(),
            visit_generations: vec![0; self.class_count()],
            generation: 0,
            stack: Vec::new(),
        };
        OverrideFinder { traversal, entries: vec![MethodEntry::default(); self.class_count()], generation: 0 }
    }

    /// Returns the override group of the method with `signature` that `class` declares: that method and all
    /// that a chain of [`Override`]s connects to it, in class order. It is empty if there is no such method.
    pub fn find_override_group(
        &self,
        class: ClassId,
        signature: Signature<'_>,
        budget: &Budget,
    ) -> Result<Vec<Member>> {
        budget.charge(HIERARCHY_EDGE_COST * self.class_count())?;
        let mut methods =
            Vec::from_iter(self.classes().filter_map(|class| self.declared_member(class, signature)));
        let mut groups = OverrideGroups::new(self.class_count());
        if !signature.name()?.as_bytes().starts_with(b"<") {
            self.create_override_finder(budget).visit_overrides(
                &methods,
                |first, second| self.is_same_package(first, second),
                |relation| groups.merge(relation.overridden.class.index(), relation.overriding.class.index()),
            )?;
        }
        let representatives = groups.into_representatives();
        methods.retain(|method| representatives[method.class.index()] == representatives[class.index()]);
        Ok(methods)
    }
}

impl OverrideFinder<'_> {
    /// Calls `visit` for each direct override among `methods`, possibly more than once.
    ///
    /// `methods` are treated as the only declarations of one signature, which must not be a constructor's.
    /// Their flags and `is_same_package` may describe a hypothetical program, and [`Member::index`] is not
    /// interpreted.
    pub fn visit_overrides(
        &mut self,
        methods: &[Member],
        is_same_package: impl Fn(ClassId, ClassId) -> bool,
        mut visit: impl FnMut(Override),
    ) -> Result<()> {
        let Self { traversal, entries, generation } = self;
        let hierarchy = traversal.hierarchy;
        *generation += 1;
        let virtual_methods = (0..).zip(methods).filter(|(_, method)| is_virtual(method.access));
        let new_entry =
            |method_index| MethodEntry { generation: *generation, method_index, ..Default::default() };
        for (method_index, method) in virtual_methods.clone() {
            entries[method.class.index()] = new_entry(method_index);
        }
        let get_method = |entry: MethodEntry| {
            (entry.generation == *generation).then(|| methods[entry.method_index as usize])
        };

        for (method_index, &overridden) in virtual_methods.clone() {
            let is_accessible_from = |class| {
                overridden.access.intersects(AccessFlags::PUBLIC | AccessFlags::PROTECTED)
                    || is_same_package(class, overridden.class)
            };
            traversal.visit_subclasses(overridden.class, |superclass, class| {
                match get_method(entries[class.index()]) {
                    Some(overriding) if overriding.class == class && is_accessible_from(class) => {
                        visit(Override { overridden, overriding, kind: OverrideKind::Class });
                        return false;
                    }
                    None if get_method(entries[superclass.index()]) == Some(overridden) => {
                        entries[class.index()] = new_entry(method_index);
                    }
                    _ => {}
                }
                true
            })?;
        }

        // Each class now has its nearest class method, which takes precedence over any interface's.
        for (method_index, &overridden) in virtual_methods {
            traversal.visit_implementers(overridden.class, |class| {
                let entry = &mut entries[class.index()];
                let Some(overriding) = get_method(*entry) else {
                    *entry = MethodEntry { is_inherited_from_interface: true, ..new_entry(method_index) };
                    return true;
                };
                let kind = match entry.is_inherited_from_interface {
                    true => OverrideKind::CoInherited,
                    false => OverrideKind::Interface,
                };
                visit(Override { overridden, overriding, kind });
                // The traversal from another interface's method covers the subtypes of `class`.
                !(entry.is_inherited_from_interface || hierarchy.is_interface(overriding.class))
            })?;
        }
        Ok(())
    }
}

fn is_virtual(access: AccessFlags) -> bool {
    !access.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE)
}

/// A depth-first traversal of subtypes that its visitor can prune, and that reuses its memory.
#[derive(Debug)]
struct SubtypeTraversal<'t> {
    hierarchy: &'t Hierarchy<'t>,
    budget: LocalBudget<'t>,
    /// The generation that last visited each class, by class index.
    visit_generations: Vec<usize>,
    generation: usize,
    stack: Vec<ClassId>,
}

impl SubtypeTraversal<'_> {
    /// Calls `visit(superclass, class)` for the subclasses of `root`. It returns whether to descend into `class`.
    fn visit_subclasses(
        &mut self,
        root: ClassId,
        mut visit: impl FnMut(ClassId, ClassId) -> bool,
    ) -> Result<()> {
        let hierarchy = self.hierarchy;
        // A class without a definition has no recorded superclass, but it extends `Object`.
        let implicit_subclasses = iter::once(hierarchy.classes())
            .filter(|_| root == ClassId::OBJECT)
            .flatten()
            .filter(|&class| hierarchy.superclass(class).is_none());
        let is_subclass = |supertype, class| hierarchy.superclass(class) == Some(supertype);
        self.traverse(root, implicit_subclasses, is_subclass, &mut visit)
    }

    /// Calls `visit(class)` for the types that implement or extend the interface `root`, and for their subtypes.
    /// It returns whether to descend into `class`.
    fn visit_implementers(&mut self, root: ClassId, mut visit: impl FnMut(ClassId) -> bool) -> Result<()> {
        let hierarchy = self.hierarchy;
        let is_implementer =
            |supertype, class| supertype != root || hierarchy.superclass(class) != Some(root);
        self.traverse(root, iter::empty(), is_implementer, |_, class| visit(class))
    }

    /// Visits each class once, along the edges that pass `follows_edge` and from `root` to `extra_subtypes`.
    fn traverse(
        &mut self,
        root: ClassId,
        extra_subtypes: impl Iterator<Item = ClassId>,
        follows_edge: impl Fn(ClassId, ClassId) -> bool,
        mut visit: impl FnMut(ClassId, ClassId) -> bool,
    ) -> Result<()> {
        let Self { hierarchy, budget, visit_generations, generation, stack } = self;
        *generation += 1;
        visit_generations[root.index()] = *generation;
        let mut visit_once = |supertype, class: ClassId| {
            std::mem::replace(&mut visit_generations[class.index()], *generation) != *generation
                && visit(supertype, class)
        };
        stack.clear();
        stack.push(root);
        stack.extend(extra_subtypes.filter(|&class| visit_once(root, class)));
        while let Some(supertype) = stack.pop() {
            let subtypes = hierarchy.direct_subtypes(supertype);
            budget.charge(HIERARCHY_EDGE_COST * (1 + subtypes.len()))?;
            let subtypes = subtypes.iter().copied().filter(|&class| follows_edge(supertype, class));
            stack.extend(subtypes.filter(|&class| visit_once(supertype, class)));
        }
        Ok(())
    }
}

/// A union-find structure that partitions methods, identified by dense indices, into override groups.
#[derive(Debug, Clone)]
pub struct OverrideGroups {
    /// The parent of each method. It is never greater than the method's own index.
    parents: Vec<usize>,
}

impl OverrideGroups {
    /// Creates one group for each of `method_count` methods.
    pub fn new(method_count: usize) -> Self {
        Self { parents: (0..method_count).collect() }
    }

    /// Merges the groups of two methods.
    pub fn merge(&mut self, first: usize, second: usize) {
        let (first, second) = (self.find_root(first), self.find_root(second));
        self.parents[first.max(second)] = first.min(second);
    }

    /// Returns the representative of each method's group, which is the lowest index in that group.
    pub fn into_representatives(mut self) -> Vec<usize> {
        for method in 0..self.parents.len() {
            self.parents[method] = self.parents[self.parents[method]];
        }
        self.parents
    }

    fn find_root(&mut self, mut method: usize) -> usize {
        while self.parents[method] != method {
            self.parents[method] = self.parents[self.parents[method]];
            method = self.parents[method];
        }
        method
    }
}

#[cfg(test)]
mod tests {
    use dexsmith_base::BudgetKind;
    use dexsmith_dex::Mutf8;

    use super::super::{ClassHeader, LoadOrder, SignatureBuf};
    use super::*;

    const PUBLIC: Option<AccessFlags> = Some(AccessFlags::PUBLIC);
    const PACKAGE_PRIVATE: Option<AccessFlags> = Some(AccessFlags::empty());
    const PRIVATE: Option<AccessFlags> = Some(AccessFlags::PRIVATE);
    const STATIC: Option<AccessFlags> = Some(AccessFlags::PUBLIC.union(AccessFlags::STATIC));
    const OBJECT: &str = "Ljava/lang/Object;";

    /// A descriptor, the superclass followed by the interfaces, and the flags of `hashCode` or `run`, if the
    /// class declares it. `I`, `J` and `K` are interfaces.
    type TestClass<'c> = (&'c str, &'c [&'c str], Option<AccessFlags>);

    /// Returns the classes in the override group of the method `name` of the first class.
    fn find_group(name: &str, classes: &[TestClass<'_>]) -> String {
        fn to_mutf8(text: &str) -> Mutf8<'_> {
            Mutf8::new(text.as_bytes())
        }
        let signature = SignatureBuf::method(to_mutf8(name), [], to_mutf8("I"));
        let mut hierarchy = Hierarchy::empty(LoadOrder::AppFirst);
        for &(descriptor, supertypes, method_access) in classes {
            let is_interface = ["LI;", "LJ;", "LK;"].contains(&descriptor);
            let header = ClassHeader {
                descriptor: to_mutf8(descriptor),
                access: if is_interface { AccessFlags::INTERFACE } else { AccessFlags::PUBLIC },
                superclass: Some(to_mutf8(supertypes[0])),
                interfaces: supertypes[1..].iter().copied().map(to_mutf8).collect(),
            };
            let methods = method_access.into_iter().map(|access| (signature.clone(), 0, access));
            hierarchy.redefine_class(&header, methods.collect());
        }
        let class = hierarchy.find_class(to_mutf8(classes[0].0)).unwrap();
        let budget = Budget::without_inputs(BudgetKind::Reading);
        let group = hierarchy.find_override_group(class, Signature::Owned(&signature), &budget).unwrap();
        let mut descriptors =
            Vec::from_iter(group.iter().map(|method| hierarchy.descriptor(method.class).to_string()));
        descriptors.sort();
        descriptors.concat()
    }

    #[test]
    fn package_private_method_is_overridden_only_in_its_package() {
        let classes: [TestClass<'_>; _] = [
            ("Lp/A;", &[OBJECT], PACKAGE_PRIVATE),
            ("Lq/B;", &["Lp/A;"], PACKAGE_PRIVATE),
            ("Lp/C;", &["Lq/B;"], PUBLIC),
            ("Lr/D;", &["Lp/C;"], PUBLIC),
        ];
        assert_eq!(find_group("run", &classes), "Lp/A;Lp/C;Lr/D;");
    }

    #[test]
    fn override_with_reduced_access_takes_over_the_vtable_entry() {
        let classes: [TestClass<'_>; _] = [
            ("Lp/A;", &[OBJECT], PUBLIC),
            ("Lq/B;", &["Lp/A;"], PACKAGE_PRIVATE),
            ("Lp/C;", &["Lq/B;"], PUBLIC),
        ];
        assert_eq!(find_group("run", &classes), "Lp/A;Lq/B;");
    }

    #[test]
    fn private_and_static_methods_neither_override_nor_hide() {
        let classes: [TestClass<'_>; _] = [
            ("LA;", &[OBJECT], PUBLIC),
            ("LB;", &["LA;"], PRIVATE),
            ("LC;", &["LB;"], STATIC),
            ("LD;", &["LC;", "LI;"], PUBLIC),
            ("LI;", &[OBJECT], STATIC),
        ];
        assert_eq!(find_group("run", &classes), "LA;LD;");
    }

    #[test]
    fn nearest_inherited_method_implements_an_interface_method() {
        let classes: [TestClass<'_>; _] = [
            ("LI;", &[OBJECT], PUBLIC),
            ("Lp/A;", &[OBJECT], PACKAGE_PRIVATE),
            ("Lq/B;", &["Lp/A;"], PACKAGE_PRIVATE),
            ("Lq/C;", &["Lq/B;", "LI;"], None),
        ];
        assert_eq!(find_group("run", &classes), "LI;Lq/B;");
    }

    #[test]
    fn interface_methods_that_one_class_inherits_form_a_group() {
        let classes: [TestClass<'_>; _] = [
            ("LI;", &[OBJECT], PUBLIC),
            ("LJ;", &[OBJECT], PUBLIC),
            ("LK;", &[OBJECT], PUBLIC),
            ("LA;", &[OBJECT, "LI;"], None),
            ("LB;", &["LA;", "LJ;"], None),
        ];
        assert_eq!(find_group("run", &classes), "LI;LJ;");
    }

    #[test]
    fn method_of_object_is_overridden_through_an_unresolved_superclass() {
        let group = find_group("hashCode", &[("LA;", &["Llib/Base;"], PUBLIC)]);
        assert!(group.starts_with("LA;") && group.contains(OBJECT), "{group}");
    }

    #[test]
    fn cyclic_inheritance_terminates() {
        let classes: [TestClass<'_>; _] = [
            ("LA;", &["LB;", "LI;", "LB;"], PACKAGE_PRIVATE),
            ("LB;", &["LA;"], None),
            ("LI;", &[OBJECT, "LJ;"], PUBLIC),
            ("LJ;", &[OBJECT, "LI;"], None),
        ];
        assert_eq!(find_group("run", &classes), "LA;LI;");
    }
}
