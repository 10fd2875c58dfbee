//! Compares the index with exhaustive search.

use std::sync::Mutex;

use fastrand::Rng;
use guru_schema::{Cancelled, Shard};

use super::*;
use crate::{DenseMatrix, dense};

const NEIGHBOUR_COUNT: usize = 10;

/// Generates unit vectors around `centre_count` random centres. Row `i` is near centre
/// `i % centre_count`.
pub(super) fn generate_vectors(
    row_count: usize,
    column_count: usize,
    centre_count: usize,
) -> DenseMatrix {
    let mut rng = Rng::with_seed(1);
    let mut centres = DenseMatrix::zeros(centre_count, column_count);
    centres.values_mut().fill_with(|| rng.f32() - 0.5);
    let mut vectors = DenseMatrix::zeros(row_count, column_count);
    vectors.values_mut().fill_with(|| rng.f32() - 0.5);
    for row in 0..row_count {
        dense::add_scaled(vectors.row_mut(row), 2.0, centres.row(row % centre_count));
        dense::normalise(vectors.row_mut(row));
    }
    vectors
}

/// Keeps all pairs that it receives.
struct RecordingSink {
    thresholds: Vec<f32>,
    pairs: Mutex<Vec<ScoredPair>>,
}

impl RecordingSink {
    fn new(thresholds: Vec<f32>) -> Self {
        Self { thresholds, pairs: Mutex::default() }
    }

    /// Returns the pairs with the lower row first, in ascending order.
    fn into_sorted_pairs(self) -> Vec<ScoredPair> {
        let mut pairs = self.pairs.into_inner().unwrap();
        pairs.iter_mut().for_each(|pair| pair.rows.sort_unstable());
        pairs.sort_unstable_by_key(|pair| pair.rows);
        pairs
    }
}

impl PairSink for RecordingSink {
    fn load_threshold(&self, row: usize) -> f32 {
        self.thresholds[row]
    }

    fn push_pairs(&self, pairs: &[ScoredPair]) {
        self.pairs.lock().unwrap().extend(pairs);
    }
}

fn ignore_progress(_step_count: usize) -> Result<(), Cancelled> {
    Ok(())
}

fn plan_join(vectors: &DenseMatrix) -> JoinPlan {
    let sample: Vec<usize> = (0..vectors.row_count()).step_by(7).collect();
    JoinPlan::new(vectors, &sample, NEIGHBOUR_COUNT, f32::MIN_POSITIVE, &ignore_progress).unwrap()
}

fn join_shards(vectors: &DenseMatrix, plan: &JoinPlan, count: usize) -> Vec<ScoredPair> {
    let sink = RecordingSink::new(plan.floors().to_vec());
    for index in 0..count {
        join_rows(vectors, plan, Shard { index, count }, &sink, &ignore_progress).unwrap();
    }
    sink.into_sorted_pairs()
}

/// Returns the fraction of the nearest neighbours of `rows` that are in the sorted `pairs`.
fn measure_recall(vectors: &DenseMatrix, pairs: &[ScoredPair], rows: &[usize]) -> f64 {
    let mut hit_count = 0;
    for &row in rows {
        let mut neighbours: Vec<(f32, usize)> = (0..vectors.row_count())
            .filter(|&other_row| other_row != row)
            .map(|other_row| (dense::dot(vectors.row(row), vectors.row(other_row)), other_row))
            .collect();
        neighbours.sort_by(|a, b| b.0.total_cmp(&a.0));
        for &(_, other_row) in &neighbours[..NEIGHBOUR_COUNT] {
            let key = [row.min(other_row) as u32, row.max(other_row) as u32];
            hit_count += usize::from(pairs.binary_search_by_key(&key, |pair| pair.rows).is_ok());
        }
    }
    hit_count as f64 / (NEIGHBOUR_COUNT * rows.len()) as f64
}

#[track_caller]
fn assert_distinct_and_exact(vectors: &DenseMatrix, pairs: &[ScoredPair]) {
    assert!(pairs.is_sorted_by(|a, b| a.rows < b.rows));
    for &ScoredPair { rows: [a, b], score } in pairs {
        assert!(a < b);
        assert_eq!(score, dense::dot(vectors.row(a as usize), vectors.row(b as usize)));
    }
}

#[test]
fn auto_is_exact_only_on_small_catalogues() {
    assert!(!NeighbourSearch::Auto.is_approximate(20_000));
    assert!(NeighbourSearch::Auto.is_approximate(20_001));
    assert!(!NeighbourSearch::Exact.is_approximate(usize::MAX));
    assert!(NeighbourSearch::Approximate.is_approximate(1));
}

#[test]
fn join_reaches_reported_recall_and_widens_on_unclustered_rows() {
    const ROW_COUNT: usize = 3000;
    let widths = [20, ROW_COUNT].map(|centre_count| {
        let vectors = generate_vectors(ROW_COUNT, 30, centre_count);
        let plan = plan_join(&vectors);
        let pairs = join_shards(&vectors, &plan, 1);
        assert_distinct_and_exact(&vectors, &pairs);
        assert_eq!(join_shards(&vectors, &plan, 3), pairs);

        let sample: Vec<usize> = (0..ROW_COUNT).step_by(7).collect();
        assert!((measure_recall(&vectors, &pairs, &sample) - plan.report().recall).abs() < 1e-3);
        let other_rows: Vec<usize> = (1..ROW_COUNT).step_by(7).collect();
        assert!(measure_recall(&vectors, &pairs, &other_rows) >= MIN_RECALL);
        plan.report().width
    });
    assert!(widths[0] < widths[1], "{widths:?}");
}

#[test]
fn binary_vectors_are_estimated_without_bias() {
    // At 60 columns each code is 14.2, which rounding to nearest would lower for every row.
    let mut vectors = generate_vectors(600, 60, 10);
    vectors.values_mut().iter_mut().for_each(|value| *value = value.signum());
    let sink = RecordingSink::new(vec![40.0; 600]);
    join_leading_rows(&vectors, 100, &sink, &ignore_progress).unwrap();

    let mut pairs = sink.into_sorted_pairs();
    assert_distinct_and_exact(&vectors, &pairs);
    assert!(pairs.iter().all(|pair| pair.rows[0] < 100));
    pairs.retain(|pair| pair.score >= 40.0);
    let expected_count = (0..100)
        .flat_map(|a| (a + 1..600).map(move |b| (a, b)))
        .filter(|&(a, b)| dense::dot(vectors.row(a), vectors.row(b)) >= 40.0)
        .count();
    assert!(expected_count > 200);
    assert!(pairs.len() * 100 >= expected_count * 99, "{} of {expected_count}", pairs.len());
}

#[test]
fn join_accepts_empty_zero_and_single_row_matrices() {
    for (row_count, column_count) in [(0, 0), (0, 8), (1, 8), (300, 8), (5, 0)] {
        let vectors = DenseMatrix::zeros(row_count, column_count);
        assert_eq!(join_shards(&vectors, &plan_join(&vectors), 2), []);
    }
}

#[test]
fn clusters_partition_rows_by_centre() {
    let clusters = cluster_rows(&generate_vectors(1000, 50, 2), 12);
    for members in &clusters {
        assert!(members.is_sorted());
        assert!(members.iter().all(|row| row % 2 == members[0] % 2));
    }
    let mut rows = clusters.concat();
    rows.sort_unstable();
    assert!(rows.into_iter().eq(0..1000));
}
