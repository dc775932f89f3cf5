//! Exports a method's control-flow graph as data, DOT or SVG.

mod blocks;
mod dot;
#[cfg(feature = "svg")]
mod layout;
#[cfg(feature = "svg")]
mod svg;

use dexsmith_base::InFile;
use serde::Serialize;

use crate::limits::MAX_GRAPH_COLUMNS;
use crate::{App, Error, Program, Result, Selector};
use dexsmith_search::ItemKind;

/// The basic blocks of a method, and the edges between them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ControlFlowGraph {
    /// The method, as a smali reference.
    pub method: String,
    /// The blocks in address order. The first is the entry block.
    pub blocks: Vec<BasicBlock>,
    /// The edges, ordered by source block.
    pub edges: Vec<Edge>,
}

/// A straight-line sequence of instructions with the same exception handlers.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename = "Block")]
pub struct BasicBlock {
    /// The address of the first instruction, in code units.
    pub address: u32,
    /// The labels and instructions, as lines of smali.
    pub lines: Vec<String>,
}

/// A transfer of control between two blocks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Edge {
    /// The index of the source block in [`ControlFlowGraph::blocks`].
    pub from: usize,
    /// The index of the target block in [`ControlFlowGraph::blocks`].
    pub to: usize,
    /// The condition under which the edge is taken.
    pub kind: EdgeKind,
    /// A description such as `true`, `case 0x1, 0x4` or `catch IOException`. Empty for an unconditional edge.
    pub label: String,
}

/// The condition under which an [`Edge`] is taken.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum EdgeKind {
    /// The block falls through to the next, or ends in a `goto`.
    #[serde(rename = "always")]
    Unconditional,
    /// The condition of an `if` is true.
    True,
    /// The condition of an `if` is false.
    False,
    /// The operand of a switch equals one of the keys in the label.
    Case,
    /// The operand of a switch equals none of its keys.
    Default,
    /// An instruction of the block throws.
    Exception,
}

impl EdgeKind {
    fn color(self) -> &'static str {
        match self {
            Self::Unconditional => "#57606a",
            Self::True => "#1a7f37",
            Self::False => "#cf222e",
            Self::Case | Self::Default => "#0969da",
            Self::Exception => "#bc4c00",
        }
    }
}

/// Truncates `line` to [`MAX_GRAPH_COLUMNS`], and escapes or replaces characters that are unsafe in XML or on a
/// terminal.
fn sanitize_line(line: &str) -> String {
    let truncated = line.char_indices().nth(MAX_GRAPH_COLUMNS).map(|(end, _)| format!("{}...", &line[..end]));
    dexsmith_base::escape_control_chars(truncated.as_deref().unwrap_or(line))
        .replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

impl App {
    /// Builds the control-flow graph of the single method that `method` selects.
    pub fn graph(&self, method: &Selector) -> Result<ControlFlowGraph> {
        self.program()?.graph(method)
    }
}

impl Program {
    /// Builds the control-flow graph of the single method that `selector` selects.
    pub fn graph(&self, selector: &Selector) -> Result<ControlFlowGraph> {
        let name = |method: &dexsmith_dex::Method| self.files()[method.source.index()].describe(method.id);
        let method = &selector.expect_single_match(
            selector.find_methods(self.index())?,
            ItemKind::Method,
            |candidate| name(candidate).to_string(),
        )?;
        let dex = &self.index().dexes()[method.source.index()];
        let no_code_error = || {
            Error::invalid_operation(format_args!(
                "{} is abstract or native, so it has no code",
                name(method)
            ))
        };
        let graph = blocks::build_graph(&dex.file, method, method.code.ok_or_else(no_code_error)?);
        graph.map_err(|error| error.in_item(dex.file.item(method.id))).in_file(&dex.path)
    }
}
