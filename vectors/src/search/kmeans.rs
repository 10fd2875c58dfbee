//! Euclidean k-means on quantised rows.

use guru_schema::random::mix_bits;
use rayon::prelude::*;

use super::{PackedRows, QuantisedMatrix, kernel::MASK_WIDTH};
use crate::{DenseMatrix, dense};

/// The size of the training sample, per cluster.
const TRAINING_ROWS_PER_CLUSTER: usize = 24;
const ITERATION_COUNT: usize = 5;

/// The number of rows in one parallel task.
const CHUNK_ROWS: usize = 256;

/// Partitions the rows of `vectors` into at most `cluster_count` clusters, and returns the rows of
/// each in ascending order. No cluster is empty.
pub fn cluster_rows(vectors: &DenseMatrix, cluster_count: usize) -> Vec<Vec<u32>> {
    let codes = QuantisedMatrix::new(vectors);
    let centroids = Centroids::new(&codes, &train_centroids(vectors, &codes, cluster_count));
    let rows: Vec<u32> = (0..vectors.row_count() as u32).collect();
    let mut clusters = group_rows(&centroids.assign_rows(&codes, &rows), centroids.count());
    clusters.retain(|members| !members.is_empty());
    clusters
}

/// Quantised centroids. A row's *affinity* to a centroid is `row . centroid - |centroid|^2 / 2`, which
/// is highest for the nearest centroid.
pub(super) struct Centroids {
    codes: QuantisedMatrix,
    biases: Vec<i16>,
}

impl Centroids {
    /// Quantises `centroids` for comparison with `row_codes`.
    pub fn new(row_codes: &QuantisedMatrix, centroids: &DenseMatrix) -> Self {
        let codes = row_codes.quantise_like(centroids);
        let biases = (0..codes.row_count())
            .map(|cluster| -codes.estimate_product(cluster, &codes, cluster) / 2)
            .collect();
        Self { codes, biases }
    }

    pub fn count(&self) -> usize {
        self.biases.len()
    }

    /// Returns, for each of `clusters`, a bitset of the `packed_rows` whose affinity to it is at least
    /// their element of the padded `min_affinities`.
    pub fn list_probing_masks(
        &self,
        packed_rows: &PackedRows,
        min_affinities: &[i16],
        clusters: &[u32],
    ) -> Vec<u64> {
        let mut masks = Vec::new();
        dense::run_vectorised(
            #[inline(always)]
            || {
                packed_rows.scan(
                    &self.codes,
                    clusters,
                    #[inline(always)]
                    |cluster, estimates| {
                        let bias = self.biases[cluster];
                        let chunks = estimates.as_chunks::<MASK_WIDTH>().0.iter();
                        for (estimates, min_affinities) in
                            chunks.zip(min_affinities.as_chunks::<MASK_WIDTH>().0)
                        {
                            let mut mask = 0;
                            for (index, (estimate, &min)) in
                                estimates.iter().zip(min_affinities).enumerate()
                            {
                                mask |= u64::from(estimate.saturating_add(bias) >= min) << index;
                            }
                            masks.push(mask);
                        }
                    },
                );
            },
        );
        masks
    }

    /// Packs the centroids of `clusters`, so that their estimates are affinities.
    pub fn pack(&self, clusters: &[u32]) -> PackedRows {
        let mut packed_rows = PackedRows::new(&self.codes, clusters);
        packed_rows.add_biases(clusters.iter().map(|&cluster| self.biases[cluster as usize]));
        packed_rows
    }

    /// Packs all centroids.
    pub fn pack_all(&self) -> PackedRows {
        self.pack(&Vec::from_iter(0..self.count() as u32))
    }

    /// Returns the nearest cluster of each of `rows`.
    fn assign_rows(&self, codes: &QuantisedMatrix, rows: &[u32]) -> Vec<u32> {
        map_estimates(&self.pack_all(), codes, rows, |_, affinities| find_max_index(affinities))
    }
}

/// Returns `transform(row, estimates)` for each of `rows`, computed in parallel.
pub(super) fn map_estimates<T: Send>(
    packed_rows: &PackedRows,
    codes: &QuantisedMatrix,
    rows: &[u32],
    transform: impl Fn(usize, &[i16]) -> T + Sync,
) -> Vec<T> {
    let results = rows.par_chunks(CHUNK_ROWS).flat_map_iter(|rows| {
        let mut results = Vec::with_capacity(rows.len());
        packed_rows.scan(codes, rows, |row, estimates| results.push(transform(row, estimates)));
        results
    });
    results.collect()
}

/// Returns the index of the first maximum of the padded `estimates`.
pub(super) fn find_max_index(estimates: &[i16]) -> u32 {
    dense::run_vectorised(
        #[inline(always)]
        || {
            let max = estimates.iter().copied().fold(i16::MIN, i16::max);
            // `contains` is vectorised, and `position` is not.
            let chunk_index = estimates.chunks(64).position(|chunk| chunk.contains(&max));
            let start = 64 * chunk_index.unwrap_or_default();
            let offset = estimates[start..].iter().position(|&estimate| estimate == max);
            (start + offset.unwrap_or_default()) as u32
        },
    )
}

/// Returns the rows of each cluster, given the cluster of each row.
pub(super) fn group_rows(assignments: &[u32], cluster_count: usize) -> Vec<Vec<u32>> {
    let mut clusters = vec![Vec::new(); cluster_count];
    for (&cluster, row) in assignments.iter().zip(0..) {
        clusters[cluster as usize].push(row);
    }
    clusters
}

/// Returns up to `sample_size` pseudorandom rows, in pseudorandom order.
pub(super) fn sample_rows(row_count: usize, sample_size: usize) -> Vec<u32> {
    let mut rows: Vec<u32> = (0..row_count as u32).collect();
    let sample_size = sample_size.min(row_count);
    for index in 0..sample_size {
        let offset = mix_bits(index as u64) % (row_count - index) as u64;
        rows.swap(index, index + offset as usize);
    }
    rows.truncate(sample_size);
    rows
}

/// Copies `rows` of `vectors` into a new matrix.
pub(super) fn gather_rows(
    vectors: &DenseMatrix,
    rows: impl ExactSizeIterator<Item = usize>,
) -> DenseMatrix {
    DenseMatrix::from_rows(vectors.column_count(), rows.map(|row| Some(vectors.row(row))))
}

/// Runs Lloyd's algorithm on a sample of `vectors`. Returns at most one centroid per row.
pub(super) fn train_centroids(
    vectors: &DenseMatrix,
    codes: &QuantisedMatrix,
    cluster_count: usize,
) -> DenseMatrix {
    let cluster_count = cluster_count.max(1).min(vectors.row_count());
    let sample = sample_rows(vectors.row_count(), cluster_count * TRAINING_ROWS_PER_CLUSTER);
    let mut centroids =
        gather_rows(vectors, sample[..cluster_count].iter().map(|&row| row as usize));

    for _ in 0..ITERATION_COUNT {
        let assignments = Centroids::new(codes, &centroids).assign_rows(codes, &sample);
        for (cluster, indices) in group_rows(&assignments, cluster_count).iter().enumerate() {
            // An empty cluster keeps its centroid.
            if indices.is_empty() {
                continue;
            }
            let centroid = centroids.row_mut(cluster);
            centroid.fill(0.0);
            for &index in indices {
                let vector = vectors.row(sample[index as usize] as usize);
                dense::add_scaled(centroid, (indices.len() as f32).recip(), vector);
            }
        }
    }
    centroids
}
