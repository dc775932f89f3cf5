//! Finds the classes and members that must become public because a rename splits their package.

use dexsmith_analysis::Program;
use dexsmith_analysis::cfg::{ControlFlowGraph, GraphOptions};
use dexsmith_analysis::dataflow::{DefUseChains, Definition, writes_register};
use dexsmith_analysis::hierarchy::ClassId;
use dexsmith_base::{Budget, InFile, LocalBudget, Result, try_collect_ordered};
use dexsmith_dex::raw::ClassDef;
use dexsmith_dex::{
    AccessFlags, CallSiteIdx, Code, DexFile, FieldIdx, MethodHandleIdx, MethodIdx, OpcodeKind, Pool,
    ProtoIdx, Reference, TypeIdx,
};
use foldhash::HashSet;
use rayon::prelude::*;

use super::linkage::Overrides;
use super::packages::Packages;
use super::symbols::{MemberId, MemberSymbol, PoolToSymbolMap, SymbolTable, TypeId};

/// The classes and members that become public.
pub(super) struct Widening {
    /// Whether each type becomes public.
    pub classes: Vec<bool>,
    /// Whether each member becomes public.
    pub members: Vec<bool>,
    /// The members that require widening, each with a class that accesses or overrides it across a split package.
    pub causes: Vec<(MemberId, TypeId)>,
}

/// An access that was within one package, and crosses packages after the rename.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum RequiredAccess {
    Class(TypeId),
    Member { member: MemberId, accessor: TypeId },
}

impl Widening {
    pub fn find(
        program: &Program<'_>,
        symbols: &SymbolTable<'_>,
        packages: &Packages,
        overrides: &Overrides,
        budget: &Budget,
    ) -> Result<Self> {
        let mut widening = Self {
            classes: vec![false; symbols.types.len()],
            members: vec![false; symbols.members.len()],
            causes: Vec::new(),
        };
        if !packages.has_split {
            return Ok(widening);
        }
        let get_class = |member: MemberId| symbols.members[member].key.class;
        let overriders = overrides
            .package_private_pairs
            .iter()
            .map(|&(method, overriding)| (method, get_class(overriding)));
        widening.causes.extend(
            overriders.filter(|&(method, class)| packages.is_package_split(get_class(method), class)),
        );
        for access in collect_required_accesses(program, symbols, packages, budget)? {
            match access {
                RequiredAccess::Class(class) => widening.classes[class] = true,
                RequiredAccess::Member { member, accessor } => widening.causes.push((member, accessor)),
            }
        }
        // An override must not have narrower access than the overridden method, so whole groups are widened.
        let mut is_widened_group = vec![false; symbols.members.len()];
        widening
            .causes
            .iter()
            .for_each(|&(member, _)| is_widened_group[overrides.representatives[member]] = true);
        for (member, symbol) in symbols.members.iter().enumerate() {
            widening.members[member] =
                is_widened_group[overrides.representatives[member]] && is_widenable(symbol);
        }
        Ok(widening)
    }

    /// Returns the flags that `member` has after the rename.
    pub fn get_new_access(&self, symbols: &SymbolTable<'_>, member: MemberId) -> AccessFlags {
        let access = symbols.members[member].access();
        if self.members[member] { make_public(access) } else { access }
    }
}

/// Returns `access` with its visibility replaced by `public`.
pub(super) fn make_public(access: AccessFlags) -> AccessFlags {
    (access - AccessFlags::VISIBILITY) | AccessFlags::PUBLIC
}

/// Returns true if `access` is package-private or protected, so that it depends on the package.
fn is_package_dependent(access: AccessFlags) -> bool {
    !access.intersects(AccessFlags::PUBLIC | AccessFlags::PRIVATE)
}

fn is_widenable(member: &MemberSymbol) -> bool {
    member.is_declared_in_app() && is_package_dependent(member.access())
}

fn collect_required_accesses(
    program: &Program<'_>,
    symbols: &SymbolTable<'_>,
    packages: &Packages,
    budget: &Budget,
) -> Result<impl Iterator<Item = RequiredAccess>> {
    let accesses_by_class = program.classes().par_iter().map(|&(_, location)| {
        let (dex, pool_map) = (&program.dexes()[location.dex_index], &symbols.pool_maps[location.dex_index]);
        let def = &dex.file.class_defs()[location.class_def_index];
        let mut collector = AccessCollector {
            dex: &dex.file,
            pool_map,
            symbols,
            packages,
            budget,
            accessor: pool_map.get_type(def.ty())?,
            accesses: HashSet::default(),
            supertypes: None,
            receiver_checks: Vec::new(),
        };
        collector.visit_class(def, &mut budget.local()).in_file(&dex.path)?;
        Ok(collector.accesses)
    });
    Ok(try_collect_ordered(accesses_by_class)?.into_iter().flatten())
}

/// Collects the [`RequiredAccess`]es of one class.
struct AccessCollector<'c> {
    dex: &'c DexFile<'c>,
    pool_map: &'c PoolToSymbolMap,
    symbols: &'c SymbolTable<'c>,
    packages: &'c Packages,
    budget: &'c Budget,
    accessor: TypeId,
    accesses: HashSet<RequiredAccess>,
    /// The supertypes of `accessor`, once they are needed.
    supertypes: Option<HashSet<ClassId>>,
    /// The protected members that the current operand accesses legally only if its receiver is `this`.
    receiver_checks: Vec<MemberId>,
}

impl AccessCollector<'_> {
    fn visit_class(&mut self, def: &ClassDef, budget: &mut LocalBudget<'_>) -> Result<()> {
        let supertypes = def.superclass().into_iter().chain(self.dex.type_list(def.interfaces())?.iter());
        supertypes.for_each(|ty| self.visit_type(ty));
        for member in self.dex.class_data(def)? {
            let member = member?;
            if let Some(code) = member.code {
                self.visit_code(&self.dex.code(code)?, member.access, budget)?;
            }
        }
        Ok(())
    }

    fn visit_code(
        &mut self,
        code: &Code<'_>,
        access: AccessFlags,
        budget: &mut LocalBudget<'_>,
    ) -> Result<()> {
        budget.charge(2 * code.units().len())?;
        let mut receiver_checks = Vec::new();
        code.instructions().try_for_each_index(|operand| -> Result<()> {
            // Obfuscators put invalid indices in dead code.
            if self.dex.contains(operand.reference) {
                self.visit_entry(operand.reference)?;
                receiver_checks
                    .extend(self.receiver_checks.drain(..).map(|member| (operand.address, member)));
            }
            Ok(())
        })?;
        if !receiver_checks.is_empty() {
            self.check_receivers(code, access, receiver_checks)?;
        }
        code.for_each_handler(budget, |handler| handler.ty.into_iter().for_each(|ty| self.visit_type(ty)))
    }

    fn visit_entry(&mut self, entry: Reference) -> Result<()> {
        match entry.pool {
            Pool::String => {}
            Pool::Type => self.visit_type(TypeIdx(entry.index)),
            Pool::Field => self.visit_member(self.dex.field_id(FieldIdx(entry.index))?.class, entry)?,
            Pool::Method => self.visit_member(self.dex.method_id(MethodIdx(entry.index))?.class, entry)?,
            Pool::Proto => {
                let proto = self.dex.proto(ProtoIdx(entry.index))?;
                self.budget.charge(2 * proto.parameters.len())?;
                proto.parameters.iter().chain([proto.return_type]).for_each(|ty| self.visit_type(ty));
            }
            Pool::MethodHandle => {
                self.visit_entry(self.dex.method_handle(MethodHandleIdx(entry.index))?.reference())?
            }
            Pool::CallSite => {
                let values = self.dex.call_site_values(CallSiteIdx(entry.index), self.budget)?;
                values
                    .into_iter()
                    .filter_map(|value| value.reference())
                    .try_for_each(|entry| self.visit_entry(entry))?;
            }
        }
        Ok(())
    }

    fn visit_type(&mut self, ty: TypeIdx) {
        if let Some(class) = self.pool_map.types.get(ty.index()).map(|&ty| self.symbols.types[ty].element)
            && self.packages.is_package_split(self.accessor, class)
            && self.symbols.types[class].app_access.is_some_and(is_package_dependent)
        {
            self.accesses.insert(RequiredAccess::Class(class));
        }
    }

    fn visit_member(&mut self, referenced_class: TypeIdx, entry: Reference) -> Result<()> {
        self.visit_type(referenced_class);
        let (symbols, Some(member)) = (self.symbols, self.pool_map.get_member(entry)) else { return Ok(()) };
        let symbol = &symbols.members[member];
        if !is_widenable(symbol) || !self.packages.is_package_split(self.accessor, symbol.key.class) {
            return Ok(());
        }
        // Across packages, a subclass may access a protected instance member only in instances of that subclass.
        if !symbol.access().contains(AccessFlags::PROTECTED)
            || !self.is_accessor_subtype_of(symbol.key.class)?
        {
            self.accesses.insert(RequiredAccess::Member { member, accessor: self.accessor });
        } else if !symbol.access().contains(AccessFlags::STATIC) {
            let [referenced_class, accessor] =
                [self.pool_map.get_type(referenced_class)?, self.accessor].map(|ty| symbols.types[ty].class);
            if !referenced_class
                .zip(accessor)
                .is_some_and(|(class, accessor)| symbols.hierarchy.is_subclass(class, accessor))
            {
                self.receiver_checks.push(member);
            }
        }
        Ok(())
    }

    fn is_accessor_subtype_of(&mut self, ty: TypeId) -> Result<bool> {
        let supertypes = match &mut self.supertypes {
            Some(supertypes) => supertypes,
            empty => {
                let supertypes = self.symbols.hierarchy.supertypes(self.symbols.types[self.accessor].class);
                empty.insert(HashSet::from_iter(supertypes.collect_charged(&mut self.budget.local())?))
            }
        };
        Ok(self.symbols.types[ty].class.is_some_and(|class| supertypes.contains(&class)))
    }

    /// Requires access to each member in `checks`, unless the instruction at its address has `this` as the receiver.
    /// `access` are the flags of the method that has `code`.
    fn check_receivers(
        &mut self,
        code: &Code<'_>,
        access: AccessFlags,
        checks: Vec<(u32, MemberId)>,
    ) -> Result<()> {
        let mut graph = ControlFlowGraph::new(GraphOptions::default());
        let has_this = !access.contains(AccessFlags::STATIC) && graph.build_from_code(code).is_ok();
        self.budget.charge(8 * (graph.instructions().len() + graph.target_count()))?;
        let mut chains = DefUseChains::new(&graph, self.budget);
        let this_register = code.registers().saturating_sub(code.ins());
        let this = Definition::Entry(this_register.into());
        // Compilers rarely overwrite `this`, and a query for each use of it would take quadratic time.
        let keeps_this = !graph
            .instructions()
            .iter()
            .any(|decoded| writes_register(&decoded.instruction, this_register.into()));
        for (address, member) in checks {
            let receiver = graph.find_instruction_index(address).filter(|_| has_this).and_then(|index| {
                let opcode = chains.get_instruction(index).opcode;
                match opcode.kind() {
                    OpcodeKind::InstanceGet(_) | OpcodeKind::InstancePut(_) => Some((index, 1)),
                    _ => (opcode.pool() == Some(Pool::Method)).then_some((index, 0)),
                }
            });
            let is_in_this_register = |(index, operand)| {
                chains.get_instruction(index).all_registers().nth(operand) == Some(this_register.into())
            };
            if keeps_this && receiver.is_some_and(is_in_this_register) {
                continue;
            }
            let definitions =
                receiver.map(|(index, operand)| chains.find_definitions(index, operand)).transpose()?;
            if definitions.is_none_or(|definitions| definitions.iter().any(|&definition| definition != this))
            {
                self.accesses.insert(RequiredAccess::Member { member, accessor: self.accessor });
            }
        }
        Ok(())
    }
}
