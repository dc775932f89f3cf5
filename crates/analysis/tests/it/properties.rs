//! Seeded property tests on random methods, with irreducible loops, dead code and overlapping try ranges.
//!
//! The oracle computes each instruction's successors from the generated description, without the graph.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use dexsmith_analysis::cfg::{
    BlockId, BlockKind, CodeElement, ControlFlowGraph, DecodedInstruction, EdgeKind, ExceptionEdges,
    GraphOptions,
};
use dexsmith_analysis::dataflow::{solve_backward, solve_forward};
use dexsmith_dex::OpcodeKind;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::support::TestMethod;

const REGISTER_COUNT: usize = 4;

/// One instruction. Operands are register numbers, and targets are instruction indices.
#[derive(Debug, Clone)]
enum Operation {
    Const(usize, i8),
    Add(usize, usize),
    Divide(usize, usize),
    MonitorExit(usize),
    If(usize, usize),
    Goto(usize),
    Switch(usize, Vec<usize>),
    Throw(usize),
    Return,
}

#[derive(Debug, Clone)]
struct CatchClause {
    instructions: Range<usize>,
    /// `None` for a catch-all.
    exception_type: Option<u8>,
    handler: usize,
}

#[derive(Debug, Clone)]
struct RandomMethod {
    /// The last one is a return.
    operations: Vec<Operation>,
    catches: Vec<CatchClause>,
    options: GraphOptions,
}

fn generate_method() -> impl Strategy<Value = RandomMethod> {
    (2..30usize).prop_flat_map(|count| {
        let (register, target) = (0..REGISTER_COUNT, 0..count);
        let operation = prop_oneof![
            4 => (register.clone(), 0..3i8).prop_map(|(register, value)| Operation::Const(register, value)),
            3 => (register.clone(), register.clone()).prop_map(|(left, right)| Operation::Add(left, right)),
            3 => (register.clone(), register.clone()).prop_map(|(left, right)| Operation::Divide(left, right)),
            1 => register.clone().prop_map(Operation::MonitorExit),
            3 => (register.clone(), target.clone()).prop_map(|(register, target)| Operation::If(register, target)),
            1 => target.clone().prop_map(Operation::Goto),
            1 => (register.clone(), prop::collection::vec(target.clone(), 1..4)).prop_map(|(register, targets)| Operation::Switch(register, targets)),
            1 => prop_oneof![register.prop_map(Operation::Throw), Just(Operation::Return)],
        ];
        let catch = (target.clone(), 1..count, prop::option::of(0..3u8), target).prop_map(move |(start, length, exception_type, handler)| {
            CatchClause { instructions: start..count.min(start + length), exception_type, handler }
        });
        let block_kind = prop_oneof![Just(BlockKind::Basic), Just(BlockKind::Superblock)];
        let exception_edges = prop_oneof![Just(ExceptionEdges::Runtime), Just(ExceptionEdges::Verifier)];
        (prop::collection::vec(operation, count - 1), prop::collection::vec(catch, 0..5), block_kind, exception_edges).prop_map(
            |(mut operations, mut catches, block_kind, exception_edges)| {
                operations.push(Operation::Return);
// The assembler matches typed clauses before any catch-all, as smali does.
catches.sort_by_key(|catch| catch.exception_type.is_none());
                RandomMethod { operations, catches, options: GraphOptions { block_kind, exception_edges, ..GraphOptions::default() } }
            },
        )
    })
}

impl RandomMethod {
    fn assemble(&self) -> TestMethod {
        let (mut code, mut payloads) = (String::new(), String::new());
        for (index, operation) in self.operations.iter().enumerate() {
            let instruction = match operation {
                Operation::Const(register, value) => format!("const/4 v{register}, {value}"),
                Operation::Add(left, right) => format!("add-int/2addr v{left}, v{right}"),
                Operation::Divide(left, right) => format!("div-int/2addr v{left}, v{right}"),
                Operation::MonitorExit(register) => format!("monitor-exit v{register}"),
                // A branch to itself with a short encoding is invalid code, which the graph must accept.
                Operation::If(register, target) => format!("if-eqz v{register}, :l{target}"),
                Operation::Goto(target) => format!("goto/32 :l{target}"),
                Operation::Switch(register, targets) => {
                    let cases = String::from_iter(targets.iter().map(|target| format!(":l{target}\n")));
                    payloads += &format!(":table{index}\n.packed-switch -0x1\n{cases}.end packed-switch\n");
                    format!("packed-switch v{register}, :table{index}")
                }
                Operation::Throw(register) => format!("throw v{register}"),
                Operation::Return => "return-void".to_owned(),
            };
            code += &format!(":l{index}\n{instruction}\n");
        }
        code += &format!(":l{}\n", self.operations.len());
        for CatchClause { instructions: Range { start, end }, exception_type, handler } in &self.catches {
            let directive =
                exception_type.map_or(".catchall".to_owned(), |number| format!(".catch LE{number};"));
            code += &format!("{directive} {{:l{start} .. :l{end}}} :l{handler}\n");
        }
        TestMethod::assemble(&(code + &payloads))
    }

    fn build_graph(&self) -> ControlFlowGraph {
        let (graph, result) = self.assemble().try_build_graph(self.options);
        result.unwrap();
        graph
    }

    fn list_successors(&self, index: usize) -> Vec<usize> {
        match self.operations[index] {
            Operation::Throw(_) | Operation::Return => Vec::new(),
            Operation::Goto(target) => vec![target],
            Operation::If(_, target) => vec![target, index + 1],
            Operation::Switch(_, ref targets) => [targets, &[index + 1][..]].concat(),
            _ => vec![index + 1],
        }
    }

    /// The handlers of the instruction at `index`, except those that an earlier clause shadows.
    fn list_handlers(&self, index: usize) -> Vec<usize> {
        let can_throw = match self.operations[index] {
            Operation::MonitorExit(_) => self.options.exception_edges == ExceptionEdges::Runtime,
            ref operation => matches!(operation, Operation::Divide(..) | Operation::Throw(_)),
        };
        let mut caught_types = HashSet::new();
        let covering = self.catches.iter().filter(|catch| can_throw && catch.instructions.contains(&index));
        let effective = covering
            .filter(|catch| !caught_types.contains(&None) && caught_types.insert(catch.exception_type));
        effective.map(|catch| catch.handler).collect()
    }
}

/// Describes each instruction of `graph`, with its edges, independently of block numbers and of how handler lists are
/// shared.
fn describe_instructions(graph: &ControlFlowGraph) -> Vec<String> {
    let first_index = |block: BlockId| graph.instruction_range(block).start;
    let describe = |(index, decoded): (usize, &DecodedInstruction)| {
        let edges = graph.successors(graph.find_containing_block(index));
        let edges =
            edges.filter(|edge| edge.instruction_index() == Some(index) && edge.kind != EdgeKind::Exception);
        let edges = Vec::from_iter(edges.map(|edge| (edge.kind, first_index(edge.target))));
        let handlers = Vec::from_iter(
            graph
                .handlers(decoded)
                .iter()
                .map(|handler| (handler.exception_type, first_index(handler.block))),
        );
        format!(
            "{:?}",
            (decoded.element, decoded.instruction.opcode, decoded.block_start().is_some(), edges, handlers)
        )
    };
    graph.instructions().iter().enumerate().map(describe).collect()
}

/// The value of each register, or `None` if it is not constant. Constant propagation is not distributive.
type Constants = [Option<i8>; REGISTER_COUNT];

fn fold_constants(decoded: &DecodedInstruction, mut constants: Constants) -> Constants {
    let [left, right, ..] = decoded.instruction.registers.map(usize::from);
    match decoded.instruction.opcode.kind() {
        OpcodeKind::Const => constants[left] = Some(decoded.instruction.literal as i8),
        OpcodeKind::Binary(_) => {
            constants[left] =
                constants[left].zip(constants[right]).map(|(left, right)| left.wrapping_add(right))
        }
        _ => {}
    }
    constants
}

fn join_constants(left: Constants, right: Constants) -> Constants {
    std::array::from_fn(|register| left[register].filter(|_| left[register] == right[register]))
}

fn update_liveness(decoded: &DecodedInstruction, mut live_registers: u8) -> u8 {
    for (operand, register) in decoded.instruction.opcode.operands().iter().zip(decoded.instruction.registers)
    {
        live_registers =
            live_registers & !(u8::from(operand.writes) << register) | u8::from(operand.reads) << register;
    }
    live_registers
}

/// Applies `update_all` to `values` until they stop changing.
fn iterate_to_fixed_point<V: Clone + PartialEq>(mut values: Vec<V>, update_all: impl Fn(&mut [V])) -> Vec<V> {
    loop {
        let previous = values.clone();
        update_all(&mut values);
        if values == previous {
            return values;
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(0xcf9), failure_persistence: None, ..Config::default() })]

    #[test]
    fn graph_of_code_equals_graph_of_lifted_body(method in generate_method()) {
        let mut body_graph = ControlFlowGraph::new(method.options);
        body_graph.build_from_body(&method.assemble().lift()).unwrap();
        prop_assert_eq!(describe_instructions(&method.build_graph()), describe_instructions(&body_graph));
    }

    #[test]
    fn predecessors_are_the_inverse_of_successors(method in generate_method()) {
        let graph = method.build_graph();
        let edges = Vec::from_iter(graph.blocks().flat_map(|block| graph.successors(block)));
        for block in graph.blocks() {
            let expected = Vec::from_iter(edges.iter().copied().filter(|edge| edge.target == block));
            prop_assert_eq!(graph.predecessors(block), expected);
        }
    }

    #[test]
    fn basic_block_has_one_handler_list_and_branches_only_at_its_end(mut method in generate_method()) {
        method.options.block_kind = BlockKind::Basic;
        let graph = method.build_graph();
        for block in graph.blocks() {
            let instructions = &graph.instructions()[graph.instruction_range(block)];
            prop_assert!(BTreeSet::from_iter(instructions.iter().filter_map(DecodedInstruction::handler_list)).len() <= 1);
            let is_straight_line = |decoded: &DecodedInstruction| !decoded.has_branch_edges() && decoded.element != CodeElement::Payload;
            prop_assert!(instructions.iter().rev().skip(1).all(is_straight_line));
        }
    }

    #[test]
    fn forward_solver_agrees_with_naive_iteration(method in generate_method()) {
        let (graph, count, entry) = (method.build_graph(), method.operations.len(), [Some(0); REGISTER_COUNT]);
        let mut initial = vec![None; count];
        initial[0] = Some(entry);
        let expected = iterate_to_fixed_point(initial, |values| {
            for index in (0..count).rev() {
                let Some(before) = values[index] else { continue };
                let after = fold_constants(&graph.instructions()[index], before);
                let normal = method.list_successors(index).into_iter().map(|target| (target, after));
                for (target, incoming) in normal.chain(method.list_handlers(index).into_iter().map(|target| (target, before))) {
                    values[target] = Some(values[target].map_or(incoming, |current| join_constants(current, incoming)));
                }
            }
        });
        prop_assert_eq!(&solve_forward(&graph, entry, fold_constants, join_constants)[..count], expected);
    }

    #[test]
    fn backward_solver_agrees_with_naive_iteration(method in generate_method()) {
        let (graph, count) = (method.build_graph(), method.operations.len());
        let expected = iterate_to_fixed_point(vec![0; count], |values| {
            for index in 0..count {
                let join_all = |targets: Vec<usize>| targets.into_iter().fold(0, |live, target| live | values[target]);
                let (after, in_handlers) = (join_all(method.list_successors(index)), join_all(method.list_handlers(index)));
                values[index] = update_liveness(&graph.instructions()[index], after) | in_handlers;
            }
        });
        prop_assert_eq!(&solve_backward(&graph, 0, update_liveness, |left, right| left | right)[..count], expected);
    }
}
