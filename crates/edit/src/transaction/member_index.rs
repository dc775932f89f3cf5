//! Finds the members of a large class without scanning it, so that many edits of one class take linear time.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use dexsmith_base::{Mutf8, Mutf8Buf, Result};
use dexsmith_dex::{Class, DexFile, Field, FieldIdx, Method, MethodIdx, Pool, Reference, StringIdx, Value};
use dexsmith_search::Selector;
use foldhash::HashMap;
use foldhash::fast::RandomState;

use crate::limits::{MAX_SCANS_WITHOUT_INDEX, MIN_INDEXED_MEMBERS};
use crate::{EntryId, Transaction};

/// The hash of a property by which a member can be looked up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct MemberKey(u64);

#[derive(Hash)]
enum MemberProperty<'p> {
    Name(Mutf8<'p>),
    Signature { name: Mutf8<'p>, descriptor: Mutf8<'p> },
    LoadsString(Mutf8<'p>),
    Calls { name: Mutf8<'p> },
    UsesMethodHandle,
}

impl From<MemberProperty<'_>> for MemberKey {
    fn from(property: MemberProperty<'_>) -> Self {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        Self(HASHER.hash_one(property))
    }
}

impl MemberKey {
    /// Returns the key of the members with `name`, and with the type or prototype `descriptor` if it is given.
    pub fn for_declaration(name: Mutf8<'_>, descriptor: Option<Mutf8<'_>>) -> Self {
        descriptor
            .map_or(MemberProperty::Name(name), |descriptor| MemberProperty::Signature { name, descriptor })
            .into()
    }

    /// Returns the keys of the members of `class` that `selector` can match, or `None` if it can match any name.
    pub fn for_selector(selector: &Selector, class: Mutf8<'_>) -> Option<Vec<Self>> {
        let members = selector.list_exact_members(Some(class))?;
        Some(members.into_iter().map(|(name, descriptor)| Self::for_declaration(name, descriptor)).collect())
    }

    /// Returns the key of the methods that load the string `text`, and of the fields that have it as their value.
    pub fn for_string(text: Mutf8<'_>) -> Self {
        MemberProperty::LoadsString(text).into()
    }

    /// Returns the keys of the methods that may invoke a method with one of `names`.
    pub fn for_callers<'n>(names: impl IntoIterator<Item = Mutf8<'n>>) -> Vec<Self> {
        let calls = names.into_iter().map(|name| MemberProperty::Calls { name });
        calls.chain([MemberProperty::UsesMethodHandle]).map(Self::from).collect()
    }
}

/// The indices of a class's members, by key. Entries are only added, so some may be stale.
#[derive(Default)]
struct MemberIndex {
    /// The class as the input defines it, until the transaction changes it.
    input_class: Option<Class>,
    members: HashMap<(Pool, MemberKey), Vec<u32>>,
}

/// The indices of the classes that a transaction has scanned repeatedly.
#[derive(Default)]
pub(super) struct MemberIndices {
    scan_counts: HashMap<EntryId, usize>,
    indices: HashMap<EntryId, MemberIndex>,
}

impl MemberIndices {
    /// Drops the index of class `id`, whose whole definition has changed.
    pub fn invalidate(&mut self, id: EntryId) {
        if self.indices.remove(&id).is_some() {
            self.scan_counts.remove(&id);
        }
    }

    pub fn get_input_class(&self, id: EntryId) -> Option<&Class> {
        self.indices.get(&id)?.input_class.as_ref()
    }

    pub fn take_input_class(&mut self, id: EntryId) -> Option<Class> {
        self.indices.get_mut(&id)?.input_class.take()
    }
}

impl Transaction<'_> {
    /// Announces a lookup of members in each of the classes `ids`, and indexes those for which it pays off.
    pub(crate) fn prepare_member_lookup(&mut self, ids: &[EntryId]) -> Result<()> {
        for &id in ids {
            if self.is_indexed(id) || self.count_members(id) < MIN_INDEXED_MEMBERS {
                continue;
            }
            let scan_count = self.member_indices.scan_counts.entry(id).or_default();
            *scan_count += 1;
            if *scan_count > MAX_SCANS_WITHOUT_INDEX {
                let is_unchanged = self.get_unchanged_location(id).is_some();
                let input_class = is_unchanged.then(|| self.load_class(id)).transpose()?;
                let input_class = input_class.map(std::borrow::Cow::into_owned);
                self.member_indices.indices.insert(id, MemberIndex { input_class, ..MemberIndex::default() });
                let class = self.load_class(id)?;
                let (field_count, method_count) = (class.fields.len(), class.methods.len());
                self.index_members(id, Pool::Field, 0..field_count)?;
                self.index_members(id, Pool::Method, 0..method_count)?;
            }
        }
        Ok(())
    }

    /// Returns true if lookups in class `id` use an index.
    pub(crate) fn is_indexed(&self, id: EntryId) -> bool {
        self.member_indices.indices.contains_key(&id)
    }

    /// Returns ascending indices into the fields or methods of `class`, the current definition of `id`. They include
    /// every member that has one of `keys`, or all members if `keys` is `None`. The caller must test each.
    pub(crate) fn find_candidate_members(
        &self,
        id: EntryId,
        class: &Class,
        pool: Pool,
        keys: Option<&[MemberKey]>,
    ) -> Vec<usize> {
        let member_count = if pool == Pool::Field { class.fields.len() } else { class.methods.len() };
        let (Some(keys), Some(index)) = (keys, self.member_indices.indices.get(&id)) else {
            return (0..member_count).collect();
        };
        let candidates = keys.iter().filter_map(|&key| index.members.get(&(pool, key))).flatten();
        let mut candidates =
            Vec::from_iter(candidates.map(|&index| index as usize).filter(|&index| index < member_count));
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }

    /// Returns the key of the name and type of `member`, an entry of the field or method pool of `dex`.
    pub(crate) fn read_signature_key(&self, dex: &DexFile<'_>, member: Reference) -> Result<MemberKey> {
        Ok(self.read_declaration_keys(dex, member)?[1])
    }

    /// Adds the current keys of some members of class `id` to its index, if it has one.
    pub(super) fn index_members(
        &mut self,
        id: EntryId,
        pool: Pool,
        member_indices: impl IntoIterator<Item = usize>,
    ) -> Result<()> {
        if !self.is_indexed(id) {
            return Ok(());
        }
        let (class, mut entries) = (self.load_class(id)?, Vec::new());
        for member_index in member_indices {
            let (source, member, mut keys) = match pool {
                Pool::Field => {
                    let field = &class.fields[member_index];
                    let value = self.read_string_value(field);
                    self.charge(value.map_or(0, |text| text.as_bytes().len()))?;
                    (field.source, field.id.into(), Vec::from_iter(value.map(MemberKey::for_string)))
                }
                _ => {
                    let method = &class.methods[member_index];
                    (method.source, method.id.into(), self.read_code_keys(method))
                }
            };
            // No selector matches an unreadable member.
            keys.extend(self.read_declaration_keys(self.dex(source), member).into_iter().flatten());
            self.budget.check()?;
            entries.extend(keys.into_iter().map(|key| (key, member_index as u32)));
        }
        let index = self.member_indices.indices.entry(id).or_default();
        for (key, member_index) in entries {
            let members = index.members.entry((pool, key)).or_default();
            if members.last() != Some(&member_index) {
                members.push(member_index);
            }
        }
        Ok(())
    }

    /// Returns the initial value of `field`, if it is a readable string.
    pub(crate) fn read_string_value(&self, field: &Field) -> Option<Mutf8<'_>> {
        let dex = self.dex(field.value_source);
        let Value::String(string) = dex.value(field.value?).ok()?.token else { return None };
        dex.string(string).ok()
    }

    fn count_members(&self, id: EntryId) -> usize {
        let Some(location) = self.get_unchanged_location(id) else {
            return self.load_class(id).map_or(0, |class| class.fields.len() + class.methods.len());
        };
        let dex = &self.program.files()[location.dex_index];
        dex.class_data(&dex.class_defs()[location.class_def_index])
            .map_or(0, |data| data.counts().iter().sum())
    }

    /// Returns the key of the name of `member`, and the key of its name and type.
    fn read_declaration_keys(&self, dex: &DexFile<'_>, member: Reference) -> Result<[MemberKey; 2]> {
        let (name, ty) = match member.pool {
            Pool::Field => {
                dex.field_id(FieldIdx(member.index)).map(|id| (id.name, Reference::from(id.ty)))?
            }
            _ => dex.method_id(MethodIdx(member.index)).map(|id| (id.name, id.proto.into()))?,
        };
        let (name, mut descriptor) = (dex.string(name)?, Mutf8Buf::default());
        dex.write_reference(ty, &mut descriptor)?;
        self.charge(name.as_bytes().len() + descriptor.as_mutf8().as_bytes().len())?;
        Ok([None, Some(descriptor.as_mutf8())].map(|descriptor| MemberKey::for_declaration(name, descriptor)))
    }

    /// Returns the keys of the readable operands of `method`. It stops early if the budget is exhausted.
    fn read_code_keys(&self, method: &Method) -> Vec<MemberKey> {
        let (dex, mut keys) = (self.dex(method.code_source), Vec::new());
        let Ok(Some(code)) = self.read_code(method) else { return keys };
        _ = code.instructions().try_for_each_index(|operand| -> Result<()> {
            let Reference { pool, index } = operand.reference;
            let read_text = |string: Result<StringIdx>| match string.and_then(|string| dex.string(string)) {
                Ok(text) => self.charge(text.as_bytes().len()).map(|()| Some(text)),
                Err(_) => Ok(None),
            };
            let property = match pool {
                Pool::String => read_text(Ok(StringIdx(index)))?.map(MemberProperty::LoadsString),
                Pool::Method => read_text(dex.method_id(MethodIdx(index)).map(|id| id.name))?
                    .map(|name| MemberProperty::Calls { name }),
                Pool::MethodHandle | Pool::CallSite => Some(MemberProperty::UsesMethodHandle),
                Pool::Type | Pool::Proto | Pool::Field => None,
            };
            keys.extend(property.map(MemberKey::from));
            Ok(())
        });
        keys
    }
}
