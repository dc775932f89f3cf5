//! Helpers that assemble one method and build its graph.

use dexsmith_analysis::cfg::{ControlFlowGraph, GraphError, GraphOptions};
use dexsmith_dex::{Body, Code, CodeOff, FragmentFile};
use dexsmith_smali::{Assembler, Source};

/// A static method with eight registers.
pub struct TestMethod {
    fragment: FragmentFile,
    code_offset: CodeOff,
}

impl TestMethod {
    pub fn assemble(code: &str) -> Self {
        let smali = format!(
            ".class LT;\n.super Ljava/lang/Object;\n.method static test()V\n.registers 8\n{code}\n.end method"
        );
        let mut assembler = Assembler::default();
        assembler.add(&Source::new("test.smali", &smali), 0).unwrap();
        let mut assembly = assembler.finish();
        let code_offset = assembly.classes[0].class.methods[0].code.unwrap();
        Self { fragment: assembly.fragments.remove(0), code_offset }
    }

    pub fn code(&self) -> Code<'_> {
        self.fragment.dex().code(self.code_offset).unwrap()
    }

    pub fn lift(&self) -> Body {
        Body::lift(&self.fragment.dex(), self.code_offset).unwrap()
    }

    pub fn try_build_graph(&self, options: GraphOptions) -> (ControlFlowGraph, Result<(), GraphError>) {
        let mut graph = ControlFlowGraph::new(options);
        let result = graph.build_from_code(&self.code());
        (graph, result)
    }
}

/// Assembles `code` and builds its graph.
pub fn build_graph(code: &str, options: GraphOptions) -> ControlFlowGraph {
    let (graph, result) = TestMethod::assemble(code).try_build_graph(options);
    result.unwrap();
    graph
}
