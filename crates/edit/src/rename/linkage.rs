//! Presents the members to the hierarchy's resolver and override finder, as they are before or after a rename.

use dexsmith_analysis::hierarchy::{
    ClassId, ClassSource, Member, MemberLookup, OverrideGroups, OverrideKind, Resolution, Resolver,
};
use dexsmith_base::{Budget, Result};
use dexsmith_dex::AccessFlags;
use foldhash::HashSet;

use super::packages::PackageId;
use super::symbols::{Declaration, MemberId, MemberType, NameId, SymbolTable, TypeId};

/// The overrides of the input program.
pub(super) struct Overrides {
    /// The representative of each member's override group. The methods of a group must have the same name. A field
    /// is alone in its group.
    pub representatives: Vec<MemberId>,
    /// Each package-private method, paired with each method that directly overrides it.
    pub package_private_pairs: HashSet<(MemberId, MemberId)>,
}

impl Overrides {
    pub fn find(symbols: &SymbolTable<'_>, packages: &[PackageId], budget: &Budget) -> Result<Self> {
        let (mut groups, mut package_private_pairs) =
            (OverrideGroups::new(symbols.members.len()), HashSet::default());
        symbols.same_name_pairs.iter().for_each(|&(first, second)| groups.merge(first, second));
        let methods = (0..symbols.members.len()).filter(|&member| symbols.is_virtual_method(member));
        let methods = methods
            .map(|method| (method, symbols.members[method].key.name, symbols.members[method].access()));
        Linkage::new(symbols, packages, methods).visit_overrides(
            budget,
            |overridden, overriding, kind| {
                groups.merge(overridden, overriding);
                if is_package_private_override(symbols, overridden, kind) {
                    package_private_pairs.insert((overridden, overriding));
                }
            },
        )?;
        Ok(Self { representatives: groups.into_representatives(), package_private_pairs })
    }

    /// Returns true if the input lacks this override, which [`Linkage::visit_overrides`] found after a rename.
    pub fn is_new(
        &self,
        symbols: &SymbolTable<'_>,
        overridden: MemberId,
        overriding: MemberId,
        kind: OverrideKind,
    ) -> bool {
        // Within a group, names stay equal and access never narrows, so only packages can add an override.
        self.representatives[overridden] != self.representatives[overriding]
            || (is_package_private_override(symbols, overridden, kind)
                && !self.package_private_pairs.contains(&(overridden, overriding)))
    }
}

fn is_package_private_override(symbols: &SymbolTable<'_>, overridden: MemberId, kind: OverrideKind) -> bool {
    kind == OverrideKind::Class && !symbols.members[overridden].access().intersects(AccessFlags::VISIBILITY)
}

/// Members under one assignment of names, flags and packages.
pub(super) struct Linkage<'l> {
    symbols: &'l SymbolTable<'l>,
    /// The package of each type.
    packages: &'l [PackageId],
    /// Sorted by name, then by type, then by class.
    entries: Vec<Entry>,
    /// The index of the first entry with each name, followed by the number of entries.
    name_starts: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    /// The result of [`pack_type`].
    packed_type: u32,
    class: u32,
    member: u32,
    access: AccessFlags,
}

/// Packs `ty` into an integer, which sorts faster than the enum.
fn pack_type(ty: MemberType) -> u32 {
    match ty {
        MemberType::Field(ty) => ty << 1,
        MemberType::Method(proto) => proto << 1 | 1,
    }
}

impl<'l> Linkage<'l> {
    /// `members` yields each member to consider, with its name and flags.
    pub fn new(
        symbols: &'l SymbolTable<'l>,
        packages: &'l [PackageId],
        members: impl Iterator<Item = (MemberId, NameId, AccessFlags)> + Clone,
    ) -> Self {
        // A counting sort by name leaves only short runs for the comparison sort.
        let (mut name_starts, mut entry_count) = (vec![0u32; symbols.names.len() + 1], 0);
        members.clone().for_each(|(_, name, _)| name_starts[name] += 1);
        for count in &mut name_starts {
            entry_count += *count;
            *count = entry_count;
        }
        let mut entries = vec![Entry::default(); entry_count as usize];
        for (member, name, access) in members {
            let key = symbols.members[member].key;
            name_starts[name] -= 1;
            entries[name_starts[name] as usize] = Entry {
                packed_type: pack_type(key.ty),
                class: key.class as u32,
                member: member as u32,
                access,
            };
        }
        for &[start, end] in name_starts.array_windows().filter(|[start, end]| end - start > 1) {
            entries[start as usize..end as usize]
                .sort_unstable_by_key(|entry| u64::from(entry.packed_type) << 32 | u64::from(entry.class));
        }
        Self { symbols, packages, entries, name_starts }
    }

    fn get_entries(&self, name: NameId) -> &[Entry] {
        &self.entries[self.name_starts[name] as usize..self.name_starts[name + 1] as usize]
    }

    /// Returns the entries of each signature that has more than one.
    fn group_by_signature(&self) -> impl Iterator<Item = &[Entry]> {
        let by_name = (0..self.name_starts.len() - 1)
            .map(|name| self.get_entries(name))
            .filter(|entries| entries.len() > 1);
        by_name
            .flat_map(|entries| entries.chunk_by(|first, second| first.packed_type == second.packed_type))
            .filter(|entries| entries.len() > 1)
    }

    /// Returns pairs of members that have the same class, name and type.
    pub fn find_duplicates(&self) -> impl Iterator<Item = [MemberId; 2]> {
        let pairs = self.group_by_signature().flat_map(<[Entry]>::array_windows);
        pairs
            .filter(|[first, second]| first.class == second.class)
            .map(|pair| pair.map(|entry| entry.member as MemberId))
    }

    /// Calls `visit(overridden, overriding, kind)` for each direct override, possibly more than once.
    pub fn visit_overrides(
        &self,
        budget: &Budget,
        mut visit: impl FnMut(MemberId, MemberId, OverrideKind),
    ) -> Result<()> {
        let symbols = self.symbols;
        let (mut finder, mut methods) = (symbols.hierarchy.create_override_finder(budget), Vec::new());
        for entries in self.group_by_signature() {
            methods.clear();
            methods.extend(entries.iter().filter_map(|&Entry { class, member, access, .. }| {
                let class = symbols.types[class as TypeId].class?;
                symbols.is_virtual_method(member as MemberId).then_some(Member {
                    class,
                    index: member,
                    access,
                })
            }));
            // The overrides within the platform cannot change.
            let is_in_platform =
                |method: &Member| symbols.hierarchy.source(method.class) == ClassSource::Platform;
            if methods.len() > 1 && !methods.iter().all(is_in_platform) {
                finder.visit_overrides(
                    &methods,
                    |first, second| self.is_same_package(first, second),
                    |relation| {
                        visit(
                            relation.overridden.index as MemberId,
                            relation.overriding.index as MemberId,
                            relation.kind,
                        );
                    },
                )?;
            }
        }
        Ok(())
    }

    /// Resolves a reference to `name` and `ty` in `class`. Assumed members are ignored.
    pub fn resolve(
        &self,
        resolver: &mut Resolver<'_>,
        class: ClassId,
        name: NameId,
        ty: MemberType,
    ) -> Result<Resolution<MemberId>> {
        let (entries, packed_type) = (self.get_entries(name), pack_type(ty));
        let entries = &entries[entries.partition_point(|entry| entry.packed_type < packed_type)..];
        let entries = &entries[..entries.partition_point(|entry| entry.packed_type == packed_type)];
        resolver.resolve_with(class, ty.kind(), &SignatureLookup { linkage: self, entries })
    }

    fn is_same_package(&self, first: ClassId, second: ClassId) -> bool {
        let get_package = |class| self.symbols.get_class_type(class).map(|ty| self.packages[ty]);
        get_package(first) == get_package(second)
    }
}

/// Looks up declarations among the `entries` of one signature.
struct SignatureLookup<'l> {
    linkage: &'l Linkage<'l>,
    entries: &'l [Entry],
}

impl MemberLookup for SignatureLookup<'_> {
    type Member = MemberId;

    fn find_declared(&self, class: ClassId) -> Option<(MemberId, AccessFlags)> {
        let symbols = self.linkage.symbols;
        let class = symbols.get_class_type(class)? as u32;
        let entry = self.entries[self.entries.binary_search_by_key(&class, |entry| entry.class).ok()?];
        let member = entry.member as MemberId;
        (symbols.members[member].declaration != Declaration::Assumed).then_some((member, entry.access))
    }

    fn is_same_package(&self, first: ClassId, second: ClassId) -> bool {
        self.linkage.is_same_package(first, second)
    }
}
