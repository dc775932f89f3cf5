//! Traces a finding in the linked output back to the class, member and address in the transaction.

use dexsmith_analysis::Hierarchy;
use dexsmith_base::{Diagnostic, ItemRef, Result};
use dexsmith_dex::{Class, Code, DecodedElement, DexFile, Method, Opcode, OpcodeKind};
use foldhash::HashMap;

use crate::source_map::Subject;
use crate::{EntryId, Transaction};

/// A finding in the output, with the part of the transaction that it is about.
pub(super) struct TracedFinding {
    pub diagnostic: Diagnostic,
    /// `None` if the finding names no class of the transaction.
    pub target: Option<(EntryId, Subject)>,
}

impl TracedFinding {
    /// Returns the method that the finding is about, as the transaction has it.
    pub fn method(&self) -> Option<&Method> {
        match &self.target {
            Some((_, Subject::Method(method, _))) => Some(method),
            _ => None,
        }
    }

    /// Returns true if the finding is in a method whose source contains raw code units.
    pub fn is_in_raw_method(&self, transaction: &Transaction<'_>) -> bool {
        matches!(self.target, Some((id, Subject::Method(method, _))) if transaction.source_maps(id).has_raw_units(&method))
    }

    /// Returns the diagnostic, with the source range that wrote its subject if there is one.
    pub fn locate_in_source(self, transaction: &Transaction<'_>) -> Diagnostic {
        match self.target {
            Some((id, subject)) => transaction.source_maps(id).locate(subject, self.diagnostic),
            None => self.diagnostic,
        }
    }
}

/// Finds the target of each of `findings`. `hierarchy` describes the output.
pub(super) fn trace_findings(
    transaction: &Transaction<'_>,
    hierarchy: &Hierarchy<'_>,
    findings: Vec<Diagnostic>,
) -> Result<Vec<TracedFinding>> {
    let classes = transaction.classes().take_while(|_| !findings.is_empty());
    let ids_by_name: HashMap<_, _> = classes.map(|id| (transaction.output_class_name(id), id)).collect();
    let mut targets = Vec::with_capacity(findings.len());
    for in_class in
        findings.chunk_by(|a, b| a.item_ref().map(ItemRef::class) == b.item_ref().map(ItemRef::class))
    {
        let Some((name, &id)) =
            in_class[0].item_ref().and_then(|item| ids_by_name.get_key_value(&item.class()))
        else {
            targets.extend(in_class.iter().map(|_| None));
            continue;
        };
        let members = index_members(transaction, transaction.sources(), &*transaction.load_class(id)?)?;
        let linked =
            hierarchy.find_class(*name).and_then(|class| hierarchy.location(class)).and_then(|location| {
                let dex = &hierarchy.files()[location.dex_index];
                Some((dex, dex.class(location.class_def_index).ok()?))
            });
        let linked_members = match &linked {
            Some((dex, class)) => index_members(transaction, std::slice::from_ref(dex), class)?,
            None => HashMap::default(),
        };
        for in_item in in_class.chunk_by(|a, b| a.item_ref() == b.item_ref()) {
            let item = in_item[0].item_ref();
            let subject = item.and_then(|item| members.get(item)).copied().unwrap_or(Subject::Class);
            let Subject::Method(method, _) = subject else {
                targets.extend(in_item.iter().map(|_| Some((id, subject))));
                continue;
            };
            let linked_code = match (item.and_then(|item| linked_members.get(item)), &linked) {
                (Some(Subject::Method(Method { code: Some(offset), .. }, _)), Some((dex, _))) => {
                    dex.code(*offset).ok()
                }
                _ => None,
            };
            let address_pairs = (transaction.read_code(&method).ok().flatten().zip(linked_code))
                .map(|(unlinked, linked)| pair_addresses(&linked, &unlinked));
            targets.extend(in_item.iter().map(|finding| {
                let address = finding.location.address.zip(address_pairs.as_deref());
                Some((
                    id,
                    Subject::Method(
                        method,
                        address.map(|(address, pairs)| to_unlinked_address(pairs, address)),
                    ),
                ))
            }));
        }
    }
    Ok(findings
        .into_iter()
        .zip(targets)
        .map(|(diagnostic, target)| TracedFinding { diagnostic, target })
        .collect())
}

/// Returns the members of `class` by reference. `sources` are the files that its source ids index.
pub(super) fn index_members(
    transaction: &Transaction<'_>,
    sources: &[DexFile<'_>],
    class: &Class,
) -> Result<HashMap<ItemRef, Subject>> {
    let fields = class
        .fields
        .iter()
        .map(|&field| (sources[field.source.index()].item_ref(field.id), Subject::Field(field)));
    let methods = class
        .methods
        .iter()
        .map(|&method| (sources[method.source.index()].item_ref(method.id), Subject::Method(method, None)));
    let readable = fields.chain(methods).filter_map(|(item, subject)| Some((item.ok()?, subject)));
    readable.map(|(item, subject)| transaction.charge(item.byte_length()).map(|()| (item, subject))).collect()
}

/// Returns the address of each instruction in `linked`, with its address in `unlinked`. Both are the same code,
/// except that the linker may have widened instructions. Empty if it has not.
fn pair_addresses(linked: &Code<'_>, unlinked: &Code<'_>) -> Vec<(u32, u32)> {
    if linked.units().len() == unlinked.units().len() {
        return Vec::new();
    }
    let (mut linked, mut pairs) = (list_opcodes(linked), Vec::new());
    for (unlinked_address, opcode) in list_opcodes(unlinked) {
        let Some((linked_address, linked_opcode)) = linked.next() else { break };
        pairs.push((linked_address, unlinked_address));
        if matches!(opcode.kind(), OpcodeKind::If(_)) && linked_opcode != opcode {
            // The linker inverted the condition, and added a wide `goto`.
            linked.next();
        }
    }
    pairs
}

/// Maps a linked `address` through the result of [`pair_addresses`].
fn to_unlinked_address(pairs: &[(u32, u32)], address: u32) -> u32 {
    pairs[..pairs.partition_point(|&(linked, _)| linked <= address)]
        .last()
        .map_or(address, |&(_, unlinked)| unlinked)
}

/// Returns the address and the opcode of each instruction but `nop`, which the linker adds and drops as padding.
fn list_opcodes<'a>(code: &Code<'a>) -> impl Iterator<Item = (u32, Opcode)> + use<'a> {
    code.instructions().filter_map(|(address, decoded)| match decoded {
        DecodedElement::Instruction(instruction) if instruction.opcode != Opcode::NOP => {
            Some((address, instruction.opcode))
        }
        _ => None,
    })
}
