//! Finds the API level that is guaranteed at an instruction of new code.

use std::cell::OnceCell;

use dexsmith_analysis::cfg::{ControlFlowGraph, GraphOptions};
use dexsmith_analysis::dataflow::{ImpliedLevels, SdkLevels};
use dexsmith_analysis::hierarchy::{ClassId, Member, Signature};
use dexsmith_analysis::{ClassDefLocation, Hierarchy};
use dexsmith_base::{Budget, BudgetKind, Result};
use dexsmith_dex::{AccessFlags, CodeOff, MethodIdx, Pool};
use foldhash::HashMap;

use super::scan::{CodeSite, ReferenceUse, for_each_use};
use crate::limits::{MAX_GUARD_CALL_DEPTH, MAX_GUARD_PREDICATE_LENGTH};

/// A method of the app, as its class and its index in the pool of the DEX file that defines the class.
type MethodKey = (ClassId, u32);

/// An `SDK_INT` check guards an instruction if it is in the same method, in a predicate that the method calls, or
/// before every call of the method in the changed classes. An override of a platform method is called only on the
/// releases that have it.
pub(super) struct GuardFinder<'g> {
    hierarchy: &'g Hierarchy<'g>,
    changed_classes: &'g [ClassDefLocation],
    call_sites: OnceCell<HashMap<MethodKey, Vec<ReferenceUse>>>,
    /// The graph and the levels of each method that has been analyzed, by DEX index and code offset. `None` if the
    /// method is too large.
    methods: HashMap<(usize, CodeOff), Option<(ControlFlowGraph, SdkLevels)>>,
    predicates: HashMap<MethodKey, Option<ImpliedLevels>>,
    /// The level at which each method is entered, by the remaining call depth.
    entry_levels: HashMap<(MethodKey, usize), u32>,
    budget: Budget,
}

impl<'g> GuardFinder<'g> {
    pub fn new(hierarchy: &'g Hierarchy<'g>, changed_classes: &'g [ClassDefLocation]) -> Self {
        Self {
            hierarchy,
            changed_classes,
            call_sites: OnceCell::new(),
            methods: HashMap::default(),
            predicates: HashMap::default(),
            entry_levels: HashMap::default(),
            budget: Budget::new(BudgetKind::Verifying, hierarchy.files()),
        }
    }

    /// Returns true if `usage` runs only on devices with at least `level`.
    pub fn is_guarded(&mut self, usage: &ReferenceUse, level: u32) -> Result<bool> {
        // A supertype is needed when the class is loaded, so the uses of the class are checked instead.
        let Some(site) = usage.site else { return Ok(true) };
        Ok(self.find_local_level(usage.class, site)? >= level
            || self.find_entry_level(usage.class, site.method, MAX_GUARD_CALL_DEPTH)? >= level)
    }

    /// Returns the level that the method of `site` has checked for.
    fn find_local_level(&mut self, class: ClassDefLocation, site: CodeSite) -> Result<u32> {
        let key = (class.dex_index, site.code);
        if !self.methods.contains_key(&key) {
            let analysis = self.analyze_code(class.dex_index, site.code, true)?;
            self.methods.insert(key, analysis);
        }
        let Some((graph, levels)) = &self.methods[&key] else { return Ok(0) };
        Ok(graph.find_instruction_index(site.address).map_or(0, |index| levels.level_before(index)))
    }

    fn analyze_code(
        &mut self,
        dex_index: usize,
        offset: CodeOff,
        follows_calls: bool,
    ) -> Result<Option<(ControlFlowGraph, SdkLevels)>> {
        let dex = &self.hierarchy.files()[dex_index];
        let (code, mut graph) = (dex.code(offset)?, ControlFlowGraph::new(GraphOptions::default()));
        if graph.build_from_code(&code).is_err() {
            return Ok(None);
        }
        self.budget
            .charge(size_of_val(code.units()) + graph.block_count() * usize::from(code.registers()))?;
        let analyze_callee =
            |method| follows_calls.then(|| self.analyze_predicate(dex_index, method)).flatten();
        Ok(SdkLevels::compute(&graph, dex, code.registers(), analyze_callee).map(|levels| (graph, levels)))
    }

    /// Returns what the result of `method` implies, if it is a short boolean method of the app.
    fn analyze_predicate(&mut self, dex_index: usize, method: MethodIdx) -> Option<ImpliedLevels> {
        let (hierarchy, dex) = (self.hierarchy, &self.hierarchy.files()[dex_index]);
        let return_type =
            dex.descriptor(dex.proto(dex.method_id(method).ok()?.proto).ok()?.return_type).ok()?;
        let Member { class, index, .. } =
            hierarchy.resolve_reference(dex, method).found().filter(|_| return_type == "Z")?;
        if let Some(&levels) = self.predicates.get(&(class, index)) {
            return levels;
        }
        let location = hierarchy.location(class).filter(|_| hierarchy.has_known_members(class))?;
        let dex = &hierarchy.files()[location.dex_index];
        let mut members =
            dex.class_data(&dex.class_defs()[location.class_def_index]).ok()?.map_while(Result::ok);
        let offset = members
            .find(|member| member.list.has_methods() && member.index == index)
            .and_then(|member| member.code);
        let offset = offset.filter(|&offset| {
            dex.code(offset).is_ok_and(|code| code.units().len() <= MAX_GUARD_PREDICATE_LENGTH)
        });
        let analysis = offset.and_then(|offset| self.analyze_code(location.dex_index, offset, false).ok()?);
        *self.predicates.entry((class, index)).or_insert(analysis.map(|(_, levels)| levels.result()))
    }

    /// Returns the lowest level at which `method` of the class at `location` is called. `remaining_depth` limits the
    /// length of the call chains, and so ends recursion.
    fn find_entry_level(
        &mut self,
        location: ClassDefLocation,
        method: MethodIdx,
        remaining_depth: usize,
    ) -> Result<u32> {
        let (hierarchy, dex) = (self.hierarchy, &self.hierarchy.files()[location.dex_index]);
        let signature = Signature::from_reference(dex, method)?;
        let Some(class) = hierarchy.find_type(dex, dex.class_defs()[location.class_def_index].ty()) else {
            return Ok(0);
        };
        let key = ((class, method.0), remaining_depth);
        if let Some(&level) = self.entry_levels.get(&key) {
            return Ok(level);
        }
        let is_virtual = hierarchy.declared_member(class, signature).is_some_and(|member| {
            !member.access.intersects(AccessFlags::STATIC | AccessFlags::PRIVATE | AccessFlags::CONSTRUCTOR)
        });
        let mut levels =
            Vec::from_iter(hierarchy.find_member_api_level(class, signature).filter(|_| is_virtual));
        if levels.is_empty() && remaining_depth > 0 {
            for call in self.load_call_sites()?.get(&key.0).cloned().unwrap_or_default() {
                let Some(site) = call.site else { continue };
                let caller_level = self.find_entry_level(call.class, site.method, remaining_depth - 1)?;
                levels.push(self.find_local_level(call.class, site)?.max(caller_level));
            }
        }
        let level = levels.into_iter().min().unwrap_or(0).max(hierarchy.find_class_api_level(class));
        Ok(*self.entry_levels.entry(key).or_insert(level))
    }

    /// Returns the calls in the changed classes, by the method that they resolve to.
    fn load_call_sites(&self) -> Result<&HashMap<MethodKey, Vec<ReferenceUse>>> {
        if let Some(call_sites) = self.call_sites.get() {
            return Ok(call_sites);
        }
        let (hierarchy, mut call_sites) = (self.hierarchy, HashMap::<_, Vec<_>>::default());
        let (mut targets, mut budget) = (HashMap::default(), self.budget.local());
        for &location in self.changed_classes {
            for_each_use(hierarchy.files(), location, &mut budget, |usage| {
                if usage.reference.pool != Pool::Method {
                    return;
                }
                let resolve = || {
                    hierarchy
                        .resolve_reference(&hierarchy.files()[location.dex_index], usage.reference)
                        .candidate()
                };
                if let Some(target) =
                    *targets.entry((location.dex_index, usage.reference.index)).or_insert_with(resolve)
                    && target.class.to_platform_class().is_none()
                {
                    call_sites.entry((target.class, target.index)).or_default().push(usage);
                }
            })?;
        }
        Ok(self.call_sites.get_or_init(|| call_sites))
    }
}
