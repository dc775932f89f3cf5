//! Renders a control-flow graph in Graphviz's DOT language.

use super::{ControlFlowGraph, EdgeKind, sanitize_line};

impl ControlFlowGraph {
    /// Renders the graph as DOT, for Graphviz and compatible tools.
    pub fn to_dot(&self) -> String {
        let mut dot = format!("digraph {{\n    label=\"{}\";\n    labelloc=t;\n", escape_label(&self.method));
        dot += "    fontname=monospace;\n    node [shape=box, fontname=monospace, fontsize=10];\n";
        dot += "    edge [fontname=monospace, fontsize=10];\n";
        for (index, block) in self.blocks.iter().enumerate() {
            // Graphviz limits the length of a quoted string, but not that of a concatenation of strings.
            let lines: Vec<_> = block.lines.iter().map(|line| format!("{}\\l", escape_label(line))).collect();
            let text = lines.chunks(8).map(<[_]>::concat).collect::<Vec<_>>().join("\" + \"");
            dot += &format!("    b{index} [label=\"+{:#x}\\l{text}\"];\n", block.address);
        }
        for edge in &self.edges {
            let (label, color) = (escape_label(&edge.label), edge.kind.color());
            let style = if edge.kind == EdgeKind::Exception { ", style=dashed" } else { "" };
            dot += &format!(
                "    b{} -> b{} [label=\"{label}\", color=\"{color}\", fontcolor=\"{color}\"{style}];\n",
                edge.from, edge.to
            );
        }
        dot + "}\n"
    }
}

/// Escapes `text` for a label, in which Graphviz interprets both backslash escapes and HTML entities.
fn escape_label(text: &str) -> String {
    sanitize_line(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
