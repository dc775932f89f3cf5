//! Finds the operand that a linkage finding of the verifier is about.

use dexsmith_analysis::Hierarchy;
use dexsmith_base::{Diagnostic, ItemRef, Rule};
use dexsmith_dex::{CodeOff, Instruction, Opcode, Reference};
use foldhash::HashMap;

/// An instruction that passes verification, and throws a `LinkageError` when it runs.
pub(super) struct LinkFailure {
    pub rule: Rule,
    pub opcode: Opcode,
    pub dex_index: usize,
    pub reference: Reference,
    pub item: ItemRef,
}

impl LinkFailure {
    /// Returns what identifies the failure across files.
    pub fn to_key(&self) -> (Rule, Opcode, ItemRef) {
        (self.rule, self.opcode.canonical(), self.item.clone())
    }
}

/// Returns true if `finding` predicts a `LinkageError` that depends on the classes of the device.
pub(in crate::validation) fn is_link_failure(finding: &Diagnostic) -> bool {
    match finding.rule() {
        Some(
            Rule::MissingClass
            | Rule::MissingMember
            | Rule::MemberKind
            | Rule::MemberAccess
            | Rule::AbstractInstance,
        ) => true,
        // Without an address, the finding is about a supertype.
        Some(Rule::ClassAccess) => finding.location.address.is_some(),
        _ => false,
    }
}

/// Returns the failure that each of `findings` reports, or `None` for a finding of another kind.
pub(super) fn find_link_failures<'f>(
    hierarchy: &Hierarchy<'_>,
    findings: impl IntoIterator<Item = &'f Diagnostic>,
) -> Vec<Option<LinkFailure>> {
    let mut code_by_class: HashMap<_, HashMap<Reference, CodeOff>> = HashMap::default();
    let read_failure = |finding: &Diagnostic| {
        let rule = finding.rule().filter(|_| is_link_failure(finding))?;
        let (method, address) = (finding.item_ref()?, finding.location.address?);
        let location = hierarchy.location(hierarchy.find_class(method.class())?)?;
        let dex = &hierarchy.files()[location.dex_index];
        let code_offsets = code_by_class.entry(location).or_insert_with(|| {
            let methods = dex.class(location.class_def_index).into_iter().flat_map(|class| class.methods);
            methods.filter_map(|method| Some((method.id.into(), method.code?))).collect()
        });
        let code = dex.code(*code_offsets.get(&dex.find_item(method)?)?).ok()?;
        let instruction = Instruction::decode(code.units().get(address as usize..)?)?;
        let reference = instruction.reference()?;
        let item = dex.item_ref(reference).ok()?;
        Some(LinkFailure { rule, opcode: instruction.opcode, dex_index: location.dex_index, reference, item })
    };
    findings.into_iter().map(read_failure).collect()
}
