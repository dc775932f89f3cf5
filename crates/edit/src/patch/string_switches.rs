//! Keeps a `switch` on strings working when one of its cases is replaced.
//!
//! Compilers dispatch on `hashCode()`, and then compare the string with the cases that have that hash code. javac and
//! kotlinc emit one switch instruction; D8 and R8 may split it into several, and into `if` instructions.

use dexsmith_analysis::cfg::{ControlFlowGraph, GraphOptions};
use dexsmith_analysis::dataflow::{DefUseChains, Definition, Use};
use dexsmith_base::{Budget, Error, Mutf8, Result};
use dexsmith_dex::{
    Body, Condition, DexFile, Fragment, Instruction, Label, LabelIndex, MethodIdx, Node, Opcode, OpcodeKind,
    Pool, Statement, StringIdx,
};
use dexsmith_smali::patch::Replacement;
use foldhash::HashMap;

use crate::transaction::FIRST_NEW_ORIGIN;

/// The new form of an instruction that tests a hash code for equality.
struct HashTest {
    /// The register that contains the hash code.
    register: u16,
    /// The hash codes that satisfy the test, each with its target. `None` is the next instruction.
    cases: Vec<(i32, Option<Label>)>,
    /// The target for other hash codes, unless it is the next instruction.
    default: Option<Label>,
}

/// Returns `String.hashCode()` of `text`.
fn compute_hash_code(text: Mutf8<'_>) -> i32 {
    text.units().fold(0, |hash: i32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

/// Makes each string switch of `body` that has the old string as a case dispatch the new string to that case.
///
/// `body` still has the old string, and was lifted into `fragment`. `callees` maps the address of each call in the
/// original code, which is in `dex`, to its method.
pub(super) fn update_string_switches(
    body: &mut Body,
    fragment: &Fragment,
    (dex, callees): (&DexFile<'_>, &HashMap<u32, MethodIdx>),
    replacement: &Replacement,
    budget: &Budget,
) -> Result<()> {
    let old_hash = compute_hash_code(replacement.old.as_mutf8());
    if !body.statements.iter().any(|statement| has_constant(&statement.node, old_hash)) {
        return Ok(());
    }
    let mut graph = ControlFlowGraph::new(GraphOptions::default());
    graph.build_from_body(body).map_err(Error::limit_exceeded)?;
    let mut analysis = SwitchAnalysis {
        body,
        labels: LabelIndex::new(body),
        graph: &graph,
        chains: DefUseChains::new(&graph, budget),
        budget,
        fragment,
        replacement,
    };
    let (mut hash_calls, mut cases) = (Vec::new(), HashMap::<Definition, Vec<StringIdx>>::default());
    for (index, decoded) in graph.instructions().iter().enumerate() {
        let statement = &body.statements[decoded.address as usize];
        let Some(&callee) = callees.get(&statement.origin) else { continue };
        let callee = dex.method_id(callee)?;
        let return_type = dex.descriptor(dex.proto(callee.proto)?.return_type)?;
        match decoded.instruction.count {
            1 if return_type == "I" && dex.string(callee.name)? == "hashCode" => hash_calls.push(index),
            // The comparison is `equals`, or a static helper whose name may be obfuscated.
            2 if return_type == "Z" => analysis.collect_cases(index, &mut cases)?,
            _ => {}
        }
    }
    let mut tests = HashMap::default();
    for call_index in hash_calls {
        let subjects = analysis.chains.find_definitions(call_index, 0)?;
        let cases =
            Vec::from_iter(subjects.iter().filter_map(|subject| cases.get(subject)).flatten().copied());
        tests.extend(analysis.plan_switch(call_index, &cases)?);
    }
    drop(analysis);
    if !tests.is_empty() {
        replace_tests(body, tests);
    }
    Ok(())
}

/// Returns true if `node` loads `constant`, or compares a value with it.
fn has_constant(node: &Node, constant: i32) -> bool {
    match node {
        Node::Instruction(load) => {
            load.opcode.kind() == OpcodeKind::Const && load.literal == i64::from(constant)
        }
        Node::Branch(branch, _) => {
            matches!(branch.opcode.kind(), OpcodeKind::If(_)) && branch.count == 1 && constant == 0
        }
        Node::SparseSwitch(cases) => cases.iter().any(|&(key, _)| key == constant),
        Node::PackedSwitch { first_key, targets } => {
            (constant.wrapping_sub(*first_key) as u32 as usize) < targets.len()
        }
        _ => false,
    }
}

struct SwitchAnalysis<'s> {
    body: &'s Body,
    labels: LabelIndex<'s>,
    graph: &'s ControlFlowGraph,
    chains: DefUseChains<'s>,
    budget: &'s Budget,
    fragment: &'s Fragment,
    replacement: &'s Replacement,
}

impl SwitchAnalysis<'_> {
    /// Adds the string constants that the call at `call_index` compares with a value to the `cases` of that value.
    fn collect_cases(
        &mut self,
        call_index: usize,
        cases: &mut HashMap<Definition, Vec<StringIdx>>,
    ) -> Result<()> {
        let operands =
            [self.chains.find_definitions(call_index, 0)?, self.chains.find_definitions(call_index, 1)?];
        self.budget.charge_if_large(16 * operands[0].len() * operands[1].len())?;
        for (subjects, others) in [(&operands[0], &operands[1]), (&operands[1], &operands[0])] {
            for &other in others {
                if let Definition::Instruction(index) = other
                    && let load = self.chains.get_instruction(index)
                    && load.opcode.pool() == Some(Pool::String)
                {
                    subjects
                        .iter()
                        .for_each(|&subject| cases.entry(subject).or_default().push(StringIdx(load.index)));
                }
            }
        }
        Ok(())
    }

    /// Returns the tests that must change, by statement index, if the `hashCode` call at `call_index` starts a switch
    /// that has the old string among its `cases`.
    fn plan_switch(&mut self, call_index: usize, cases: &[StringIdx]) -> Result<Vec<(usize, HashTest)>> {
        let (old, new) = (self.replacement.old.as_mutf8(), self.replacement.new.as_mutf8());
        let cases = Vec::from_iter(cases.iter().map(|&case| self.fragment.string(case)));
        self.budget.charge(cases.iter().map(|case| 16 + 2 * case.as_bytes().len()).sum())?;
        let has_result = call_index + 1 < self.graph.instructions().len()
            && self.chains.get_result_producer(call_index + 1).is_some();
        if old == new || !has_result || !cases.contains(&old) {
            return Ok(Vec::new());
        }
        let (old_hash, new_hash) = (compute_hash_code(old), compute_hash_code(new));
        let (mut tests, mut separates_hashes) = (Vec::new(), false);
        for operand in self.chains.find_uses(call_index + 1)? {
            let statement_index = self.graph.instructions()[operand.instruction_index].address as usize;
            let Node::Branch(instruction, label) = self.body.statements[statement_index].node else {
                continue;
            };
            let register = instruction.registers[operand.operand_index];
            let OpcodeKind::If(condition) = instruction.opcode.kind() else {
                tests.push((
                    statement_index,
                    HashTest { register, cases: self.read_cases(label)?, default: None },
                ));
                continue;
            };
            let Some(key) = self.find_compared_constant(&instruction, operand)? else { continue };
            let (target, default) = match condition {
                Condition::Equal => (Some(label), None),
                Condition::NotEqual => (None, Some(label)),
                _ => {
                    separates_hashes |= old_hash.cmp(&key) != new_hash.cmp(&key);
                    continue;
                }
            };
            tests.push((statement_index, HashTest { register, cases: vec![(key, target)], default }));
        }
        let has_key = |test: &HashTest, key| test.cases.iter().any(|case| case.0 == key);
        if !tests.iter().any(|(_, test)| has_key(test, old_hash)) {
            return Ok(Vec::new());
        }
        let is_tested = tests.iter().any(|(_, test)| has_key(test, new_hash));
        let find_other_case =
            |hash| cases.iter().find(|&&case| case != old && compute_hash_code(case) == hash);
        let conflict = match find_other_case(new_hash).filter(|_| is_tested) {
            Some(_) if cases.contains(&new) => Some(format!("it already has the case {new:?}")),
            Some(other) if new_hash != old_hash => {
                Some(format!("its case {other:?} has the hash code of {new:?}"))
            }
            _ => separates_hashes.then(|| "it compares hash codes by order".to_owned()),
        };
        if let Some(conflict) = conflict {
            let message = format_args!("the case {old:?} of a string switch cannot be replaced: {conflict}");
            return Err(Error::invalid_operation(message).with_help(
                "select only the methods that must change, or replace this one in `.patch class`",
            ));
        }
        // Any existing key for the new hash code belongs to no case: it fills a gap of a packed switch.
        let keeps_old_key = find_other_case(old_hash).is_some();
        tests
            .retain(|(_, test)| old_hash != new_hash && (has_key(test, old_hash) || has_key(test, new_hash)));
        for (_, test) in &mut tests {
            let old_case = test.cases.iter().find(|case| case.0 == old_hash).copied();
            test.cases.retain(|&(key, _)| key != new_hash && (key != old_hash || keeps_old_key));
            test.cases.extend(old_case.map(|(_, target)| (new_hash, target)));
            test.cases.sort_unstable();
        }
        Ok(tests)
    }

    /// Returns the cases of the switch payload at `label`.
    fn read_cases(&self, label: Label) -> Result<Vec<(i32, Option<Label>)>> {
        let cases: Vec<_> = match self.labels.target_node(label) {
            Some(Node::SparseSwitch(cases)) => {
                cases.iter().map(|&(key, target)| (key, Some(target))).collect()
            }
            Some(Node::PackedSwitch { first_key, targets }) => (0..)
                .zip(targets)
                .map(|(index, &target)| (first_key.wrapping_add(index), Some(target)))
                .collect(),
            _ => Vec::new(),
        };
        self.budget.charge_if_large(16 * cases.len()).map(|()| cases)
    }

    /// Returns the constant with which the `if` instruction `branch` compares `operand`.
    fn find_compared_constant(&mut self, branch: &Instruction, operand: Use) -> Result<Option<i32>> {
        if branch.count == 1 {
            return Ok(Some(0));
        }
        let definitions =
            self.chains.find_definitions(operand.instruction_index, 1 - operand.operand_index)?;
        let mut constants = definitions.into_iter().map(|definition| {
            let Definition::Instruction(index) = definition else { return None };
            let load = self.chains.get_instruction(index);
            (load.opcode.kind() == OpcodeKind::Const).then_some(load.literal as i32)
        });
        let first = constants.next().flatten();
        Ok(first.filter(|_| constants.all(|constant| constant == first)))
    }
}

/// Replaces the statements at the indices in `tests` with sparse switches. Unlike an `if`, a switch needs no register
/// for its keys, so a constant that other instructions share stays as it is.
fn replace_tests(body: &mut Body, mut tests: HashMap<usize, HashTest>) {
    let mut payloads = Vec::new();
    for (index, statement) in std::mem::take(&mut body.statements).into_iter().enumerate() {
        let Some(HashTest { register, cases, default }) = tests.remove(&index) else {
            body.statements.push(statement);
            continue;
        };
        let (payload, next) = (body.new_label(), body.new_label());
        let switch = Node::Branch(Instruction::new(Opcode::SPARSE_SWITCH, &[register]), payload);
        body.statements.push(Statement { node: switch, ..statement });
        if let Some(default) = default {
            body.push(Node::Branch(Instruction::new(Opcode::GOTO, &[]), default), FIRST_NEW_ORIGIN);
        }
        body.push(Node::Label(next), FIRST_NEW_ORIGIN);
        let cases = cases.into_iter().map(|(key, target)| (key, target.unwrap_or(next)));
        payloads.extend([Node::Label(payload), Node::SparseSwitch(cases.collect())]);
    }
    payloads.into_iter().for_each(|node| body.push(node, FIRST_NEW_ORIGIN));
}
