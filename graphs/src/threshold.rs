//! Threshold pruning: every pair whose score reaches `min_weight` becomes an edge.

use std::ops::Range;

use guru_schema::{Cancelled, ItemIndex, ProgressCallback, tables::Edge};
use guru_vectors::dense::{run_vectorised, true_indices};
use rayon::prelude::*;

use crate::{
    PruningConfig,
    driver::FlushCallback,
    edges::sort_edges_by_id,
    similarity::{BlockScan, SCAN_WIDTH, iter_upper_triangle},
};

/// Returns the edges in `scan`, sorted by `(src, dst)`, except those that `flush_edges` removes.
/// Each batch of blocks is scored while the previous batch is appended and flushed.
pub(crate) fn collect_edges_above_threshold(
    scan: &BlockScan,
    config: PruningConfig,
    on_progress: ProgressCallback,
    flush_edges: FlushCallback,
) -> Result<Vec<Edge>, Cancelled> {
    let items = scan.items;
    let mut edges = Vec::new();
    let mut previous_batch: Vec<Vec<Edge>> = Vec::new();
    let mut score_blocks = vec![Vec::new(); 2 * rayon::current_num_threads()];
    for batch in scan.blocks.chunks(score_blocks.len()) {
        let ((), batch_edges) = rayon::join(
            || {
                append_batch(&mut edges, previous_batch);
                // With unsorted ids, the edges so far are not a prefix of the sorted result.
                if items.ids().is_sorted() {
                    flush_edges(&mut edges);
                }
            },
            || compute_batch_edges(scan, config, batch, &mut score_blocks, on_progress),
        );
        previous_batch = batch_edges?;
    }

    append_batch(&mut edges, previous_batch);
    Ok(sort_edges_by_id(items, edges))
}

fn append_batch(edges: &mut Vec<Edge>, batch_edges: Vec<Vec<Edge>>) {
    for block_edges in batch_edges {
        edges.extend(block_edges);
    }
}

/// Scores `blocks` in parallel, and returns the edges of each. `score_blocks` are reusable buffers.
fn compute_batch_edges(
    scan: &BlockScan,
    config: PruningConfig,
    blocks: &[Range<usize>],
    score_blocks: &mut [Vec<f32>],
    on_progress: ProgressCallback,
) -> Result<Vec<Vec<Edge>>, Cancelled> {
    blocks
        .par_iter()
        .zip(score_blocks)
        .map(|(rows, score_block)| {
            scan.compute_block(rows.clone(), score_block);
            on_progress(rows.len())?;
            Ok(extract_edges(scan.items, rows.clone(), score_block, config))
        })
        .collect()
}

/// Returns an edge for each pair in `score_block` whose score reaches the threshold.
fn extract_edges(
    items: &ItemIndex,
    rows: Range<usize>,
    score_block: &[f32],
    config: PruningConfig,
) -> Vec<Edge> {
    let threshold = config.score_threshold();
    let min_weight = config.min_stored_weight();
    let mut edges = Vec::new();
    run_vectorised(
        #[inline(always)]
        || {
            // Counting is faster than growing the vector. The count includes the lower triangle.
            edges.reserve_exact(score_block.iter().filter(|&&score| score >= threshold).count());
            for (row, row_scores) in iter_upper_triangle(rows, score_block) {
                let src = items.id(row);
                let column_ids = &items.ids()[row + 1..];
                let chunks = row_scores.chunks(SCAN_WIDTH).zip(column_ids.chunks(SCAN_WIDTH));
                for (scores, ids) in chunks {
                    for index in true_indices(scores.iter().map(|&score| score >= threshold)) {
                        let weight = scores[index].clamp(min_weight.min(1.0), 1.0);
                        edges.push(Edge { src, dst: ids[index], weight });
                    }
                }
            }
        },
    );
    edges
}
