//! Converts the analysis layer's control-flow graph to its printable form: blocks of smali lines, and labeled edges.
//!
//! Payloads and dispatch blocks are omitted, and parallel edges of the same kind are merged.

use std::collections::BTreeMap;

use dexsmith_analysis::cfg::{self, BlockId, CodeElement, DecodedInstruction, GraphError, GraphOptions};
use dexsmith_base::Thousands;
use dexsmith_dex::{CodeOff, DexFile, Error, Method, Mutf8, Opcode, OpcodeKind, Result, TypeIdx};
use dexsmith_smali::print::{LineKind, Options, Printer};

use super::{BasicBlock, ControlFlowGraph, Edge, EdgeKind};
use crate::limits::{MAX_GRAPH_CODE_UNITS, MAX_GRAPH_COLUMNS, MAX_GRAPH_EDGES};

/// The maximum number of switch keys or exception types that an edge label lists.
const MAX_LABEL_ITEMS: usize = 4;

pub(super) fn build_graph(dex: &DexFile<'_>, method: &Method, code: CodeOff) -> Result<ControlFlowGraph> {
    let code = dex.code(code)?;
    if code.units().len() > MAX_GRAPH_CODE_UNITS {
        return Err(Error::limit_exceeded(format_args!(
            "the method has more than {} code units",
            Thousands(MAX_GRAPH_CODE_UNITS)
        )));
    }
    let mut graph =
        cfg::ControlFlowGraph::new(GraphOptions { max_edges: MAX_GRAPH_EDGES, ..GraphOptions::default() });
    graph.build_from_code(&code).map_err(Error::limit_exceeded)?;
    let visible_blocks = Vec::from_iter(graph.blocks().filter(|&block| is_visible(&graph, block)));
    let mut blocks = Vec::from_iter(visible_blocks.iter().map(|&block| BasicBlock {
        address: graph.instructions()[graph.instruction_range(block).start].address,
        lines: Vec::new(),
    }));

    let options = Options::default().with_debug_info(false).with_accessor_comments(false);
    let (mut printer, mut name) = (Printer::new(dex, &options), Vec::new());
    printer.print_reference(method.id, &mut name)?;
    for line in printer.method_lines(method)? {
        if let (LineKind::Label | LineKind::Instruction, Some(address)) = (line.kind, line.address)
            && let Some(index) = graph.find_instruction_index(address)
            && let Ok(block_index) = visible_blocks.binary_search(&graph.find_containing_block(index))
        {
            blocks[block_index].lines.push(line.text.trim_start().to_owned());
        }
    }
    let edges = collect_edges(dex, &graph, &visible_blocks)?;
    Ok(ControlFlowGraph { method: dexsmith_smali::print::into_string(name), blocks, edges })
}

/// Whether `block` is neither a dispatch block, nor a payload, nor the `nop` that aligns a payload.
fn is_visible(graph: &cfg::ControlFlowGraph, block: BlockId) -> bool {
    let (instructions, range) = (graph.instructions(), graph.instruction_range(block));
    let is_payload = |decoded: &DecodedInstruction| decoded.element == CodeElement::Payload;
    match (&instructions[..range.start], &instructions[range.start..]) {
        (_, []) => false,
        ([.., previous], [first, next, ..])
            if is_payload(next)
                && (first.element, first.instruction.opcode) == (CodeElement::Instruction, Opcode::NOP) =>
        {
            !is_payload(previous) && previous.instruction.opcode.can_continue()
        }
        (_, [first, ..]) => !is_payload(first),
    }
}

/// The switch keys or exception types of the parallel edges that one [`Edge`] represents.
#[derive(Default)]
struct LabelItems {
    /// The first [`MAX_LABEL_ITEMS`] items of the edge label.
    listed: Vec<String>,
    count: usize,
}

fn collect_edges(
    dex: &DexFile<'_>,
    graph: &cfg::ControlFlowGraph,
    visible_blocks: &[BlockId],
) -> Result<Vec<Edge>> {
    let (mut edges, mut edge_count) = (Vec::new(), 0);
    for (from, &block) in visible_blocks.iter().enumerate() {
        let mut merged_edges: BTreeMap<(EdgeKind, usize), LabelItems> = BTreeMap::new();
        let mut add_edge = |target: BlockId, kind, format_item: &dyn Fn() -> String| {
            edge_count += 1;
            if let Ok(to) = visible_blocks.binary_search(&target) {
                let items = merged_edges.entry((kind, to)).or_default();
                items.listed.extend((items.count < MAX_LABEL_ITEMS).then(format_item));
                items.count += 1;
            }
        };
        let instructions = &graph.instructions()[graph.instruction_range(block)];
        let terminator = instructions.last().map(|decoded| decoded.instruction.opcode.kind());
        for edge in graph.successors(block) {
            let kind = match (edge.kind, terminator) {
                (cfg::EdgeKind::Exception | cfg::EdgeKind::Dispatch, _) => continue,
                (cfg::EdgeKind::Case(key), _) => {
                    add_edge(edge.target, EdgeKind::Case, &|| format_key(key));
                    continue;
                }
                (cfg::EdgeKind::Jump, Some(OpcodeKind::If(_))) => EdgeKind::True,
                (cfg::EdgeKind::FallThrough, Some(OpcodeKind::If(_))) => EdgeKind::False,
                (cfg::EdgeKind::FallThrough, Some(OpcodeKind::Switch)) => EdgeKind::Default,
                (cfg::EdgeKind::Jump | cfg::EdgeKind::FallThrough, _) => EdgeKind::Unconditional,
            };
            add_edge(edge.target, kind, &String::new);
        }
        // All throwing instructions of a basic block have the same handlers.
        if let Some(thrower) = instructions.iter().find(|decoded| decoded.handler_list().is_some()) {
            for handler in graph.handlers(thrower) {
                add_edge(handler.block, EdgeKind::Exception, &|| {
                    format_exception_type(dex, handler.exception_type)
                });
            }
        }
        if edge_count > MAX_GRAPH_EDGES {
            return Err(Error::limit_exceeded(GraphError::TooManyEdges(MAX_GRAPH_EDGES)));
        }
        edges.extend(merged_edges.into_iter().map(|((kind, to), items)| Edge {
            from,
            to,
            kind,
            label: format_label(kind, &items),
        }));
    }
    Ok(edges)
}

/// Formats a switch key as smali does.
fn format_key(key: i32) -> String {
    format!("{}{:#x}", if key < 0 { "-" } else { "" }, key.unsigned_abs())
}

/// Formats the name of an exception class without its package, or `all` for a catch-all.
fn format_exception_type(dex: &DexFile<'_>, exception_type: Option<TypeIdx>) -> String {
    let Some(exception_type) = exception_type else { return "all".into() };
    let Ok(descriptor) = dex.descriptor(exception_type).map(Mutf8::as_bytes) else { return "?".into() };
    let suffix = &descriptor[descriptor.len().saturating_sub(MAX_GRAPH_COLUMNS)..];
    let name = suffix.rsplit(|&byte| byte == b'/').next().unwrap_or(suffix);
    let name = if name.len() == descriptor.len() { name.strip_prefix(b"L").unwrap_or(name) } else { name };
    Mutf8::new(name.strip_suffix(b";").unwrap_or(name)).to_string()
}

fn format_label(kind: EdgeKind, LabelItems { listed, count }: &LabelItems) -> String {
    let suffix =
        if *count > listed.len() { format!(" and {} more", count - listed.len()) } else { String::new() };
    match kind {
        EdgeKind::Unconditional => String::new(),
        EdgeKind::True => "true".into(),
        EdgeKind::False => "false".into(),
        EdgeKind::Default => "default".into(),
        EdgeKind::Case => format!("case {}{suffix}", listed.join(", ")),
        EdgeKind::Exception => format!("catch {}{suffix}", listed.join(", ")),
    }
}
