//! Finds the API level that comparisons of `Build.VERSION.SDK_INT` guarantee at each instruction.

use std::convert::Infallible;

use dexsmith_dex::{Condition, DexFile, FieldIdx, Instruction, InvokeKind, MethodIdx, OpcodeKind};

use super::{Analysis, Solver};
use crate::cfg::{ControlFlowGraph, DecodedInstruction};
use crate::limits::MAX_SDK_LEVEL_STATES;

/// The level on an infeasible path. It is the identity of the join, which takes the minimum.
const UNREACHABLE: u8 = u8::MAX;

/// What a test of a value against zero reveals, as in `if (isAtLeastOreo())`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ImpliedLevels {
    /// The lowest level at which the value can be zero, false or null.
    if_zero: u8,
    /// The lowest level at which it can be anything else.
    if_nonzero: u8,
}

impl ImpliedLevels {
    /// The levels of an arbitrary value that is produced at `level`.
    fn uniform(level: u8) -> Self {
        Self { if_zero: level, if_nonzero: level }
    }

    fn join(self, other: Self) -> Self {
        Self { if_zero: self.if_zero.min(other.if_zero), if_nonzero: self.if_nonzero.min(other.if_nonzero) }
    }

    /// Adds the knowledge that the device has at least `level`.
    fn raise_to(self, level: u8) -> Self {
        Self { if_zero: self.if_zero.max(level), if_nonzero: self.if_nonzero.max(level) }
    }
}

/// The lowest API level at which each instruction of a method can run.
#[derive(Debug)]
pub struct SdkLevels {
    levels: Vec<u8>,
    result: ImpliedLevels,
}

impl SdkLevels {
    /// Analyzes `graph`, the code of a method of `dex` with `register_count` registers. `analyze_callee` returns the
    /// [`result`](Self::result) of a static or direct method, if it is known.
    ///
    /// Returns `None` if the method is too large.
    pub fn compute(
        graph: &ControlFlowGraph,
        dex: &DexFile<'_>,
        register_count: u16,
        analyze_callee: impl FnMut(MethodIdx) -> Option<ImpliedLevels>,
    ) -> Option<Self> {
        let width = FIRST_REGISTER + usize::from(register_count);
        (graph.block_count().saturating_mul(width) <= MAX_SDK_LEVEL_STATES).then_some(())?;
        let output = Self {
            levels: vec![UNREACHABLE; graph.instructions().len()],
            result: ImpliedLevels::uniform(UNREACHABLE),
        };
        let mut analysis = SdkLevelAnalysis { graph, dex, analyze_callee, output };
        let Ok(()) = Solver::default().solve_forward(graph, &mut analysis, &vec![Value::unknown(0); width]);
        Some(analysis.output)
    }

    /// Returns the level that every path to the instruction at `index` has checked for, or zero.
    pub fn level_before(&self, index: usize) -> u32 {
        self.levels[index].into()
    }

    /// Returns what the method's result implies.
    pub fn result(&self) -> ImpliedLevels {
        self.result
    }
}

/// Returns true if `field` of `dex` is `android.os.Build.VERSION.SDK_INT`.
pub fn is_sdk_int(dex: &DexFile<'_>, field: FieldIdx) -> bool {
    dex.field_id(field).is_ok_and(|id| {
        dex.string(id.name).is_ok_and(|name| name == "SDK_INT")
            && dex.descriptor(id.class).is_ok_and(|class| class == "Landroid/os/Build$VERSION;")
    })
}

/// The abstract value of a register.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Value {
    number: Number,
    levels: ImpliedLevels,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Number {
    Unknown,
    SdkInt,
    Constant(u8),
}

impl Value {
    fn unknown(level: u8) -> Self {
        Self { number: Number::Unknown, levels: ImpliedLevels::uniform(level) }
    }

    fn constant(literal: i64, level: u8) -> Self {
        let (if_zero, if_nonzero) = if literal == 0 { (level, UNREACHABLE) } else { (UNREACHABLE, level) };
        Self {
            number: u8::try_from(literal).map_or(Number::Unknown, Number::Constant),
            levels: ImpliedLevels { if_zero, if_nonzero },
        }
    }
}

/// A state is the current level, the result of the last call, and the registers.
const LEVEL: usize = 0;
const RESULT: usize = 1;
const FIRST_REGISTER: usize = 2;

struct SdkLevelAnalysis<'a, F> {
    graph: &'a ControlFlowGraph,
    dex: &'a DexFile<'a>,
    analyze_callee: F,
    output: SdkLevels,
}

fn read_operand(state: &[Value], instruction: &Instruction, operand_index: usize) -> Value {
    let register = usize::from(instruction.registers[operand_index]);
    state.get(FIRST_REGISTER + register).copied().unwrap_or(Value::unknown(0))
}

impl<F: FnMut(MethodIdx) -> Option<ImpliedLevels>> Analysis for SdkLevelAnalysis<'_, F> {
    type Value = Value;
    type Error = Infallible;

    fn transfer(
        &mut self,
        index: usize,
        decoded: &DecodedInstruction,
        state: &mut [Value],
    ) -> Result<(), Infallible> {
        let (instruction, level) = (&decoded.instruction, state[LEVEL].levels.if_zero);
        self.output.levels[index] = level;
        let mut value = Value::unknown(level);
        match instruction.opcode.kind() {
            OpcodeKind::Const => value = Value::constant(instruction.literal, level),
            OpcodeKind::Move => value = read_operand(state, instruction, 1),
            OpcodeKind::MoveResult => value = state[RESULT],
            OpcodeKind::StaticGet(_) if is_sdk_int(self.dex, FieldIdx(instruction.index)) => {
                value.number = Number::SdkInt
            }
            OpcodeKind::Invoke(InvokeKind::Static | InvokeKind::Direct) => {
                value.levels = (self.analyze_callee)(MethodIdx(instruction.index)).unwrap_or(value.levels);
            }
            OpcodeKind::Return if instruction.count > 0 => {
                let levels = read_operand(state, instruction, 0).levels.raise_to(level);
                self.output.result = self.output.result.join(levels);
            }
            _ => {}
        }
        state[RESULT] = value;
        if instruction.opcode.operands().first().is_some_and(|operand| operand.writes)
            && let Some(register) = state.get_mut(FIRST_REGISTER + usize::from(instruction.registers[0]))
        {
            *register = value;
        }
        Ok(())
    }

    fn join(&mut self, state: &mut [Value], incoming: &[Value]) -> bool {
        let mut has_changed = false;
        for (value, incoming) in state.iter_mut().zip(incoming) {
            let number = if value.number == incoming.number { value.number } else { Number::Unknown };
            let joined = Value { number, levels: value.levels.join(incoming.levels) };
            has_changed |= std::mem::replace(value, joined) != joined;
        }
        has_changed
    }

    fn refine(&mut self, index: usize, is_taken: bool, state: &mut [Value]) {
        use Condition::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        let instruction = &self.graph.instructions()[index].instruction;
        let OpcodeKind::If(condition) = instruction.opcode.kind() else { return };
        let condition = if is_taken { condition } else { condition.negated() };
        let left = read_operand(state, instruction, 0);
        let right = (instruction.count > 1).then(|| read_operand(state, instruction, 1).number);
        let level = match (left.number, condition, right) {
            (_, Equal, None) => left.levels.if_zero,
            (_, NotEqual, None) => left.levels.if_nonzero,
            (Number::SdkInt, Equal | GreaterOrEqual, Some(Number::Constant(level)))
            | (Number::Constant(level), Equal | LessOrEqual, Some(Number::SdkInt)) => level,
            (Number::SdkInt, Greater, Some(Number::Constant(level)))
            | (Number::Constant(level), Less, Some(Number::SdkInt)) => level.saturating_add(1),
            _ => return,
        };
        // A compiler may load the default of a flag before the check, and overwrite it only on the other branch.
        state.iter_mut().for_each(|value| value.levels = value.levels.raise_to(level));
    }
}
