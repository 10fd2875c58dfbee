//! Finds each item's top pairs in score blocks, when every pair is scored.

use std::ops::Range;

use guru_schema::{Cancelled, ProgressCallback};
use guru_vectors::{
    Entry,
    dense::{run_vectorised, true_indices},
    search::PairSink,
};
use rayon::prelude::*;

use crate::{
    TopKCollector,
    similarity::{BlockScan, SCAN_WIDTH, iter_upper_triangle},
};

impl TopKCollector<'_> {
    /// Scores the blocks of `scan` in parallel, and pushes all of their pairs.
    pub(crate) fn push_blocks(
        &self,
        scan: &BlockScan,
        on_progress: ProgressCallback,
    ) -> Result<(), Cancelled> {
        // Blocks decrease in width, so `par_bridge`, which dispatches them in order, balances the load.
        scan.blocks.iter().cloned().par_bridge().try_for_each_init(Vec::new, |score_block, rows| {
            scan.compute_block(rows.clone(), score_block);
            on_progress(rows.len())?;
            self.push_block(rows, score_block);
            Ok(())
        })
    }

    /// Pushes each pair in `score_block` to the lists of both of its items.
    fn push_block(&self, rows: Range<usize>, score_block: &[f32]) {
        run_vectorised(
            #[inline(always)]
            || {
                self.push_to_column_items(rows.clone(), score_block);
                self.push_to_row_items(rows, score_block);
            },
        );
    }

    /// Scans [`SCAN_WIDTH`] columns at a time, so that each list is locked at most once per block.
    #[inline(always)]
    fn push_to_column_items(&self, rows: Range<usize>, score_block: &[f32]) {
        let mut buffers: [Vec<Entry>; SCAN_WIDTH] = std::array::from_fn(|_| Vec::new());
        let width = self.items().len() - rows.start;
        for start_column in (rows.start..self.items().len()).step_by(SCAN_WIDTH) {
            let columns = start_column..self.items().len().min(start_column + SCAN_WIDTH);
            let thresholds: Vec<f32> =
                columns.clone().map(|column| self.load_threshold(column)).collect();

            for (row, row_scores) in rows.clone().zip(score_block.chunks_exact(width)) {
                let scores = &row_scores[start_column - rows.start..][..columns.len()];
                let offsets = true_indices(
                    scores.iter().zip(&thresholds).map(|(score, threshold)| score >= threshold),
                );
                for offset in offsets.filter(|offset| start_column + offset > row) {
                    buffers[offset].push(Entry { column: row as u32, value: scores[offset] });
                }
            }

            for (column, buffer) in columns.zip(&mut buffers) {
                if !buffer.is_empty() {
                    self.push_entries(column, buffer);
                    buffer.clear();
                }
            }
        }
    }

    #[inline(always)]
    fn push_to_row_items(&self, rows: Range<usize>, score_block: &[f32]) {
        let mut buffer = Vec::new();
        for (row, row_scores) in iter_upper_triangle(rows, score_block) {
            let mut threshold = self.load_threshold(row);
            let start_columns = (row + 1..).step_by(SCAN_WIDTH);
            for (scores, start_column) in row_scores.chunks(SCAN_WIDTH).zip(start_columns) {
                for offset in true_indices(scores.iter().map(|&score| score >= threshold)) {
                    let column = (start_column + offset) as u32;
                    buffer.push(Entry { column, value: scores[offset] });
                }
                if buffer.len() >= self.capacity() {
                    self.push_entries(row, &buffer);
                    buffer.clear();
                    threshold = self.load_threshold(row);
                }
            }
            self.push_entries(row, &buffer);
            buffer.clear();
        }
    }
}
