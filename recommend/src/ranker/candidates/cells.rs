//! The sketches of all items, grouped into cells of similar items.

use std::ops::Range;

use guru_vectors::{DenseMatrix, dense, search::cluster_rows};
use rayon::prelude::*;

use super::sketch::{POINT_DIMENSIONS, Sketch, Sketcher};
use crate::ranker::LinearScorer;

/// The number of clusters, relative to the square root of the item count.
const CLUSTER_COUNT_FACTOR: usize = 3;
/// A cluster is split at this multiple of the mean size, since k-means cannot split equal points.
const MAX_CELL_SIZE_FACTOR: usize = 3;

/// An item's *position* is its index in `item_indices`.
pub(super) struct Cells {
    /// The items, cell by cell.
    pub item_indices: Vec<u32>,
    /// The position of each item.
    pub positions: Vec<u32>,
    /// The sketch at each position.
    pub sketches: Vec<Sketch>,
    /// The positions of each cell. Its items are all available or all unavailable.
    pub ranges: Vec<Range<usize>>,
    /// The sketch of each cell's mean.
    pub centroids: Vec<Sketch>,
}

impl Cells {
    pub fn new(scorer: &LinearScorer, sketcher: &Sketcher) -> Self {
        let item_count = scorer.items.len();
        let mut points = DenseMatrix::zeros(item_count, POINT_DIMENSIONS);
        points.values_mut().par_chunks_exact_mut(POINT_DIMENSIONS).enumerate().for_each(
            |(item_index, point)| {
                point.copy_from_slice(&sketcher.compute_point(scorer, item_index))
            },
        );
        let cells = partition_items(&points, &scorer.is_available);

        let item_indices = cells.concat();
        let mut positions = vec![0; item_count];
        for (&item_index, position) in item_indices.iter().zip(0..) {
            positions[item_index as usize] = position;
        }
        let mut ranges = Vec::new();
        for members in &cells {
            let start = positions[members[0] as usize] as usize;
            ranges.push(start..start + members.len());
        }
        let sketch_item = |&item_index: &u32| Sketch::from_point(points.row(item_index as usize));
        let sketch_cell = |members: &Vec<u32>| Sketch::from_point(&compute_mean(&points, members));
        Self {
            sketches: item_indices.par_iter().map(sketch_item).collect(),
            centroids: cells.par_iter().map(sketch_cell).collect(),
            item_indices,
            positions,
            ranges,
        }
    }
}

/// Returns the members of each cell.
fn partition_items(points: &DenseMatrix, is_available: &[bool]) -> Vec<Vec<u32>> {
    let item_count = points.row_count();
    if item_count == 0 {
        return Vec::new();
    }
    let cluster_count = CLUSTER_COUNT_FACTOR * item_count.isqrt();
    let clusters = cluster_points(points.clone(), cluster_count);

    // Similar clusters are made adjacent, because their searches read much of the same memory.
    let mut centroids = DenseMatrix::zeros(clusters.len(), POINT_DIMENSIONS);
    for (row, members) in clusters.iter().enumerate() {
        centroids.row_mut(row).copy_from_slice(&compute_mean(points, members));
    }
    let cluster_order = cluster_points(centroids, CLUSTER_COUNT_FACTOR * clusters.len().isqrt());

    let max_cell_size = MAX_CELL_SIZE_FACTOR * item_count.div_ceil(cluster_count);
    let mut cells = Vec::new();
    for cluster in cluster_order.into_iter().flatten() {
        let (available, unavailable): (Vec<u32>, Vec<u32>) =
            clusters[cluster as usize].iter().partition(|&&index| is_available[index as usize]);
        let parts = available.chunks(max_cell_size).chain(unavailable.chunks(max_cell_size));
        cells.extend(parts.map(<[u32]>::to_vec));
    }
    cells
}

/// Centres `points` first, since distances are estimated more precisely between short vectors.
fn cluster_points(mut points: DenseMatrix, cluster_count: usize) -> Vec<Vec<u32>> {
    let mean = compute_mean(&points, &Vec::from_iter(0..points.row_count() as u32));
    for point in points.values_mut().as_chunks_mut::<POINT_DIMENSIONS>().0 {
        dense::add_scaled(point, -1.0, &mean);
    }
    cluster_rows(&points, cluster_count)
}

fn compute_mean(points: &DenseMatrix, rows: &[u32]) -> Vec<f32> {
    let mut mean = vec![0.0; points.column_count()];
    for &row in rows {
        dense::add_scaled(&mut mean, (rows.len() as f32).recip(), points.row(row as usize));
    }
    mean
}
