//! Traces the arguments of reflective calls within one method back to constants and parameters.

use dexsmith_analysis::cfg::ControlFlowGraph;
use dexsmith_analysis::dataflow::{DefUseChains, Definition, Use};
use dexsmith_base::{Budget, Result};
use dexsmith_dex::descriptor::Primitive;
use dexsmith_dex::{
    Code, DexFile, FieldIdx, Instruction, MethodIdx, Mutf8, Opcode, OpcodeKind, Pool, StringIdx, TypeIdx,
};
use foldhash::HashSet;

use super::apis::{NameKind, OwnerOperand, ReflectionApi};
use super::callers::Caller;
use crate::rename::classes::to_descriptor;
use crate::rename::symbols::{PoolToSymbolMap, SymbolTable, TypeId};

/// An operand of a call that determines the class in which a member is looked up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum OwnerValue {
    /// The operand at this index is the `Class`.
    Class(usize),
    /// The operand at this index is an instance of the class.
    Instance(usize),
}

/// The classes in which a member may be looked up.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Scope {
    pub classes: Vec<TypeId>,
    /// The operands that supply further classes.
    pub operands: Vec<OwnerValue>,
    pub includes_supertypes: bool,
    pub includes_subtypes: bool,
    /// Whether the lookup may also be in a class outside the app.
    pub includes_library: bool,
    /// Whether the lookup may be in any class.
    pub is_unknown: bool,
    /// Whether a `ClassLoader` finds the class.
    pub uses_class_loader: bool,
}

/// The lookup that a callee performs with one of its operands as the name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Sink {
    pub kind: NameKind,
    pub name_operand: usize,
    pub scope: Scope,
    pub parameters_operand: Option<usize>,
    /// False for a platform API, which uses the name for nothing else.
    pub is_wrapper: bool,
}

impl From<ReflectionApi> for Sink {
    fn from(
        ReflectionApi { kind, name_operand, owner, parameters_operand, is_class_loader }: ReflectionApi,
    ) -> Self {
        let operand = match owner {
            OwnerOperand::Declaring(index) | OwnerOperand::Inheriting(index) => {
                Some(OwnerValue::Class(index))
            }
            OwnerOperand::Instance(index) => Some(OwnerValue::Instance(index)),
            OwnerOperand::None => None,
        };
        let scope = Scope {
            operands: Vec::from_iter(operand),
            includes_supertypes: !matches!(owner, OwnerOperand::Declaring(_)),
            is_unknown: operand.is_none(),
            uses_class_loader: is_class_loader,
            ..Scope::default()
        };
        Self { kind, name_operand, scope, parameters_operand, is_wrapper: false }
    }
}

/// One use of a constant as a name.
#[derive(Debug, Clone)]
pub(super) struct Lookup {
    pub kind: NameKind,
    pub scope: Scope,
    /// The parameter types of a method, if their number is known. `None` is an unknown type.
    pub parameters: Option<Vec<Option<TypeId>>>,
}

/// A `const-string` whose value reflection uses as a name.
#[derive(Debug, Clone)]
pub(super) struct NameConstant {
    pub caller: Caller,
    pub address: u32,
    pub string: StringIdx,
    pub lookups: Vec<Lookup>,
    /// Whether `lookups` are all that the program does with the value.
    pub has_no_other_use: bool,
}

/// Analyzes the code of one method.
pub(super) struct MethodAnalysis<'m> {
    symbols: &'m SymbolTable<'m>,
    pool_map: &'m PoolToSymbolMap,
    dex: &'m DexFile<'m>,
    caller: Caller,
    graph: &'m ControlFlowGraph,
    chains: DefUseChains<'m>,
    budget: &'m Budget,
    first_parameter: u32,
}

impl<'m> MethodAnalysis<'m> {
    /// `graph` is that of `code`, the code of `caller` in `dex`.
    pub fn new(
        symbols: &'m SymbolTable<'m>,
        (dex, caller, code): (&'m DexFile<'m>, Caller, &Code<'_>),
        graph: &'m ControlFlowGraph,
        budget: &'m Budget,
    ) -> Self {
        Self {
            symbols,
            pool_map: &symbols.pool_maps[caller.dex_index as usize],
            dex,
            caller,
            graph,
            chains: DefUseChains::new(graph, budget),
            budget,
            first_parameter: code.registers().saturating_sub(code.ins()).into(),
        }
    }

    /// Returns the constants that reach the sinks which `get_sinks` returns for each callee, and the lookups that the
    /// method performs with its own parameters.
    pub fn trace_names(
        &mut self,
        get_sinks: impl Fn(MethodIdx) -> Vec<Sink>,
    ) -> Result<(Vec<NameConstant>, Vec<Sink>)> {
        let (mut uses, mut own_sinks) = (Vec::new(), Vec::new());
        for (call_index, decoded) in self.graph.instructions().iter().enumerate() {
            let call = &decoded.instruction;
            if call.opcode.pool() != Some(Pool::Method) {
                continue;
            }
            for sink in get_sinks(MethodIdx(call.index)) {
                self.budget.charge(64 + 8 * sink.scope.classes.len())?;
                let scope = self.trace_scope(call_index, &sink.scope)?;
                let parameters =
                    sink.parameters_operand.map(|operand| self.trace_parameters(call_index, operand));
                let parameters = parameters.transpose()?.flatten();
                for definition in self.find_name_definitions(call_index, sink.name_operand)? {
                    self.budget
                        .charge(64 + 8 * (scope.classes.len() + parameters.as_ref().map_or(0, Vec::len)))?;
                    if let Some(name_operand) = self.get_parameter(definition) {
                        let scope = scope.clone();
                        own_sinks.push(Sink {
                            name_operand,
                            scope,
                            parameters_operand: None,
                            is_wrapper: true,
                            ..sink
                        });
                    } else if let Some((index, _)) = self.get_load(definition, Pool::String) {
                        let name_use =
                            Use { instruction_index: call_index, operand_index: sink.name_operand };
                        let is_unknown = scope.is_unknown || !scope.operands.is_empty();
                        let scope = Scope { is_unknown, ..scope.clone() };
                        let lookup = Lookup { kind: sink.kind, scope, parameters: parameters.clone() };
                        uses.push((index, (!sink.is_wrapper).then_some(name_use), lookup));
                    }
                }
            }
        }
        uses.sort_by_key(|&(index, ..)| index);
        let mut constants = Vec::new();
        for uses in uses.chunk_by(|first, second| first.0 == second.0) {
            let load = &self.graph.instructions()[uses[0].0];
            let all_uses = self.chains.find_uses(uses[0].0)?;
            constants.push(NameConstant {
                caller: self.caller,
                address: load.address,
                string: StringIdx(load.instruction.index),
                lookups: uses.iter().map(|(.., lookup)| lookup.clone()).collect(),
                has_no_other_use: all_uses
                    .into_iter()
                    .map(Some)
                    .eq(uses.iter().map(|&(_, name_use, _)| name_use)),
            });
        }
        Ok((constants, own_sinks))
    }

    /// Returns the definitions of an operand of the call at `call_index`. For an element of an array that the method
    /// creates, they are those of the values that it stores in that array.
    fn find_name_definitions(&mut self, call_index: usize, operand: usize) -> Result<Vec<Definition>> {
        let (mut definitions, mut arrays, mut stores) =
            (self.chains.find_definitions(call_index, operand)?, Vec::new(), Vec::new());
        for &definition in &definitions {
            if let Definition::Instruction(index) = definition
                && self.chains.get_instruction(index).opcode == Opcode::AGET_OBJECT
            {
                arrays.extend(self.chains.find_definitions(index, 1)?);
            }
        }
        for array in arrays {
            let Definition::Instruction(index) = array else { continue };
            if let Some((index, producer)) = self.chains.get_result_producer(index)
                && producer.opcode.kind() == OpcodeKind::FilledNewArray
            {
                stores.extend((0..producer.count.into()).map(|operand| (index, operand)));
            }
            for Use { instruction_index, operand_index } in self.chains.find_uses(index)? {
                let opcode = self.chains.get_instruction(instruction_index).opcode;
                stores.extend(
                    (opcode == Opcode::APUT_OBJECT && operand_index == 1).then_some((instruction_index, 0)),
                );
            }
        }
        for (index, operand) in stores {
            definitions.extend(self.chains.find_definitions(index, operand)?);
        }
        Ok(definitions)
    }

    /// Evaluates the operands of `callee_scope` at the call at `call_index`. The operands of the result are
    /// parameters of this method.
    fn trace_scope(&mut self, call_index: usize, callee_scope: &Scope) -> Result<Scope> {
        let mut scope = Scope { operands: Vec::new(), ..callee_scope.clone() };
        let mut pending = Vec::from_iter(callee_scope.operands.iter().map(|&value| (call_index, value)));
        let mut visited = HashSet::default();
        while let Some((index, value)) = pending.pop().filter(|_| !scope.is_unknown) {
            let (OwnerValue::Class(operand) | OwnerValue::Instance(operand)) = value;
            if !visited.insert((index, value)) {
                continue;
            }
            for definition in self.chains.find_definitions(index, operand)? {
                let is_known = match value {
                    OwnerValue::Class(_) => self.add_class_value(definition, &mut scope, &mut pending)?,
                    OwnerValue::Instance(_) => self.add_instance_value(definition, &mut scope)?,
                };
                scope.is_unknown |= !is_known;
            }
        }
        scope.classes.sort_unstable();
        scope.classes.dedup();
        scope.operands.sort_unstable();
        scope.operands.dedup();
        Ok(scope)
    }

    /// Adds the `Class` that `definition` yields to `scope`, or the value that it depends on to `pending`. Returns
    /// false if it is unknown.
    fn add_class_value(
        &mut self,
        definition: Definition,
        scope: &mut Scope,
        pending: &mut Vec<(usize, OwnerValue)>,
    ) -> Result<bool> {
        if let Some(operand) = self.get_parameter(definition) {
            scope.operands.push(OwnerValue::Class(operand));
            return Ok(true);
        } else if let Some(class) = self.get_class_constant(definition) {
            scope.classes.push(class);
            return Ok(true);
        }
        let Definition::Instruction(index) = definition else { return Ok(false) };
        let producer = self
            .chains
            .get_result_producer(index)
            .filter(|(_, call)| call.opcode.pool() == Some(Pool::Method));
        let Some((call_index, Ok(callee))) =
            producer.map(|(index, call)| (index, self.dex.method_id(MethodIdx(call.index))))
        else {
            // A null class has no members.
            return Ok(self.get_integer(definition) == Some(0));
        };
        if let Some(api) = ReflectionApi::find(self.dex, callee)?.filter(|api| api.kind == NameKind::Class) {
            scope.uses_class_loader |= api.is_class_loader;
            for name in self.chains.find_definitions(call_index, api.name_operand)? {
                let Some(Ok(name)) =
                    self.get_load(name, Pool::String).map(|(_, load)| self.dex.string(StringIdx(load.index)))
                else {
                    return Ok(false);
                };
                self.budget.charge(name.as_bytes().len())?;
                match self.symbols.descriptors.get_index_of(&to_descriptor(name.as_bytes())[..]) {
                    Some(class) => scope.classes.push(class),
                    None => scope.includes_library = true,
                }
            }
            return Ok(true);
        }
        let is_method_of_class = self.dex.descriptor(callee.class)? == "Ljava/lang/Class;";
        match self.dex.string(callee.name)?.as_bytes() {
            b"getClass" if self.dex.proto(callee.proto)?.parameters.is_empty() => {
                pending.push((call_index, OwnerValue::Instance(0)));
            }
            name @ (b"getSuperclass" | b"asSubclass") if is_method_of_class => {
                scope.includes_supertypes |= name == b"getSuperclass";
                pending.push((call_index, OwnerValue::Class(0)));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Adds the class of the object that `definition` yields to `scope`. Returns false if it is unknown.
    fn add_instance_value(&self, definition: Definition, scope: &mut Scope) -> Result<bool> {
        match (self.get_parameter(definition), self.get_load(definition, Pool::Type)) {
            (Some(0), _) if !self.caller.is_static => {
                scope.classes.push(self.pool_map.get_type(self.dex.method_id(self.caller.method)?.class)?);
                scope.includes_subtypes = true;
            }
            (Some(operand), _) => scope.operands.push(OwnerValue::Instance(operand)),
            (_, Some((_, load))) if load.opcode.kind() == OpcodeKind::NewInstance => {
                scope.classes.extend(self.pool_map.get_type(TypeIdx(load.index)).ok());
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Returns the elements of the `Class[]` that is an operand of the call at `call_index`, if its length is known.
    fn trace_parameters(&mut self, call_index: usize, operand: usize) -> Result<Option<Vec<Option<TypeId>>>> {
        let Some(array @ Definition::Instruction(index)) = self.find_only_definition(call_index, operand)?
        else {
            return Ok(None);
        };
        let mut types = Vec::new();
        match self.chains.get_result_producer(index) {
            Some((index, producer)) if producer.opcode.kind() == OpcodeKind::FilledNewArray => {
                for operand in 0..producer.count.into() {
                    types.push(
                        self.find_only_definition(index, operand)?
                            .and_then(|value| self.get_class_constant(value)),
                    );
                }
            }
            _ if self.chains.get_instruction(index).opcode.kind() == OpcodeKind::NewArray => {
                let length = self.find_only_definition(index, 1)?.and_then(|length| self.get_integer(length));
                let Some(length) = length.and_then(|length| u8::try_from(length).ok()) else {
                    return Ok(None);
                };
                types.resize(length.into(), None);
            }
            // A null array means that there are no parameters.
            _ => return Ok((self.get_integer(array) == Some(0)).then_some(types)),
        }
        for Use { instruction_index, operand_index } in self.chains.find_uses(index)? {
            let is_store = self.chains.get_instruction(instruction_index).opcode == Opcode::APUT_OBJECT
                && operand_index == 1;
            if instruction_index == call_index {
                continue;
            }
            let value = self
                .find_only_definition(instruction_index, 0)?
                .and_then(|value| self.get_class_constant(value));
            let element_index =
                self.find_only_definition(instruction_index, 2)?.and_then(|index| self.get_integer(index));
            match element_index.and_then(|index| types.get_mut(usize::try_from(index).ok()?)) {
                Some(element @ None) if is_store && value.is_some() => *element = value,
                _ => return Ok(Some(vec![None; types.len()])),
            }
        }
        Ok(Some(types))
    }

    fn find_only_definition(
        &mut self,
        instruction_index: usize,
        operand_index: usize,
    ) -> Result<Option<Definition>> {
        let definitions = self.chains.find_definitions(instruction_index, operand_index)?;
        Ok(definitions.first().copied().filter(|_| definitions.len() == 1))
    }

    /// Returns the operand index that a call of this method has for `definition`, if that is a parameter.
    fn get_parameter(&self, definition: Definition) -> Option<usize> {
        let Definition::Entry(register) = definition else { return None };
        register.checked_sub(self.first_parameter).map(|operand| operand as usize)
    }

    /// Returns the instruction of `definition` with its index, if it has an operand in `pool`.
    fn get_load(&self, definition: Definition, pool: Pool) -> Option<(usize, &'m Instruction)> {
        let Definition::Instruction(index) = definition else { return None };
        let load = self.chains.get_instruction(index);
        (load.opcode.pool() == Some(pool)).then_some((index, load))
    }

    fn get_integer(&self, definition: Definition) -> Option<i64> {
        let Definition::Instruction(index) = definition else { return None };
        let load = self.chains.get_instruction(index);
        (load.opcode.kind() == OpcodeKind::Const).then_some(load.literal)
    }

    /// Returns the type, if `definition` is a class literal. That of a primitive type is a field of its wrapper.
    fn get_class_constant(&self, definition: Definition) -> Option<TypeId> {
        if let Some((_, load)) = self.get_load(definition, Pool::Type) {
            return self
                .pool_map
                .get_type(TypeIdx(load.index))
                .ok()
                .filter(|_| load.opcode == Opcode::CONST_CLASS);
        }
        let field = self.dex.field_id(FieldIdx(self.get_load(definition, Pool::Field)?.1.index)).ok()?;
        let (wrapper, name): (Mutf8<'_>, _) =
            (self.dex.descriptor(field.class).ok()?, self.dex.string(field.name).ok()?);
        let primitive =
            Primitive::ALL.iter().find(|primitive| wrapper == primitive.wrapper && name == "TYPE")?;
        self.symbols.descriptors.get_index_of(primitive.descriptor.as_bytes())
    }
}
