//! Decides which findings the input already had.
//!
//! A finding at an instruction is pre-existing if that instruction maps to an instruction of the input that
//! violates the same rule. Any other finding is pre-existing if its class or member is declared as in the input,
//! and violates the same rule there. Messages are never compared.

use std::sync::OnceLock;

use dexsmith_analysis::equivalence::{ClassComparer, EquivalenceOptions};
use dexsmith_analysis::{ClassDefLocation, Hierarchy, Program};
use dexsmith_base::{DiagnosticCode, ItemRef, Result, Rule};
use dexsmith_dex::{
    Class, Code, CodeOff, DecodedElement, DexFile, Instruction, Method, Pool, Reference, SourceId,
};
use dexsmith_verify::VerifyLevel;
use foldhash::{HashMap, HashSet};

use super::subject::{TracedFinding, index_members};
use super::{create_verifiers, verify_classes};
use crate::source_map::Subject;
use crate::{EntryId, Transaction};

/// The item, the rule and the code address of a finding in the input.
type FindingKey = (ItemRef, DiagnosticCode, Option<u32>);

/// Where a finding in the output comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// The input has it too.
    Input,
    /// The edit causes it in an instruction or a declaration that it did not change.
    ExistingCode,
    /// It is in an instruction or a declaration that the edit wrote.
    NewCode,
}

/// The findings of the input classes that have findings in the output.
pub(super) struct Baseline<'b, 'a> {
    transaction: &'b Transaction<'a>,
    /// The findings of each program that classes come from, indexed as [`Transaction::input_programs`].
    findings: Vec<HashSet<FindingKey>>,
}

impl<'b, 'a> Baseline<'b, 'a> {
    /// Verifies, at each of `levels`, the input definition of each class that `findings` name. `input_hierarchy`
    /// is that of the transaction's own program, if it is already built.
    pub fn new(
        transaction: &'b Transaction<'a>,
        findings: &[TracedFinding],
        levels: &[VerifyLevel],
        input_hierarchy: OnceLock<Hierarchy<'a>>,
    ) -> Self {
        let mut locations = vec![Vec::new(); transaction.input_programs().count()];
        for (id, _) in findings.iter().filter_map(|finding| finding.target) {
            if let Some((program_index, location)) = transaction.find_input_definition(id) {
                locations[program_index].push(location);
            }
        }
        let mut input_hierarchy = input_hierarchy.into_inner();
        let findings = transaction.input_programs().zip(locations).map(|(program, locations)| {
            let hierarchy = input_hierarchy.take();
            match locations.is_empty() {
                true => HashSet::default(),
                false => {
                    let hierarchy = hierarchy
                        .unwrap_or_else(|| Hierarchy::new(program.files(), transaction.program.classpath()));
                    collect_finding_keys(&hierarchy, &locations, levels)
                }
            }
        });
        Self { transaction, findings: findings.collect() }
    }

    /// Returns the origin of each of `findings`.
    pub fn classify(&self, findings: &[TracedFinding]) -> Result<Vec<Origin>> {
        let entry_id = |finding: &TracedFinding| finding.target.map(|(id, _)| id);
        let comparer = ClassComparer::new(self.transaction.sources(), EquivalenceOptions::default());
        let mut origins = Vec::with_capacity(findings.len());
        for in_class in findings.chunk_by(|a, b| entry_id(a) == entry_id(b)) {
            let input = entry_id(&in_class[0])
                .map(|id| InputClass::read(self.transaction, &comparer, id))
                .transpose()?
                .flatten();
            for in_item in in_class.chunk_by(|a, b| a.diagnostic.item_ref() == b.diagnostic.item_ref()) {
                let mut reassembled_prefix = None;
                origins.extend(in_item.iter().map(|finding| {
                    let Some(input) = &input else { return Origin::NewCode };
                    match input.map_finding(finding, &mut reassembled_prefix) {
                        Some(key) if self.contains(input.program_index, &key, finding) => Origin::Input,
                        Some(_) => Origin::ExistingCode,
                        None => Origin::NewCode,
                    }
                }));
            }
        }
        Ok(origins)
    }

    /// Returns true if the program at `program_index` has `finding`, whose key there is `key`.
    fn contains(&self, program_index: usize, key: &FindingKey, finding: &TracedFinding) -> bool {
        let findings = &self.findings[program_index];
        // The verifier reports one linkage failure for each instruction. If a rewrite grants the access that an
        // instruction lacked, that instruction may fail a later check instead. It throws either way.
        let had_access_failure = || {
            let (item, _, address) = key;
            let mut keys = [Rule::ClassAccess, Rule::MemberAccess]
                .into_iter()
                .map(|rule| (item.clone(), rule.into(), *address));
            address.is_some() && keys.any(|key| findings.contains(&key))
        };
        findings.contains(key)
            || (self.transaction.code_is_unchanged && !finding.diagnostic.is_error() && had_access_failure())
    }
}

fn collect_finding_keys(
    hierarchy: &Hierarchy<'_>,
    locations: &[ClassDefLocation],
    levels: &[VerifyLevel],
) -> HashSet<FindingKey> {
    let verifiers = create_verifiers(hierarchy);
    let findings = levels.iter().flat_map(|&level| verify_classes(&verifiers, locations.to_vec(), level));
    findings
        .filter_map(|finding| Some((finding.item_ref()?.clone(), finding.code, finding.location.address)))
        .collect()
}

/// The input's definition of one class of a transaction.
struct InputClass<'b, 'a> {
    transaction: &'b Transaction<'a>,
    comparer: &'b ClassComparer<'b>,
    program: &'a Program<'a>,
    program_index: usize,
    class: Class,
    members: HashMap<ItemRef, Subject>,
    /// True if the class has the same flags and supertypes in the output.
    has_same_header: bool,
}

impl<'b, 'a> InputClass<'b, 'a> {
    /// Returns `None` for a class that the transaction added.
    fn read(
        transaction: &'b Transaction<'a>,
        comparer: &'b ClassComparer<'b>,
        id: EntryId,
    ) -> Result<Option<Self>> {
        let Some((program_index, location)) = transaction.find_input_definition(id) else { return Ok(None) };
        let Some(program) = transaction.input_programs().nth(program_index) else { return Ok(None) };
        let class = program.class(location)?;
        let members = index_members(transaction, program.files(), &class)?;
        let has_same_header = transaction.code_is_unchanged
            || (class.access == transaction.load_class(id)?.access && transaction.has_same_supertypes(id));
        Ok(Some(Self { transaction, comparer, program, program_index, class, members, has_same_header }))
    }

    /// Returns the key that `finding` has in the input, or `None` if the edit wrote its instruction or changed its
    /// declaration. `reassembled_prefix` caches [`measure_common_prefix`] for the findings of one method.
    fn map_finding(
        &self,
        finding: &TracedFinding,
        reassembled_prefix: &mut Option<u32>,
    ) -> Option<FindingKey> {
        let code = finding.diagnostic.code;
        let (source, id, access) = match finding.target?.1 {
            Subject::Class => {
                let item = self.program.files()[self.class.source.index()].item_ref(self.class.ty).ok()?;
                return self.has_same_header.then_some((item, code, None));
            }
            Subject::Field(field) => (field.source, Reference::from(field.id), field.access),
            Subject::Method(method, _) => (method.source, method.id.into(), method.access),
        };
        let item = self.transaction.unrevised_dex(source).item_ref(id).ok()?;
        let (input_access, input_method) = match *self.members.get(&item)? {
            Subject::Field(field) => (field.access, None),
            Subject::Method(method, _) => (method.access, Some(method)),
            Subject::Class => return None,
        };
        match finding.target?.1 {
            Subject::Method(method, Some(address)) => {
                let input_address = self.map_address(&method, address, &input_method?, reassembled_prefix)?;
                Some((item, code, Some(input_address)))
            }
            _ => (self.transaction.code_is_unchanged || access == input_access).then_some((item, code, None)),
        }
    }

    /// Returns the address in `input_method` of the instruction at `address` in `method`, if the edit kept it.
    fn map_address(
        &self,
        method: &Method,
        address: u32,
        input_method: &Method,
        reassembled_prefix: &mut Option<u32>,
    ) -> Option<u32> {
        let transaction = self.transaction;
        if transaction.is_input_source(method.code_source) {
            return Some(address);
        }
        // Only the transaction's own program is edited, and its files are the first sources.
        let input = CodeView::read(transaction.sources(), input_method.code_source, input_method.code?)?;
        let ((source, offset), input_address) =
            transaction.trace_address((method.code_source, method.code?), address)?;
        if !transaction.is_input_source(source) {
            // Assembled code has no address map. It is the input's code only as far as the two are identical.
            let assembled = CodeView::read(transaction.sources(), source, offset)?;
            if input_address
                >= *reassembled_prefix
                    .get_or_insert_with(|| measure_common_prefix(self.comparer, &assembled, &input))
            {
                return None;
            }
        }
        // An action such as `.redirect` changes an instruction without moving it.
        let edited = CodeView::read(transaction.sources(), method.code_source, method.code?)?;
        let instructions = [edited.decode(address)?, input.decode(input_address)?];
        is_same_operation(self.comparer, [edited.source, input.source], instructions).then_some(input_address)
    }
}

/// A code item, with the source that its indices refer to.
struct CodeView<'v> {
    source: SourceId,
    code: Code<'v>,
}

impl<'v> CodeView<'v> {
    fn read(sources: &'v [DexFile<'v>], source: SourceId, offset: CodeOff) -> Option<Self> {
        Some(Self { source, code: sources[source.index()].code(offset).ok()? })
    }

    fn decode(&self, address: u32) -> Option<Instruction> {
        Instruction::decode(self.code.units().get(address as usize..)?)
    }
}

/// Returns the number of code units at the start of two methods that contain the same instructions. Methods with
/// different frame sizes have none.
fn measure_common_prefix(comparer: &ClassComparer<'_>, first: &CodeView<'_>, second: &CodeView<'_>) -> u32 {
    if first.code.registers() != second.code.registers() {
        return 0;
    }
    let without_indices = |instruction: Instruction| instruction.map_indices(|_| Ok::<_, ()>(0));
    let mismatch = first.code.instructions().zip(second.code.instructions()).find(|pair| match *pair {
        ((_, DecodedElement::Instruction(a)), (_, DecodedElement::Instruction(b))) => {
            without_indices(a) != without_indices(b)
                || !is_same_operation(comparer, [first.source, second.source], [a, b])
        }
        ((_, a), (_, b)) => a != b,
    });
    let shorter_length = first.code.units().len().min(second.code.units().len()) as u32;
    mismatch.map_or(shorter_length, |((address, _), _)| address)
}

/// Returns true if two instructions have the same opcode up to width, and reference the same pool entry. Their
/// registers may differ, because inserting code renumbers them.
fn is_same_operation(
    comparer: &ClassComparer<'_>,
    sources: [SourceId; 2],
    instructions: [Instruction; 2],
) -> bool {
    let [first, second] = instructions;
    // A call site has no name, only an index.
    let references =
        first.reference().zip(second.reference()).filter(|(reference, _)| reference.pool != Pool::CallSite);
    first.opcode.canonical() == second.opcode.canonical()
        && references.is_none_or(|(first, second)| {
            comparer.are_references_equal([(sources[0], first), (sources[1], second)]).unwrap_or(false)
        })
}
