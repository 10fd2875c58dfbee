//! The edges of the diagram of stages.

use guru_lake::StageRecord;

use crate::charts::RowEdge;

/// Returns the transitive reduction of the stage dependency graph. `stages` must be in topological
/// order.
pub fn compute_lineage_edges(stages: &[StageRecord]) -> Vec<RowEdge> {
    // `ancestor_masks[i][j]` is true if stage `i` depends on stage `j`, directly or transitively.
    let mut ancestor_masks: Vec<Vec<bool>> = Vec::new();
    let mut edges = Vec::new();
    for (consumer_index, consumer) in stages.iter().enumerate() {
        let mut ancestor_mask = vec![false; stages.len()];
        for producer_index in (0..consumer_index).rev() {
            let outputs = &stages[producer_index].outputs;
            let is_dependency = outputs.keys().any(|table| consumer.inputs.contains_key(table));
            if !is_dependency || ancestor_mask[producer_index] {
                continue;
            }
            edges.push(RowEdge::new(producer_index, consumer_index, 1.0));
            for (index, &is_ancestor) in ancestor_masks[producer_index].iter().enumerate() {
                ancestor_mask[index] |= is_ancestor;
            }
            ancestor_mask[producer_index] = true;
        }
        ancestor_masks.push(ancestor_mask);
    }
    edges
}
