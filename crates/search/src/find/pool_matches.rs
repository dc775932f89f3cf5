//! Computes which filters each entry of a DEX file's pools matches.

use dexsmith_base::{Budget, LocalBudget};
use dexsmith_dex::{
    CallSiteIdx, DexFile, FieldIdx, HandleKind, MethodHandleIdx, MethodIdx, Mutf8, PerPool, Pool, ProtoIdx,
    Reference, StringIdx, TypeIdx, Value, descriptor,
};

use super::inheritance::InheritedMemberMatcher;
use super::name_index::NameKey;
use super::number::LiteralBits;
use super::search::{ClassFilters, FilterId};
use super::{Filter, Search};
use crate::Result;
use crate::limits::POOL_MATCH_COST;

/// A linked list of matched filters for each pool entry. A link is one plus an index into `nodes`, or zero at the
/// end of a list.
#[derive(Debug, Default)]
pub(super) struct PoolMatches {
    /// The first link of each entry. The vector of a pool is empty if none of its entries matches.
    heads: PerPool<Vec<u32>>,
    /// A filter, and the next link.
    nodes: Vec<(FilterId, u32)>,
}

impl PoolMatches {
    pub fn compute(search: &Search<'_>, dex: &DexFile<'_>, budget: &Budget) -> Result<Self> {
        let _span = tracing::debug_span!("match_pools").entered();
        let mut matcher = PoolMatcher {
            search,
            dex,
            inherited_members: search
                .inheritance
                .as_ref()
                .map(|index| InheritedMemberMatcher::new(index, dex, budget)),
            budget: budget.local(),
            matches: Self::default(),
        };
        for (string, id) in search.string_filters.match_pool(dex, budget)? {
            matcher.record_match(string.into(), id);
        }
        if search.has_member_filters {
            let owners = matcher.match_types()?;
            matcher.match_protos()?;
            matcher.match_members(&owners)?;
            matcher.match_method_handles();
        }
        for (field, id) in search.resource_fields.match_pool(dex, &mut matcher.budget)? {
            matcher.record_match(field.into(), id);
        }
        matcher.match_call_sites()?;
        Ok(matcher.matches)
    }

    /// Returns the filters that `entry` matches.
    #[inline(always)]
    pub fn filters(&self, entry: impl Into<Reference>) -> impl Iterator<Item = FilterId> {
        let Reference { pool, index } = entry.into();
        let mut link = self.heads[pool].get(index as usize).copied().unwrap_or(0);
        std::iter::from_fn(move || {
            let (id, next_link) = self.nodes[link.checked_sub(1)? as usize];
            link = next_link;
            Some(id)
        })
    }

    /// Returns each filter once for every entry that matches it.
    pub fn all_filters(&self) -> impl Iterator<Item = FilterId> {
        self.nodes.iter().map(|&(id, _)| id)
    }

    /// Returns true if some entry of `pool` matches a filter.
    pub fn has_matches(&self, pool: Pool) -> bool {
        !self.heads[pool].is_empty()
    }

    /// Calls `visit` for each filter that `value`, one token of an encoded value, matches.
    #[inline]
    pub fn for_each_value_match(&self, search: &Search<'_>, value: Value, mut visit: impl FnMut(FilterId)) {
        if let Some(entry) = value.reference() {
            // A value that names a member does not call, read or write it.
            let is_member = matches!(entry.pool, Pool::Field | Pool::Method);
            self.filters(entry)
                .filter(|&id| !is_member || matches!(search.filter(id), Filter::Uses(_)))
                .for_each(visit);
        } else {
            let filters = LiteralBits::from_value(value).filter_map(|bits| search.number_filters.get(&bits));
            filters.flatten().for_each(|&id| visit(id));
        }
    }
}

/// A type of the file, with the filters that may select a member reference which names it.
struct MemberOwner<'a> {
    descriptor: Mutf8<'a>,
    /// The filters whose selector matches `descriptor`, and members of any name.
    direct_filters: Vec<FilterId>,
    /// Whether a filter with a wildcard matches `descriptor`, and members of certain names.
    has_named_wildcard_filter: bool,
    class_filters: Option<&'a ClassFilters>,
}

/// Matches the pools in dependency order, because an entry matches every filter of its components. A malformed
/// entry matches nothing.
struct PoolMatcher<'a> {
    search: &'a Search<'a>,
    dex: &'a DexFile<'a>,
    inherited_members: Option<InheritedMemberMatcher<'a>>,
    budget: LocalBudget<'a>,
    matches: PoolMatches,
}

impl<'a> PoolMatcher<'a> {
    fn record_match(&mut self, entry: Reference, id: FilterId) {
        let heads = &mut self.matches.heads[entry.pool];
        if heads.is_empty() {
            *heads = vec![0; self.dex.count(entry.pool)];
        }
        let head = &mut heads[entry.index as usize];
        self.matches.nodes.push((id, *head));
        *head = self.matches.nodes.len() as u32;
    }

    /// Records that `entry` matches each distinct filter in `matched`, and clears `matched`.
    #[inline]
    fn record_matches(&mut self, entry: impl Into<Reference>, matched: &mut Vec<FilterId>) {
        if !matched.is_empty() {
            let entry = entry.into();
            matched.sort_unstable();
            matched.dedup();
            matched.drain(..).for_each(|id| self.record_match(entry, id));
        }
    }

    /// Matches each type against the [`Filter::Uses`] filters. Returns the types as owners, by type index.
    fn match_types(&mut self) -> Result<Vec<MemberOwner<'a>>> {
        let (search, mut matched) = (self.search, Vec::new());
        let create_owner = |descriptor| {
            let class_filters = search.class_filters(descriptor);
            let exact_filters = class_filters.iter().flat_map(|filters| filters.direct.get(None));
            let matches_owner = |id: &FilterId| {
                search
                    .filter(*id)
                    .member_selector()
                    .is_some_and(|selector| selector.matches_owner(descriptor))
            };
            MemberOwner {
                descriptor,
                direct_filters: exact_filters
                    .chain(search.wildcard_filters.get(None).filter(matches_owner))
                    .collect(),
                has_named_wildcard_filter: search.wildcard_filters.iter_named().any(|id| matches_owner(&id)),
                class_filters,
            }
        };
        let add_uses_filters = |owner: &MemberOwner<'_>, matched: &mut Vec<FilterId>| {
            matched.extend(owner.direct_filters.iter().filter(|&&id| {
                matches!(search.filter(id), Filter::Uses(selector) if selector.matches_class(owner.descriptor))
            }));
        };
        let mut owners = Vec::with_capacity(self.dex.count(Pool::Type));
        for ty in self.dex.indices::<TypeIdx>() {
            let descriptor = self.dex.descriptor(ty).unwrap_or_default();
            self.budget.charge(descriptor.as_bytes().len())?;
            let owner = create_owner(descriptor);
            add_uses_filters(&owner, &mut matched);
            if let (1.., element) = descriptor::split_array(descriptor) {
                add_uses_filters(&create_owner(element), &mut matched);
            }
            self.record_matches(ty, &mut matched);
            owners.push(owner);
        }
        Ok(owners)
    }

    fn match_protos(&mut self) -> Result<()> {
        if !self.matches.has_matches(Pool::Type) {
            return Ok(());
        }
        let mut matched = Vec::new();
        for index in self.dex.indices::<ProtoIdx>() {
            let Ok(proto) = self.dex.proto(index) else { continue };
            matched.extend(
                proto.parameters.iter().chain([proto.return_type]).flat_map(|ty| self.matches.filters(ty)),
            );
            self.budget.charge(2 * proto.parameters.len() + POOL_MATCH_COST * matched.len())?;
            self.record_matches(index, &mut matched);
        }
        Ok(())
    }

    fn match_members(&mut self, owners: &[MemberOwner<'_>]) -> Result<()> {
        let (dex, mut matched, has_type_matches) =
            (self.dex, Vec::new(), self.matches.has_matches(Pool::Type));
        let mut match_member =
            |member: Reference, class: TypeIdx, name: StringIdx, member_type: Reference| {
                let Some(owner) = owners.get(class.index()) else { return Ok(()) };
                let has_selectors = owner.class_filters.is_some()
                    || owner.has_named_wildcard_filter
                    || !owner.direct_filters.is_empty();
                if has_type_matches || has_selectors {
                    matched.extend(self.matches.filters(class).chain(self.matches.filters(member_type)));
                    if has_selectors {
                        self.match_member_selectors(member, name, owner, &mut matched)?;
                    }
                    self.record_matches(member, &mut matched);
                }
                Result::<()>::Ok(())
            };
        for index in dex.indices::<FieldIdx>() {
            let field = dex.field_id(index)?;
            match_member(index.into(), field.class, field.name, field.ty.into())?;
        }
        for index in dex.indices::<MethodIdx>() {
            let method = dex.method_id(index)?;
            match_member(index.into(), method.class, method.name, method.proto.into())?;
        }
        Ok(())
    }

    /// Appends to `matched` the filters whose selector matches `member`, in `owner` itself or by inheritance.
    fn match_member_selectors(
        &mut self,
        member: Reference,
        name: StringIdx,
        owner: &MemberOwner<'_>,
        matched: &mut Vec<FilterId>,
    ) -> Result<()> {
        let search = self.search;
        let has_named_filter = owner.has_named_wildcard_filter || owner.class_filters.is_some();
        let name = has_named_filter.then(|| self.dex.string(name).ok()).flatten();
        self.budget.charge(name.map_or(0, |name| name.as_bytes().len()))?;
        let key = name.map(NameKey::new);
        let indices =
            owner.class_filters.map(|filters| &filters.direct).into_iter().chain([&search.wildcard_filters]);
        let named_filters = indices.filter(|_| key.is_some()).flat_map(|index| index.get(key));
        for id in owner.direct_filters.iter().copied().chain(named_filters) {
            if let Some(selector) = self.search.filter(id).get_selector_for_pool(member.pool)
                && selector.matches_member_in(Some(owner.descriptor), self.dex, member, &mut self.budget)?
            {
                matched.push(id);
            }
        }
        let Some(ClassFilters { inherited, .. }) = owner.class_filters.filter(|_| key.is_some()) else {
            return Ok(());
        };
        for (id, class) in inherited.get(None).chain(inherited.get(key)) {
            if self.search.filter(id).get_selector_for_pool(member.pool).is_some()
                && let Some(inherited_members) = &mut self.inherited_members
                && inherited_members.matches(class, member)?
            {
                matched.push(id);
            }
        }
        Ok(())
    }

    fn match_method_handles(&mut self) {
        let mut matched = Vec::new();
        for index in self.dex.indices::<MethodHandleIdx>() {
            let Ok(handle) = self.dex.method_handle(index) else { continue };
            let is_write = matches!(handle.kind, HandleKind::StaticPut | HandleKind::InstancePut);
            let member_filters = self.matches.filters(handle.reference());
            matched
                .extend(member_filters.filter(|&id| self.search.filter(id).accepts_field_access(is_write)));
            self.record_matches(index, &mut matched);
        }
    }

    /// A call site matches every filter of its values, such as the body of a lambda or the recipe of a string
    /// concatenation.
    fn match_call_sites(&mut self) -> Result<()> {
        let mut matched = Vec::new();
        for index in self.dex.indices::<CallSiteIdx>() {
            let Ok(values) = self.dex.call_site(index) else { continue };
            let match_value =
                |value| self.matches.for_each_value_match(self.search, value, |id| matched.push(id));
            // A malformed call site is matched as far as it can be read. Only a budget error is fatal.
            if values.walk(&mut self.budget, match_value).is_err() {
                self.budget.flush()?;
            }
            self.budget.charge(POOL_MATCH_COST * matched.len())?;
            self.record_matches(index, &mut matched);
        }
        Ok(())
    }
}
