//! Keeps reflection working where a constant string names a class or a member.
//!
//! The string gets the new name if reflection is its only use, and everything that it may name gets that one name.
//! Otherwise all that it may name keeps the old name.

mod apis;
mod callers;
mod lookups;
mod scopes;

use dexsmith_analysis::Program;
use dexsmith_analysis::cfg::{ControlFlowGraph, GraphOptions};
use dexsmith_analysis::hierarchy::MemberKind;
use dexsmith_base::{Budget, InFile, Result, try_collect_ordered};
use dexsmith_dex::{AccessFlags, Body, DexFile, MethodIdx, Mutf8, Mutf8Buf, Node, StringIdx, descriptor};
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use self::apis::NameKind;
pub(super) use self::callers::CallIndex;
use self::callers::Caller;
use self::lookups::{MethodAnalysis, NameConstant, Sink};
use self::scopes::{is_declared_by_library, list_searched_classes, list_searched_members};
use super::Direction;
use super::classes::{ClassRenames, to_descriptor};
use super::members::MemberRenames;
use super::symbols::{MemberId, MemberKey, MemberType, NameId, SymbolTable, TypeId};
use crate::limits::{MAX_REFLECTION_WRAPPER_DEPTH, SYMBOL_COST};
use crate::{EntryId, SourceMap, Transaction};

/// The location of a `const-string`, with its operand.
#[derive(Debug, Clone, Copy)]
struct StringLoad {
    caller: Caller,
    address: u32,
    string: StringIdx,
}

/// A constant that names members.
struct MemberConstant {
    /// The instruction, if it may get another string.
    load: Option<StringLoad>,
    /// The members that it may name. There is at least one.
    targets: Vec<MemberId>,
    /// The other members that its lookups would find if they had the name.
    others: Vec<MemberId>,
}

/// The constants of a program that name its classes and members.
#[derive(Default)]
pub(super) struct ReflectedNames {
    /// The direction of the rename, if R8 wrote the mapping.
    r8_direction: Option<Direction>,
    /// The class names that may get another string, each with its class.
    class_constants: Vec<(StringLoad, TypeId)>,
    /// The classes that must keep their names.
    pub fixed_classes: Vec<TypeId>,
    member_constants: Vec<MemberConstant>,
    /// The kinds and names of members that a lookup in an unknown class may find.
    fixed_member_names: HashSet<(MemberKind, NameId)>,
    /// The names and prototypes of the methods that layouts may call.
    click_handlers: HashSet<(NameId, MemberType)>,
}

/// A `const-string` that gets another operand.
pub(super) struct StringEdit {
    load: StringLoad,
    new_text: Mutf8Buf,
}

impl ReflectedNames {
    /// Finds the constants that reach a reflection API, directly or through the app's own methods. `representatives`
    /// identifies the override group of each member.
    pub fn find(
        program: &Program<'_>,
        calls: &CallIndex,
        symbols: &SymbolTable<'_>,
        representatives: &[MemberId],
        r8_direction: Option<Direction>,
        budget: &Budget,
    ) -> Result<Self> {
        let _span = tracing::debug_span!("find reflected names").entered();
        let find_group = |dex_index: usize, method: MethodIdx| {
            Some(representatives[symbols.pool_maps[dex_index].get_member(method.into())?])
        };
        let (mut names, mut known_sinks) = (Self { r8_direction, ..Self::default() }, HashSet::default());
        let mut wrappers = HashMap::<MemberId, Vec<Sink>>::default();
        for depth in 0..=MAX_REFLECTION_WRAPPER_DEPTH {
            let get_sinks = |dex_index: usize, callee| match calls.apis[dex_index].get(&callee) {
                Some(&api) if depth == 0 => vec![api.into()],
                _ => find_group(dex_index, callee)
                    .and_then(|group| wrappers.get(&group))
                    .cloned()
                    .unwrap_or_default(),
            };
            let callers = calls.find_callers(|dex_index, callee| match depth {
                0 => calls.apis[dex_index].contains_key(&callee),
                _ => find_group(dex_index, callee).is_some_and(|group| wrappers.contains_key(&group)),
            });
            let create_graph = || ControlFlowGraph::new(GraphOptions::default());
            let results =
                try_collect_ordered(callers.par_iter().map_init(create_graph, |graph, &caller| {
                    let dex = &program.dexes()[caller.dex_index as usize];
                    let code = dex.file.code(caller.code).in_file(&dex.path)?;
                    // A graph that exceeds the limits is incomplete, but consistent.
                    _ = graph.build_from_code(&code);
                    budget.charge(8 * (graph.instructions().len() + graph.target_count()))?;
                    MethodAnalysis::new(symbols, (&dex.file, caller, &code), graph, budget)
                        .trace_names(|callee| get_sinks(caller.dex_index as usize, callee))
                        .map_err(|error| error.in_item(dex.file.item(caller.method)).in_file(&dex.path))
                }))?;
            wrappers.clear();
            for (caller, (constants, sinks)) in callers.into_iter().zip(results) {
                let (dex, mut is_editable) = (&program.files()[caller.dex_index as usize], None);
                for constant in constants {
                    let check_editable = || *is_editable.get_or_insert_with(|| is_liftable(dex, caller));
                    names.add_constant(dex, constant, check_editable, symbols, budget)?;
                }
                let Some(group) = find_group(caller.dex_index as usize, caller.method) else { continue };
                let new_sinks = sinks.into_iter().filter(|sink| known_sinks.insert((group, sink.clone())));
                new_sinks.for_each(|sink| wrappers.entry(group).or_default().push(sink));
            }
            if wrappers.is_empty() {
                break;
            }
        }
        Ok(names)
    }

    fn add_constant(
        &mut self,
        dex: &DexFile<'_>,
        NameConstant { caller, address, string, lookups, has_no_other_use }: NameConstant,
        is_editable: impl FnOnce() -> bool,
        symbols: &SymbolTable<'_>,
        budget: &Budget,
    ) -> Result<()> {
        // Dead code may contain invalid indices.
        let Ok(text) = dex.string(string).map(Mutf8::as_bytes) else { return Ok(()) };
        budget.charge(lookups.len() * (SYMBOL_COST + text.len()))?;
        let mut can_change = has_no_other_use && lookups.iter().all(|lookup| lookup.kind == lookups[0].kind);
        let (mut class, mut targets, mut others) = (None, Vec::new(), Vec::new());
        for lookup in &lookups {
            // R8 does not adapt these strings. A rename with its mapping is reversible only if it does not either.
            let r8_direction = self.r8_direction.filter(|_| lookup.scope.uses_class_loader);
            let repeats_obfuscation = r8_direction == Some(Direction::Obfuscate);
            can_change &= r8_direction.is_none();
            let (kind, names) = match lookup.kind {
                NameKind::Class if repeats_obfuscation => continue,
                NameKind::Class => {
                    class =
                        parse_class_name(text).and_then(|class| symbols.descriptors.get_index_of(&class[..]));
                    continue;
                }
                NameKind::Field => (MemberKind::Field, vec![text.to_vec()]),
                NameKind::Method => (MemberKind::Method, vec![text.to_vec()]),
                NameKind::Property => (MemberKind::Method, format_accessor_names(text).into()),
            };
            let names = Vec::from_iter(names.iter().filter_map(|name| symbols.names.get_index_of(&name[..])));
            let target_count = targets.len();
            if lookup.scope.is_unknown || repeats_obfuscation {
                self.fixed_member_names.extend(names.iter().map(|&name| (kind, name)));
            } else if !names.is_empty() {
                let classes = list_searched_classes(&lookup.scope, symbols, budget)?;
                can_change &= !is_declared_by_library(&classes, kind, text, symbols, budget)?;
                for member in list_searched_members(&classes, lookup, kind, symbols, budget)? {
                    if names.contains(&symbols.members[member].key.name) {
                        &mut targets
                    } else {
                        &mut others
                    }
                    .push(member);
                }
            }
            let is_in_app = !lookup.scope.includes_library
                && lookup.scope.classes.iter().all(|&class| symbols.is_app_class(class));
            can_change &= is_in_app && targets.len() > target_count && lookup.kind != NameKind::Property;
        }
        if class.is_none() && targets.is_empty() {
            return Ok(());
        }
        let load = (can_change && is_editable()).then_some(StringLoad { caller, address, string });
        match (class, load) {
            (Some(class), Some(load)) => self.class_constants.push((load, class)),
            (class, _) => self.fixed_classes.extend(class),
        }
        if !targets.is_empty() {
            self.member_constants.push(MemberConstant { load, targets, others });
        }
        Ok(())
    }

    /// Adds the method `names` that a `View` looks up in its context when it is clicked.
    pub fn add_click_handlers(&mut self, names: &[String], symbols: &SymbolTable<'_>) {
        let Some(view) = symbols.descriptors.get_index_of(&b"Landroid/view/View;"[..]) else { return };
        let names = names
            .iter()
            .filter_map(|name| symbols.names.get_index_of(Mutf8Buf::from(&**name).as_mutf8().as_bytes()));
        let names = HashSet::from_iter(names);
        for &MemberKey { name, ty, .. } in
            symbols.members.iter().map(|member| &member.key).take_while(|_| !names.is_empty())
        {
            if names.contains(&name)
                && matches!(ty, MemberType::Method(proto) if symbols.protos[proto as usize][1..] == [view])
            {
                self.click_handlers.insert((name, ty));
            }
        }
    }

    /// Returns true if the platform, or a lookup in an unknown class, may find `member` by its old name.
    pub fn may_be_looked_up(&self, symbols: &SymbolTable<'_>, member: MemberId) -> bool {
        let symbol = &symbols.members[member];
        let (kind, name) = (symbol.key.ty.kind(), symbol.key.name);
        let has_flag = |flag| symbol.access().contains(flag);
        let class_access = symbols.types[symbol.key.class].app_access.unwrap_or_default();
        // `Enum.valueOf`, `Parcel` and serialization look these up.
        let is_platform_lookup = match (kind, symbols.names[name]) {
            (MemberKind::Method, b"values") => {
                has_flag(AccessFlags::STATIC) && class_access.contains(AccessFlags::ENUM)
            }
            (MemberKind::Method, b"readObject" | b"readObjectNoData" | b"writeObject") => {
                has_flag(AccessFlags::PRIVATE)
            }
            (MemberKind::Method, b"readResolve" | b"writeReplace") => !has_flag(AccessFlags::STATIC),
            (MemberKind::Field, b"CREATOR" | b"serialVersionUID" | b"serialPersistentFields") => {
                has_flag(AccessFlags::STATIC)
            }
            _ => false,
        };
        is_platform_lookup
            || self.click_handlers.contains(&(name, symbol.key.ty))
            || self.fixed_member_names.contains(&(kind, name))
    }

    /// Returns the members that make a constant name something else, if each member had its name in `names`.
    pub fn find_conflicting_members(
        &self,
        symbols: &SymbolTable<'_>,
        names: &[NameId],
        budget: &Budget,
    ) -> Result<Vec<MemberId>> {
        let mut members = Vec::new();
        for MemberConstant { load, targets, others } in &self.member_constants {
            budget.charge(8 * (targets.len() + others.len()))?;
            let get_required_name = |member: MemberId| {
                if load.is_some() { names[targets[0]] } else { symbols.members[member].key.name }
            };
            let mut capturing_members =
                others.iter().filter(|&&other| names[other] == names[targets[0]]).peekable();
            if capturing_members.peek().is_some()
                || targets.iter().any(|&target| names[target] != get_required_name(target))
            {
                members.extend(targets.iter().chain(capturing_members));
            }
        }
        Ok(members)
    }

    /// Returns the constants that must change for the final names, sorted by location.
    pub fn list_edits(
        &self,
        program: &Program<'_>,
        symbols: &SymbolTable<'_>,
        classes: &ClassRenames<'_>,
        members: &MemberRenames,
    ) -> Vec<StringEdit> {
        let class_edits = self.class_constants.iter().filter_map(|&(load, class)| {
            let old_text =
                program.files()[load.caller.dex_index as usize].string(load.string).ok()?.as_bytes();
            let new_name =
                descriptor::to_java_name(Mutf8::new(classes.get_new_descriptor(class)?)).into_bytes();
            let new_text = match descriptor::split_array(Mutf8::new(old_text)) {
                (0, _) => new_name,
                (dimensions, _) => [&old_text[..dimensions], b"L", &new_name, b";"].concat(),
            };
            Some(StringEdit { load, new_text: Mutf8Buf::from_bytes(new_text) })
        });
        let member_edits = self.member_constants.iter().filter_map(|constant| {
            let new_name = symbols.names[members.get_new_name(constant.targets[0])?];
            Some(StringEdit { load: constant.load?, new_text: Mutf8::new(new_name).to_buf() })
        });
        let mut edits = Vec::from_iter(class_edits.chain(member_edits));
        edits.sort_unstable_by_key(StringEdit::get_location);
        edits
    }
}

impl StringEdit {
    fn get_location(&self) -> (EntryId, MethodIdx, u32) {
        (EntryId(self.load.caller.class_index as usize), self.load.caller.method, self.load.address)
    }

    /// Returns the index of the DEX that contains the instruction, and its old operand there.
    pub fn get_old_string(&self) -> (usize, StringIdx) {
        (self.load.caller.dex_index as usize, self.load.string)
    }
}

/// Applies `edits`, which are sorted by location, to the classes of `transaction`.
pub(super) fn apply_string_edits(transaction: &mut Transaction<'_>, edits: &[StringEdit]) -> Result<()> {
    let mut classes = Vec::from_iter(edits.iter().map(|edit| edit.get_location().0));
    classes.dedup();
    transaction.edit_classes(&classes, |transaction, builder, id, class| {
        for method in &mut class.methods {
            let find_bound =
                |address| edits.partition_point(|edit| edit.get_location() < (id, method.id, address));
            let edits = &edits[find_bound(0)..find_bound(u32::MAX)];
            if edits.first().is_none_or(|edit| method.code != Some(edit.load.caller.code)) {
                continue;
            }
            let Some(mut body) = builder.lift(transaction, method)? else { continue };
            for statement in &mut body.statements {
                if let Node::Instruction(load) = &mut statement.node
                    && let Ok(index) = edits.binary_search_by_key(&statement.origin, |edit| edit.load.address)
                {
                    load.index = builder.fragment.intern_string(edits[index].new_text.as_mutf8()).0;
                }
            }
            builder.set_method_body(method, &body)?;
        }
        Ok(Some((None::<SourceMap>, ())))
    })?;
    Ok(())
}

/// Returns true if the code of `caller` can be edited. An obfuscator may have put invalid instructions in it.
fn is_liftable(dex: &DexFile<'_>, caller: Caller) -> bool {
    Body::lift(dex, caller.code)
        .is_ok_and(|mut body| body.map_indices(|entry| dex.check_index(entry)).is_ok())
}

/// Returns the descriptor of the class that `name` denotes for `Class.forName`, or of its element type.
fn parse_class_name(name: &[u8]) -> Option<Vec<u8>> {
    let element = match descriptor::split_array(Mutf8::new(name)) {
        (0, _) => name,
        (_, element) => element.as_bytes().strip_prefix(b"L")?.strip_suffix(b";")?,
    };
    (!element.contains(&b'/')).then(|| to_descriptor(element))
}

/// Returns the names of the getter and the setter of an animated `property`.
fn format_accessor_names(property: &[u8]) -> [Vec<u8>; 2] {
    let (initial, rest) = property.split_at(property.len().min(1));
    [b"get", b"set"].map(|prefix| [prefix, &initial.to_ascii_uppercase()[..], rest].concat())
}
