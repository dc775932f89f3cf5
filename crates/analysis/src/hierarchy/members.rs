//! Looks up a member among those that one class declares.

use std::cmp::Ordering;

use dexsmith_dex::raw::ClassDef;
use dexsmith_dex::{AccessFlags, DexFile, FieldIdx, MethodIdx, Result};

use super::{ClassId, Definition, Hierarchy, MemberCoverage, MemberKind, Signature, SignatureBuf};
use crate::platform::{PlatformClass, PlatformMember};

/// The declaration of a field or a method.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Member {
    /// The declaring class.
    pub class: ClassId,
    /// The index in the field or method pool of the defining DEX file, the index that was given to a
    /// [`MemberTable`], or an index in the platform database.
    pub index: u32,
    /// The flags of the member, or [`Member::UNKNOWN_ACCESS`].
    pub access: AccessFlags,
}

impl Member {
    /// The flags of a platform member of which only the signature is known. It is treated as a public instance
    /// member, but a reference to it is never [`Found`](super::Resolution::Found).
    pub const UNKNOWN_ACCESS: AccessFlags = AccessFlags::PUBLIC.union(AccessFlags::from_bits_retain(1 << 31));

    fn from_platform(class: ClassId, member: PlatformMember) -> Self {
        Self { class, index: member.index, access: member.access().unwrap_or(Self::UNKNOWN_ACCESS) }
    }
}

/// The members of a class, independent of any DEX file.
///
/// It is collected from `(signature, index, access)` triples, in any order. The hierarchy does not
/// interpret `index`, and returns it as [`Member::index`].
#[derive(Debug, Clone, Default)]
pub struct MemberTable {
    /// Sorted by signature.
    members: Vec<(SignatureBuf, u32, AccessFlags)>,
}

impl MemberTable {
    /// Returns the signature and the flags of each member, in signature order.
    pub fn iter(&self) -> impl Iterator<Item = (Signature<'_>, AccessFlags)> {
        self.members.iter().map(|(signature, _, access)| (Signature::Owned(signature), *access))
    }
}

impl FromIterator<(SignatureBuf, u32, AccessFlags)> for MemberTable {
    fn from_iter<I: IntoIterator<Item = (SignatureBuf, u32, AccessFlags)>>(members: I) -> Self {
        let mut members = Vec::from_iter(members);
        members.sort_by(|(left, ..), (right, ..)| left.cmp(right));
        Self { members }
    }
}

/// The members of a class, prepared for binary search by signature.
#[derive(Default)]
pub(super) struct MemberIndex {
    storage: MemberStorage,
    field_count: u32,
    has_final_method: bool,
    /// The entry of the platform database whose members are added to those of `storage`.
    platform_class: Option<PlatformClass>,
}

enum MemberStorage {
    /// The pool index and the flags of each field, then of each method. Pool order is signature order.
    Dex(Box<[(u32, AccessFlags)]>),
    Table(Box<MemberTable>),
}

impl Default for MemberStorage {
    fn default() -> Self {
        Self::Dex(Box::default())
    }
}

impl From<MemberTable> for MemberIndex {
    fn from(table: MemberTable) -> Self {
        let field_count =
            table.members.partition_point(|(signature, ..)| signature.kind() == MemberKind::Field);
        let has_final_method =
            table.members[field_count..].iter().any(|(.., access)| access.contains(AccessFlags::FINAL));
        Self {
            storage: MemberStorage::Table(table.into()),
            field_count: field_count as u32,
            has_final_method,
            platform_class: None,
        }
    }
}

impl MemberIndex {
    /// Reads the class data of `def`, up to the first member that is unreadable or belongs to another class.
    fn read(dex: &DexFile<'_>, def: &ClassDef) -> Self {
        let Ok(class_data) = dex.class_data(def) else { return Self::default() };
        // The declared counts are untrusted, so they must not determine a large allocation.
        let mut entries = Vec::with_capacity(class_data.counts().iter().sum::<usize>().min(1024));
        let (mut field_count, mut has_final_method) = (0, false);
        for member in class_data.map_while(Result::ok) {
            let is_method = member.list.has_methods();
            let declaring_class = match is_method {
                true => dex.method_id(MethodIdx(member.index)).map(|method| method.class),
                false => dex.field_id(FieldIdx(member.index)).map(|field| field.class),
            };
            if !declaring_class.is_ok_and(|class| class == def.ty()) {
                break;
            }
            field_count += usize::from(!is_method);
            has_final_method |= is_method && member.access.contains(AccessFlags::FINAL);
            entries.push((member.index, member.access));
        }
        entries[..field_count].sort_unstable_by_key(|&(index, _)| index);
        entries[field_count..].sort_unstable_by_key(|&(index, _)| index);
        Self {
            storage: MemberStorage::Dex(entries.into()),
            field_count: field_count as u32,
            has_final_method,
            platform_class: None,
        }
    }

    fn with_platform_members(self, class: Option<PlatformClass>) -> Self {
        let has_final_method = self.has_final_method || class.is_some_and(PlatformClass::has_final_method);
        Self { has_final_method, platform_class: class, ..self }
    }

    /// Returns the part of `entries`, the contents of `storage`, that contains the members of `kind`.
    #[inline]
    fn select_kind<'e, T>(&self, entries: &'e [T], kind: MemberKind) -> &'e [T] {
        match kind {
            MemberKind::Field => &entries[..self.field_count as usize],
            MemberKind::Method => &entries[self.field_count as usize..],
        }
    }
}

impl<'a> Hierarchy<'a> {
    /// Finds the member with `signature` that `class` itself declares.
    #[inline]
    pub fn declared_member(&self, class: ClassId, signature: Signature<'_>) -> Option<Member> {
        let members = self.load_member_index(class);
        let entry = match &members.storage {
            MemberStorage::Dex(entries) if entries.is_empty() => None,
            MemberStorage::Dex(entries) => {
                let entries = members.select_kind(entries, signature.kind());
                find_pool_entry(self.get_defining_dex(class)?, entries, signature).copied()
            }
            MemberStorage::Table(table) => {
                let entries = members.select_kind(&table.members, signature.kind());
                find_by_content(entries, signature, |(declared, ..)| Ok(Signature::Owned(declared)))
                    .map(|&(_, index, access)| (index, access))
            }
        };
        match entry {
            Some((index, access)) => Some(Member { class, index, access }),
            None => Some(Member::from_platform(class, members.platform_class?.find_member(signature)?)),
        }
    }

    /// Returns the methods that `class` itself declares.
    pub fn declared_methods(&self, class: ClassId) -> impl Iterator<Item = (Signature<'_>, Member)> {
        self.declared_members(class, MemberKind::Method)
    }

    /// Returns the members of `kind` that `class` itself declares.
    pub fn declared_members(
        &self,
        class: ClassId,
        kind: MemberKind,
    ) -> impl Iterator<Item = (Signature<'_>, Member)> {
        let members = self.load_member_index(class);
        let (pool_entries, table_entries): (&[_], &[_]) = match &members.storage {
            MemberStorage::Dex(entries) => (members.select_kind(entries, kind), &[]),
            MemberStorage::Table(table) => (&[], members.select_kind(&table.members, kind)),
        };
        let dex = self.get_defining_dex(class);
        let pool_members = pool_entries.iter().filter_map(move |&(index, access)| {
            Some((read_pool_signature(dex?, kind, index).ok()?, Member { class, index, access }))
        });
        let table_members = table_entries.iter().map(move |&(ref signature, index, access)| {
            (Signature::Owned(signature), Member { class, index, access })
        });
        let platform_members =
            (members.platform_class.into_iter().flat_map(move |class| class.members(kind)))
                .map(move |member| (Signature::Platform(member), Member::from_platform(class, member)))
                .filter(move |&(signature, member)| {
                    table_entries.is_empty() || self.declared_member(class, signature) == Some(member)
                });
        pool_members.chain(table_members).chain(platform_members)
    }

    /// Adds a member to `class` or changes its flags, or removes it if `access` is `None`. An added member has the
    /// [index](Member::index) 0. Returns false, and changes nothing, unless the members are a [`MemberTable`].
    pub fn update_member(
        &mut self,
        class: ClassId,
        signature: SignatureBuf,
        access: Option<AccessFlags>,
    ) -> bool {
        let Some(MemberIndex { storage: MemberStorage::Table(table), field_count, has_final_method, .. }) =
            self.nodes[class.index()].members.get_mut()
        else {
            return false;
        };
        let is_field = signature.kind() == MemberKind::Field;
        let is_final_method = |access: AccessFlags| !is_field && access.contains(AccessFlags::FINAL);
        let mut old_access = None;
        match (table.members.binary_search_by(|(declared, ..)| declared.cmp(&signature)), access) {
            (Ok(index), Some(access)) => {
                old_access = Some(std::mem::replace(&mut table.members[index].2, access))
            }
            (Ok(index), None) => {
                old_access = Some(table.members.remove(index).2);
                *field_count -= u32::from(is_field);
            }
            (Err(index), Some(access)) => {
                table.members.insert(index, (signature, 0, access));
                *field_count += u32::from(is_field);
            }
            (Err(_), None) => {}
        }
        if access.is_some_and(is_final_method) {
            *has_final_method = true;
        } else if old_access.is_some_and(is_final_method) {
            let mut methods = table.members[*field_count as usize..].iter().rev();
            *has_final_method = methods.any(|&(.., access)| is_final_method(access));
        }
        true
    }

    /// Returns true if `class` declares a final method. This takes constant time.
    #[inline]
    pub fn has_final_method(&self, class: ClassId) -> bool {
        self.load_member_index(class).has_final_method
    }

    #[inline]
    pub(super) fn load_member_index(&self, class: ClassId) -> &MemberIndex {
        let node = self.node(class);
        node.members.get_or_init(|| match node.definition {
            Definition::Dex { class_def_index, .. } | Definition::ClasspathDex { class_def_index, .. } => {
                let read =
                    |dex: &DexFile<'_>| MemberIndex::read(dex, &dex.class_defs()[class_def_index as usize]);
                self.get_defining_dex(class).map(read).unwrap_or_default()
            }
            Definition::Provider { provider_index, class_index } => {
                let members = self.providers[provider_index as usize].read_members(class_index as usize);
                // An SDK may be older than the database.
                let platform_class =
                    class.to_platform_class().filter(|_| node.coverage == MemberCoverage::PublicApi);
                MemberIndex::from(members).with_platform_members(platform_class)
            }
            Definition::Platform(class) => MemberIndex::default().with_platform_members(Some(class)),
            Definition::None => MemberIndex::default(),
        })
    }

    /// Returns the DEX file that defines `class`, if the hierarchy retains it.
    #[inline]
    fn get_defining_dex(&self, class: ClassId) -> Option<&DexFile<'a>> {
        match self.node(class).definition {
            Definition::Dex { dex_index, .. } => self.files.get(dex_index as usize),
            Definition::ClasspathDex { dex_index, .. } => self.classpath_files.get(dex_index as usize),
            _ => None,
        }
    }
}

#[inline]
fn read_pool_signature<'s>(dex: &'s DexFile<'s>, kind: MemberKind, index: u32) -> Result<Signature<'s>> {
    match kind {
        MemberKind::Field => Signature::from_reference(dex, FieldIdx(index)),
        MemberKind::Method => Signature::from_reference(dex, MethodIdx(index)),
    }
}

/// Finds `signature` among `entries`, whose indices refer to the pools of `dex`. Within one file, it compares
/// pool indices instead of strings.
#[inline]
fn find_pool_entry<'e>(
    dex: &DexFile<'_>,
    entries: &'e [(u32, AccessFlags)],
    signature: Signature<'_>,
) -> Option<&'e (u32, AccessFlags)> {
    match signature {
        Signature::Field(other_dex, target) if dex.is_same_file(other_dex) => {
            binary_search(entries, |&(index, _)| {
                dex.field_id(FieldIdx(index))
                    .map(|field| (field.name, field.ty).cmp(&(target.name, target.ty)))
            })
        }
        Signature::Method(other_dex, target) if dex.is_same_file(other_dex) => {
            binary_search(entries, |&(index, _)| {
                let method = dex.method_id(MethodIdx(index))?;
                Ok((method.name, method.proto).cmp(&(target.name, target.proto)))
            })
        }
        _ => find_by_content(entries, signature, |&(index, _)| {
            read_pool_signature(dex, signature.kind(), index)
        }),
    }
}

/// Finds `signature` among the sorted `entries` by comparing names and type descriptors.
fn find_by_content<'e: 's, 's, T>(
    entries: &'e [T],
    signature: Signature<'_>,
    read_signature: impl Fn(&'e T) -> Result<Signature<'s>>,
) -> Option<&'e T> {
    let name = signature.name().ok()?;
    binary_search(entries, |entry| {
        let declared = read_signature(entry)?;
        match declared.name()?.cmp(&name) {
            Ordering::Equal => declared.compare_types(signature),
            order => Ok(order),
        }
    })
}

/// Finds the entry for which `compare` returns `Equal`. An unreadable entry never matches.
#[inline]
fn binary_search<'e, T>(entries: &'e [T], compare: impl Fn(&'e T) -> Result<Ordering>) -> Option<&'e T> {
    let index = entries.binary_search_by(|entry| compare(entry).unwrap_or(Ordering::Less)).ok()?;
    Some(&entries[index])
}
