//! Matches each member to its entry in the mapping. Every rule applies in both directions, so that a rename can be
//! reversed.

use std::hash::Hash;

use dexsmith_analysis::hierarchy::MemberKind;
use dexsmith_dex::{Mutf8, descriptor};
use foldhash::{HashMap, HashMapExt, HashSet};
use rayon::prelude::*;

use super::classes::ClassRenames;
use super::mapping::{MappedMember, Mapping};
use super::symbols::{MemberId, MemberType, SymbolTable, TypeId};
use super::{Direction, SkipReason};

/// The maximum length of the names that R8 and ProGuard generate, unless one hierarchy has thousands of methods.
const MAX_MINIFIED_NAME_LENGTH: usize = 2;
/// Small enough that a thread which starts late can still steal a task.
const CLASSES_PER_TASK: usize = 128;

/// The mapping's request for one member.
#[derive(Debug, Clone, Copy)]
pub(super) struct Proposal<'m> {
    pub member: MemberId,
    /// The requested name, or `None` if the mapping has several.
    pub name: Option<&'m [u8]>,
    pub skip_reason: Option<SkipReason>,
    /// Whether the entry may describe a method that R8 inlined into the member. Such an entry names another class,
    /// and has an obfuscated name that is too long to be generated.
    pub may_be_inlined: bool,
}

/// A member entry of the mapping, in the direction of the rename.
struct MappingEntry<'m> {
    old_name: &'m [u8],
    new_name: &'m [u8],
    /// `None` if the program has no such type or prototype.
    ty: Option<MemberType>,
    kind: MemberKind,
    may_be_inlined: bool,
}

/// The name that the mapping entries with one key give.
#[derive(Clone, Copy)]
struct NameCandidate<'m> {
    /// `None` if the entries disagree.
    name: Option<&'m [u8]>,
    entry_count: u32,
    may_be_inlined: bool,
}

impl<'m> NameCandidate<'m> {
    fn to_proposal(self, member: MemberId, skip_reason: Option<SkipReason>) -> Proposal<'m> {
        Proposal { member, name: self.name, skip_reason, may_be_inlined: self.may_be_inlined }
    }
}

/// Groups `entries` by key. `key_fn` returns an entry's key and the name that it gives.
fn collect_candidates<'e, 'm: 'e, K: Hash + Eq>(
    entries: impl Iterator<Item = &'e MappingEntry<'m>>,
    key_fn: impl Fn(&MappingEntry<'m>) -> (K, &'m [u8]),
) -> HashMap<K, NameCandidate<'m>> {
    let mut candidates = HashMap::<K, NameCandidate<'m>>::with_capacity(entries.size_hint().0);
    for entry in entries {
        let (key, name) = key_fn(entry);
        candidates
            .entry(key)
            .and_modify(|candidate| {
                candidate.name = candidate.name.filter(|&previous_name| previous_name == name);
                candidate.entry_count += 1;
            })
            .or_insert(NameCandidate {
                name: Some(name),
                entry_count: 1,
                may_be_inlined: entry.may_be_inlined,
            });
    }
    candidates
}

/// Returns a proposal for each member that `mapping` lists.
pub(super) fn match_members<'m>(
    mapping: &'m Mapping,
    direction: Direction,
    symbols: &SymbolTable<'m>,
    classes: &ClassRenames<'m>,
) -> Vec<Proposal<'m>> {
    if mapping.classes.iter().all(|class| class.members.is_empty()) {
        return Vec::new();
    }
    let type_resolver = MappedTypeResolver::new(mapping, direction, symbols, classes);
    let match_class = |type_buffer: &mut Vec<TypeId>, class: TypeId| {
        let mut entries = Vec::new();
        for mapped_class in classes.get_mapped_classes(class) {
            entries.extend(mapped_class.members.iter().map(|member| {
                let (old_name, new_name) = direction.to_old_and_new(member.original, member.obfuscated);
                MappingEntry {
                    old_name: mapping.get_text(old_name),
                    new_name: mapping.get_text(new_name),
                    ty: type_resolver.resolve_member_type(member, type_buffer),
                    kind: if member.parameters.is_some() { MemberKind::Method } else { MemberKind::Field },
                    may_be_inlined: member.is_moved
                        && member.obfuscated.range().len() > MAX_MINIFIED_NAME_LENGTH,
                }
            }));
        }
        if entries.is_empty() {
            Vec::new()
        } else {
            match_class_members(symbols, &symbols.types[class].members, &entries)
        }
    };
    let classes = (0..symbols.types.len()).into_par_iter().with_max_len(CLASSES_PER_TASK);
    classes.map_init(Vec::new, match_class).collect::<Vec<_>>().concat()
}

/// Matches `members` to `entries` by name and type, and then matches the remainder of both by name alone.
fn match_class_members<'m>(
    symbols: &SymbolTable<'m>,
    members: &[MemberId],
    entries: &[MappingEntry<'m>],
) -> Vec<Proposal<'m>> {
    let get_signature = |member: MemberId| {
        let key = symbols.members[member].key;
        (symbols.names[key.name], key.ty)
    };
    let by_old_signature =
        collect_candidates(entries.iter(), |entry| ((entry.old_name, entry.ty), entry.new_name));
    let by_new_signature =
        collect_candidates(entries.iter(), |entry| ((entry.new_name, entry.ty), entry.old_name));
    let has_shared_target = by_new_signature.len() < entries.len();
    let (mut proposals, mut unmatched_members) = (Vec::with_capacity(members.len()), Vec::new());
    for &member in members {
        let (name, ty) = get_signature(member);
        if name.starts_with(b"<") {
            continue;
        }
        let Some(candidate) = by_old_signature.get(&(name, Some(ty))) else {
            unmatched_members.push(member);
            continue;
        };
        let skip_reason = match candidate.name {
            None => Some(SkipReason::Ambiguous),
            Some(new_name) if has_shared_target && by_new_signature[&(new_name, Some(ty))].name.is_none() => {
                Some(SkipReason::Collision)
            }
            Some(_) => None,
        };
        proposals.push(candidate.to_proposal(member, skip_reason));
    }
    if unmatched_members.is_empty() || proposals.len() == entries.len() {
        return proposals;
    }

    let matched_signatures =
        HashSet::from_iter(proposals.iter().map(|proposal| get_signature(proposal.member)));
    let unmatched_signatures =
        HashSet::from_iter(unmatched_members.iter().map(|&member| get_signature(member)));
    // A mapping entry also counts as matched if a member already has its target name.
    let unmatched_entries = entries.iter().filter(|entry| {
        entry.ty.is_none_or(|ty| {
            !matched_signatures.contains(&(entry.old_name, ty))
                && !unmatched_signatures.contains(&(entry.new_name, ty))
        })
    });
    let by_old_name =
        collect_candidates(unmatched_entries.clone(), |entry| ((entry.old_name, entry.kind), entry.new_name));
    let by_new_name =
        collect_candidates(unmatched_entries, |entry| ((entry.new_name, entry.kind), entry.old_name));
    let mut overload_counts = HashMap::<_, u32>::default();
    for (name, ty) in unmatched_members.iter().map(|&member| get_signature(member)) {
        *overload_counts.entry((name, ty.kind())).or_default() += 1;
    }
    for member in unmatched_members {
        let (name, ty) = get_signature(member);
        let Some(candidate) = by_old_name.get(&(name, ty.kind())) else { continue };
        let is_reversible = |new_name| {
            overload_counts[&(name, ty.kind())] <= candidate.entry_count
                && by_new_name[&(new_name, ty.kind())].name.is_some()
                && !overload_counts.contains_key(&(new_name, ty.kind()))
                && !by_new_signature.contains_key(&(new_name, Some(ty)))
        };
        let skip_reason = (!candidate.name.is_some_and(is_reversible)).then_some(SkipReason::Ambiguous);
        proposals.push(candidate.to_proposal(member, skip_reason));
    }
    proposals
}

/// Converts the type names of a mapping to the program's types.
struct MappedTypeResolver<'r> {
    mapping: &'r Mapping,
    symbols: &'r SymbolTable<'r>,
    /// The program's types by their original Java names.
    by_original_name: HashMap<Vec<u8>, TypeId>,
    /// The program's types by their obfuscated descriptors. It is empty unless the mapping has a residual signature.
    by_obfuscated_descriptor: HashMap<Vec<u8>, TypeId>,
}

impl<'r> MappedTypeResolver<'r> {
    fn new(
        mapping: &'r Mapping,
        direction: Direction,
        symbols: &'r SymbolTable<'r>,
        classes: &ClassRenames<'_>,
    ) -> Self {
        let mut members = mapping.classes.iter().flat_map(|class| &class.members);
        let has_residual_signature = members.any(|member| member.residual_signature.is_some());
        let (mut by_original_name, mut by_obfuscated_descriptor) =
            (HashMap::with_capacity(symbols.types.len()), HashMap::new());
        for (ty, symbol) in symbols.types.iter().enumerate() {
            let (old_element, new_element) =
                (symbols.descriptors[symbol.element], classes.get_requested_descriptor(symbol.element));
            let dimensions = symbols.descriptors[ty].len() - old_element.len();
            let (original, obfuscated) =
                direction.to_old_and_new(old_element, new_element.unwrap_or(old_element));
            // A class that the mapping lists takes precedence over an unlisted one with the same name.
            let insert = |types: &mut HashMap<Vec<u8>, TypeId>, name| match new_element {
                Some(_) => _ = types.insert(name, ty),
                None => _ = types.entry(name).or_insert(ty),
            };
            let mut original_name = descriptor::to_java_name(Mutf8::new(original));
            (0..dimensions).for_each(|_| original_name.push_str("[]"));
            insert(&mut by_original_name, original_name.into_bytes());
            if has_residual_signature {
                insert(
                    &mut by_obfuscated_descriptor,
                    [&symbols.descriptors[ty][..dimensions], obfuscated].concat(),
                );
            }
        }
        Self { mapping, symbols, by_original_name, by_obfuscated_descriptor }
    }

    /// Returns the type of `member`, or `None` if the program has no such type. `types` is a scratch buffer.
    fn resolve_member_type(&self, member: &MappedMember, types: &mut Vec<TypeId>) -> Option<MemberType> {
        types.clear();
        let mut push_type = |known_types: &HashMap<Vec<u8>, TypeId>, name: &[u8]| {
            known_types.get(name).map(|&ty| types.push(ty))
        };
        match (member.residual_signature.map(|span| self.mapping.get_text(span)), member.parameters) {
            (Some(field_type), None) => push_type(&self.by_obfuscated_descriptor, field_type)?,
            (Some(method_descriptor), Some(_)) => {
                let (parameters, return_type) = descriptor::split_method(Mutf8::new(method_descriptor))?;
                for ty in [return_type].into_iter().chain(parameters) {
                    push_type(&self.by_obfuscated_descriptor, ty.as_bytes())?;
                }
            }
            (None, parameters) => {
                push_type(&self.by_original_name, self.mapping.get_text(member.ty))?;
                let (parameters, mut start) =
                    (parameters.map_or(&[][..], |span| self.mapping.get_text(span)), 0);
                for end in memchr::memchr_iter(b',', parameters).chain([parameters.len()]) {
                    if end > start {
                        push_type(&self.by_original_name, parameters[start..end].trim_ascii())?;
                    }
                    start = end + 1;
                }
            }
        }
        match member.parameters {
            None => Some(MemberType::Field(types[0] as u32)),
            Some(_) => {
                self.symbols.protos.get_index_of(&types[..]).map(|proto| MemberType::Method(proto as u32))
            }
        }
    }
}
