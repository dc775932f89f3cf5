//! Def-use queries.

use dexsmith_analysis::cfg::GraphOptions;
use dexsmith_analysis::dataflow::{DefUseChains, Definition, Use};
use dexsmith_base::{Budget, BudgetKind};

use crate::support::build_graph;

/// Returns the definitions of the first operand at `use_index`, and the indices of the instructions that use the
/// result of `definition_index`.
fn query_chains(code: &str, use_index: usize, definition_index: usize) -> (Vec<Definition>, Vec<usize>) {
    let (graph, budget) =
        (build_graph(code, GraphOptions::default()), Budget::without_inputs(BudgetKind::Reading));
    let mut chains = DefUseChains::new(&graph, &budget);
    let uses = chains.find_uses(definition_index).unwrap().into_iter();
    (
        chains.find_definitions(use_index, 0).unwrap(),
        uses.map(|Use { instruction_index, .. }| instruction_index).collect(),
    )
}

#[test]
fn values_pass_through_moves_casts_and_loops() {
    let code = "
        if-eqz v7, :loop
        const-string v0, \"a\"
        :loop
        move-object v1, v0
        check-cast v1, LT;
        if-eqz v1, :loop
        const/4 v1, 0
        return-object v1";
    assert_eq!(query_chains(code, 4, 1), (vec![Definition::Entry(0), Definition::Instruction(1)], vec![4]));
}

#[test]
fn handlers_see_the_value_before_the_throwing_instruction() {
    let code = "
        const/4 v0, 0
        :start
        sget v0, LT;->count:I
        :end
        return v0
        :handler
        return v0
        .catch LE; {:start .. :end} :handler
        .catchall {:start .. :end} :handler";
    assert_eq!(query_chains(code, 3, 0), (vec![Definition::Instruction(0)], vec![3]));
}

#[test]
fn register_pair_overwrites_its_high_half() {
    let code = "const/4 v1, 0\nconst-wide/16 v0, 0\nreturn v1";
    assert_eq!(query_chains(code, 2, 0), (vec![Definition::Instruction(1)], vec![]));
}
