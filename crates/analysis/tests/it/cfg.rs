//! Blocks and edges of the control-flow graph.

use dexsmith_analysis::cfg::{
    BlockId, BlockKind, CodeElement, ControlFlowGraph, ExceptionEdges, GraphError, GraphOptions,
};
use dexsmith_dex::{Body, Instruction, Label, Node, Opcode};

use crate::support::{TestMethod, build_graph};

/// Formats each block as its instruction range, followed by the kind and the target block of each successor.
fn format_blocks(graph: &ControlFlowGraph) -> Vec<String> {
    let format_block = |block| {
        let edges = graph.successors(block).map(|edge| format!(" {:?}->{}", edge.kind, edge.target.index()));
        format!("{:?}{}", graph.instruction_range(block), String::from_iter(edges))
    };
    graph.blocks().map(format_block).collect()
}

fn count_edges(graph: &ControlFlowGraph) -> usize {
    graph.blocks().map(|block| graph.successors(block).count()).sum()
}

#[test]
fn superblocks_continue_past_conditional_branches() {
    let code = "if-eqz v0, :end\nnop\nif-eqz v1, :end\nnop\n:end\nreturn-void";
    assert_eq!(
        format_blocks(&build_graph(code, GraphOptions::default())),
        ["0..1 Jump->3 FallThrough->1", "1..3 Jump->3 FallThrough->2", "3..4 FallThrough->3", "4..5"]
    );
    let options = GraphOptions { block_kind: BlockKind::Superblock, ..GraphOptions::default() };
    assert_eq!(format_blocks(&build_graph(code, options)), ["0..4 Jump->1 Jump->1 FallThrough->1", "4..5"]);
}

#[test]
fn switch_edges_carry_their_keys() {
    let code = "
        sparse-switch v0, :table
        :first
        return-void
        :second
        return-void
        :table
        .sparse-switch
            -0x1 -> :second
            0x7 -> :first
        .end sparse-switch";
    let graph = build_graph(code, GraphOptions::default());
    assert_eq!(format_blocks(&graph)[0], "0..1 Case(-1)->2 Case(7)->1 FallThrough->1");
    assert_eq!(graph.instructions().last().unwrap().element, CodeElement::Payload);
}

#[test]
fn exception_edge_policy_decides_whether_monitor_exit_throws() {
    let code =
        ":start\nmonitor-exit v0\n:end\nreturn-void\n:handler\nthrow v0\n.catchall {:start .. :end} :handler";
    assert_eq!(
        format_blocks(&build_graph(code, GraphOptions::default()))[0],
        "0..1 Exception->2 FallThrough->1"
    );
    let options = GraphOptions { exception_edges: ExceptionEdges::Verifier, ..GraphOptions::default() };
    assert_eq!(format_blocks(&build_graph(code, options))[0], "0..1 FallThrough->1");
}

#[test]
fn shared_handler_list_needs_linear_number_of_edges() {
    const COUNT: usize = 1000;
    let handlers = (0..COUNT)
        .map(|index| format!(".catch LE{index}; {{:start .. :end}} :h{index}\n:h{index}\nreturn-void\n"));
    let code = format!(":start\n{}:end\n{}", "monitor-enter v0\n".repeat(COUNT), String::from_iter(handlers));
    let graph = build_graph(&code, GraphOptions::default());
    let dispatch_block = graph.blocks().next_back().unwrap();
    assert_eq!((graph.dispatch_block_count(), graph.instruction_range(dispatch_block).len()), (1, 0));
    assert_eq!(
        (graph.predecessors(dispatch_block).len(), graph.successors(dispatch_block).count()),
        (COUNT, COUNT)
    );
    assert_eq!(graph.handlers(&graph.instructions()[0]).len(), COUNT);
    assert_eq!(count_edges(&graph), 2 * COUNT + 1);
}

#[test]
fn switches_that_share_a_payload_stop_at_the_edge_limit() {
    let mut body = Body::default();
    let (target, table) = (body.new_label(), body.new_label());
    body.push(Node::Label(target), 0);
    (0..1000).for_each(|_| body.push(Node::Branch(Instruction::new(Opcode::PACKED_SWITCH, &[0]), table), 0));
    body.push(Node::Label(table), 0);
    body.push(Node::PackedSwitch { first_key: 0, targets: vec![target; 1000] }, 0);
    let mut graph = ControlFlowGraph::new(GraphOptions { max_edges: 2500, ..GraphOptions::default() });
    assert_eq!(graph.build_from_body(&body), Err(GraphError::TooManyEdges(2500)));
    assert_eq!(graph.predecessors(BlockId::ENTRY).len(), 2500);
}

#[test]
fn instruction_limit_leaves_a_consistent_prefix() {
    let method = TestMethod::assemble("nop\ngoto :end\nnop\n:end\nreturn-void");
    let (graph, result) =
        method.try_build_graph(GraphOptions { max_instructions: 2, ..GraphOptions::default() });
    assert_eq!(result, Err(GraphError::TooManyInstructions(2)));
    assert_eq!(format_blocks(&graph), ["0..2"]);
}

#[test]
fn targets_that_are_not_instructions_have_no_edge() {
    let mut body = Body::default();
    let (unplaced, end) = (body.new_label(), body.new_label());
    for label in [unplaced, end, Label(99)] {
        body.push(Node::Branch(Instruction::new(Opcode::IF_EQZ, &[0]), label), 0);
    }
    body.push(Node::Raw(vec![0xffff]), 0);
    body.push(Node::Label(end), 0);
    let mut graph = ControlFlowGraph::new(GraphOptions::default());
    graph.build_from_body(&body).unwrap();
    assert_eq!(
        format_blocks(&graph),
        ["0..1 FallThrough->1", "1..2 FallThrough->2", "2..3 FallThrough->3", "3..4"]
    );
    assert_eq!(graph.instructions()[3].element, CodeElement::Raw);
}

#[test]
fn rebuilding_discards_the_previous_method() {
    let mut graph = build_graph("nop\n:loop\nnop\ngoto :loop", GraphOptions::default());
    assert_eq!((graph.find_instruction_index(1), graph.predecessors(BlockId::ENTRY).len()), (Some(1), 0));
    graph.build_from_code(&TestMethod::assemble(":loop\nconst/16 v0, 0x1\ngoto :loop").code()).unwrap();
    assert_eq!((graph.find_instruction_index(1), graph.predecessors(BlockId::ENTRY).len()), (None, 1));
    graph.build_from_body(&Body::default()).unwrap();
    assert_eq!(graph.block_count(), 0);
}
