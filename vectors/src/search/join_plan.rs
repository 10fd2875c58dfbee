//! Plans the search for every row's neighbours: clusters the rows, and calibrates how many clusters
//! each of them probes.

use guru_schema::{Cancelled, ProgressCallback};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{
    PackedRows, QuantisedMatrix, SearchReport, calibrate_search,
    floors::estimate_floors,
    kmeans::{Centroids, find_max_index, gather_rows, map_estimates, train_centroids},
};
use crate::{DenseMatrix, Entry, dense};

/// Smaller clusters would cost more in overhead than they save in estimates.
const MIN_MEAN_CLUSTER_SIZE: usize = 128;

/// Everything about a [`join_rows`](super::join_rows) that depends on all rows, so that shards need
/// not repeat it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JoinPlan {
    /// The centroids, in row-major order.
    centroid_values: Vec<f32>,
    cluster_count: usize,
    /// The cluster of each row.
    pub(super) assignments: Vec<u32>,
    /// A row probes each cluster to which its affinity is at least this.
    pub(super) min_affinities: Vec<i16>,
    floors: Vec<f32>,
    report: SearchReport,
}

impl JoinPlan {
    /// Plans a join that keeps `capacity` neighbours per row, of at least `min_score`. It is calibrated
    /// on all of those for the rows in `sample`, since a later step may select any. `on_progress` is
    /// called with 0 steps, to check for cancellation.
    pub fn new(
        vectors: &DenseMatrix,
        sample: &[usize],
        capacity: usize,
        min_score: f32,
        on_progress: ProgressCallback,
    ) -> Result<Self, Cancelled> {
        let row_count = vectors.row_count();
        let rows: Vec<u32> = (0..row_count as u32).collect();
        let codes = QuantisedMatrix::new(vectors);
        let target_cluster_count = (3 * row_count.isqrt()).min(row_count / MIN_MEAN_CLUSTER_SIZE);
        let centroid_matrix = train_centroids(vectors, &codes, target_cluster_count);
        let centroids = Centroids::new(&codes, &centroid_matrix);
        let packed_centroids = centroids.pack_all();
        on_progress(0)?;
        let floors = estimate_floors(vectors, &codes, capacity);
        on_progress(0)?;

        let exact_lists = find_exact_neighbours(vectors, sample, capacity, min_score);
        let required_widths: Vec<Vec<usize>> = sample
            .par_iter()
            .zip(&exact_lists)
            .map(|(&row, list)| {
                list_required_widths(&codes, &packed_centroids, row, floors[row], list)
            })
            .collect();
        let report = calibrate_width(centroids.count(), &exact_lists, &required_widths)?;
        on_progress(0)?;

        let probes = map_estimates(&packed_centroids, &codes, &rows, |_, affinities| {
            (find_max_index(affinities), find_nth_highest(affinities, report.width))
        });
        let (assignments, min_affinities) = probes.into_iter().unzip();
        Ok(Self {
            centroid_values: centroid_matrix.values().to_vec(),
            cluster_count: centroids.count(),
            assignments,
            min_affinities,
            floors,
            report,
        })
    }

    /// Returns the number of clusters that each row probes, and the resulting recall.
    pub fn report(&self) -> SearchReport {
        self.report
    }

    /// Returns, for each row, a score that its `capacity` nearest neighbours almost surely reach. A sink
    /// that starts with these thresholds receives fewer pairs.
    pub fn floors(&self) -> &[f32] {
        &self.floors
    }

    pub(super) fn load_centroids(&self, codes: &QuantisedMatrix, column_count: usize) -> Centroids {
        let mut matrix = DenseMatrix::zeros(self.cluster_count, column_count);
        matrix.values_mut().copy_from_slice(&self.centroid_values);
        Centroids::new(codes, &matrix)
    }
}

/// Returns the `rank`th highest of `values`, counting from 1, by binary search with SIMD counts.
fn find_nth_highest(values: &[i16], rank: usize) -> i16 {
    let mut result = i16::MIN;
    for bit in (0..16).rev() {
        let bound = result.wrapping_add_unsigned((1 << bit) - 1);
        if count_above(values, bound) >= rank {
            result = bound + 1;
        }
    }
    result
}

/// Counts the `values` above `bound`. There must be fewer than 65,536.
fn count_above(values: &[i16], bound: i16) -> usize {
    let count = dense::run_vectorised(
        #[inline(always)]
        || values.iter().fold(0_u16, |count, &value| count.wrapping_add(u16::from(value > bound))),
    );
    count.into()
}

/// Returns the `depth` highest products of each row in `sample` with other rows.
fn find_exact_neighbours(
    vectors: &DenseMatrix,
    sample: &[usize],
    depth: usize,
    min_score: f32,
) -> Vec<Vec<Entry>> {
    const QUERY_ROWS: usize = 100;
    const BLOCK_ROWS: usize = 512;
    let lists = sample.par_chunks(QUERY_ROWS).flat_map_iter(|rows| {
        let queries = gather_rows(vectors, rows.iter().copied());
        let mut lists = vec![Vec::new(); rows.len()];
        let mut thresholds = vec![min_score; rows.len()];
        let mut products = Vec::new();
        for start in (0..vectors.row_count()).step_by(BLOCK_ROWS) {
            let block = start..vectors.row_count().min(start + BLOCK_ROWS);
            products.resize(rows.len() * block.len(), 0.0);
            let block_vectors = gather_rows(vectors, block.clone());
            dense::multiply(queries.view(), block_vectors.view().transposed(), &mut products);
            for (index, scores) in products.chunks_exact(block.len()).enumerate() {
                let list = &mut lists[index];
                for (other_row, &value) in block.clone().zip(scores) {
                    if value >= thresholds[index] && other_row != rows[index] {
                        list.push(Entry { column: other_row as u32, value });
                    }
                }
                let is_last_block = block.end == vectors.row_count();
                if list.len() > depth && (is_last_block || list.len() / 2 > depth) {
                    list.sort_by(|a, b| b.value.total_cmp(&a.value));
                    thresholds[index] = list[depth].value;
                    list.truncate(depth);
                }
            }
        }
        lists
    });
    lists.collect()
}

/// Returns, for each of the `neighbours` of `row`, the smallest width at which a join finds it:
/// either of the two rows must probe the cluster of the other. It is `usize::MAX` if none does.
fn list_required_widths(
    codes: &QuantisedMatrix,
    packed_centroids: &PackedRows,
    row: usize,
    floor: f32,
    neighbours: &[Entry],
) -> Vec<usize> {
    let mut affinities = Vec::new();
    packed_centroids.scan(codes, &[row as u32], |_, estimates| affinities = estimates.to_vec());
    let cluster = find_max_index(&affinities) as usize;

    let other_rows: Vec<u32> = neighbours.iter().map(|entry| entry.column).collect();
    let mut widths = Vec::new();
    packed_centroids.scan(codes, &other_rows, |_, other_affinities| {
        let other_cluster = find_max_index(other_affinities) as usize;
        let rank = count_above(&affinities, affinities[other_cluster]);
        let other_rank = count_above(other_affinities, other_affinities[cluster]);
        widths.push(1 + rank.min(other_rank));
    });

    for (width, entry) in widths.iter_mut().zip(neighbours) {
        let estimate = codes.estimate_product(row, codes, entry.column as usize);
        // The margin allows for the rounding difference between GEMM and `dense::dot`.
        if entry.value + 1e-6 < floor || estimate <= codes.compute_estimate_bound(entry.value) {
            *width = usize::MAX;
        }
    }
    widths
}

fn calibrate_width(
    cluster_count: usize,
    exact_lists: &[Vec<Entry>],
    required_widths: &[Vec<usize>],
) -> Result<SearchReport, Cancelled> {
    let list_found_rows = |width| -> Vec<Vec<u32>> {
        let lists = exact_lists.iter().zip(required_widths).map(|(list, required_widths)| {
            let entries = list.iter().zip(required_widths);
            entries
                .filter(|&(_, &required)| required <= width)
                .map(|(entry, _)| entry.column)
                .collect()
        });
        lists.collect()
    };
    calibrate_search(1..=cluster_count, &list_found_rows(usize::MAX), |width| {
        Ok(list_found_rows(width))
    })
}
