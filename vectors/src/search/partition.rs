//! Compares query rows with the members of one cluster: estimates select the candidate pairs, which
//! are then scored exactly.

use super::{PackedRows, QuantisedMatrix, filter::EstimateFilter, kernel::MASK_WIDTH};
use crate::{DenseMatrix, dense};

/// The number of query rows after which thresholds are reloaded.
const QUERY_CHUNK_ROWS: usize = 256;

/// A [`PairSink`] is fastest with batches of at least this many pairs.
pub const MIN_PUSHED_PAIRS: usize = 2048;

/// The number of candidates by which loading vectors precedes scoring them.
const PREFETCH_DISTANCE: usize = 8;

/// Two distinct rows and their exact score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScoredPair {
    /// The rows, in either order.
    pub rows: [u32; 2],
    /// The score.
    pub score: f32,
}

/// Receives the results of a search for pairs of rows, from many threads.
pub trait PairSink: Sync {
    /// Returns a score below which `row` needs no pair. It must never decrease.
    fn load_threshold(&self, row: usize) -> f32;

    /// Receives pairs, some of which may be below the thresholds of both of their rows.
    fn push_pairs(&self, pairs: &[ScoredPair]);
}

/// Rows that queries are compared with together.
pub(super) struct Partition<'a> {
    vectors: &'a DenseMatrix,
    codes: &'a QuantisedMatrix,
    /// In ascending order.
    pub members: &'a [u32],
    pub packed_members: PackedRows,
}

/// A query row and a member row whose estimate is high enough for one of them.
#[derive(Clone, Copy)]
struct Candidate {
    query: u32,
    member: u32,
    estimate: i16,
}

impl<'a> Partition<'a> {
    pub fn new(vectors: &'a DenseMatrix, codes: &'a QuantisedMatrix, members: &'a [u32]) -> Self {
        Self { vectors, codes, members, packed_members: PackedRows::new(codes, members) }
    }

    /// Sets the bitset `excluded_members` to the members whose rows are at most `row`.
    pub fn exclude_members_up_to(&self, row: usize, excluded_members: &mut [u64]) {
        let count = self.members.partition_point(|&member| member as usize <= row);
        for (index, word) in excluded_members.iter_mut().enumerate() {
            let bit_count = count.saturating_sub(index * MASK_WIDTH).min(MASK_WIDTH);
            *word = !u64::MAX.unbounded_shl(bit_count as u32);
        }
    }

    /// Pushes the pairs of one of `queries` and a member. For each query in turn,
    /// `fill_exclusions(query, bitset)` overwrites a bitset of the members to skip.
    pub fn push_matches(
        &self,
        queries: &[u32],
        sink: &impl PairSink,
        mut fill_exclusions: impl FnMut(usize, &mut [u64]),
    ) {
        let load_bound =
            |row: &u32| self.codes.compute_estimate_bound(sink.load_threshold(*row as usize));
        let mut filter = EstimateFilter::new(self.packed_members.padded_row_count());
        let mut candidates = Vec::new();
        let mut pairs = Vec::new();
        for queries in queries.chunks(QUERY_CHUNK_ROWS) {
            for (bound, member) in filter.row_bounds.iter_mut().zip(self.members) {
                *bound = load_bound(member);
            }
            let mut query_bounds = Vec::from_iter(queries.iter().map(load_bound)).into_iter();
            queries.iter().for_each(|&query| dense::prefetch(self.codes.row(query as usize)));

            candidates.clear();
            self.packed_members.scan(self.codes, queries, |query, estimates| {
                fill_exclusions(query, &mut filter.excluded_rows);
                let query_bound = query_bounds.next().expect("there is one bound per query");
                let indices = filter.find_matches(estimates, query_bound);
                candidates.extend(indices.iter().map(|&index| Candidate {
                    query: query as u32,
                    member: self.members[index as usize],
                    estimate: estimates[index as usize],
                }));
            });
            dense::run_vectorised(
                #[inline(always)]
                || self.score_candidates(&candidates, &mut pairs),
            );
            if pairs.len() >= MIN_PUSHED_PAIRS {
                sink.push_pairs(&pairs);
                pairs.clear();
            }
        }
        sink.push_pairs(&pairs);
    }

    /// Omits a pair that is underestimated by more than the margin. Such a pair is a candidate only
    /// until the thresholds rise, so keeping it would make results depend on thread scheduling.
    #[inline(always)]
    fn score_candidates(&self, candidates: &[Candidate], output: &mut Vec<ScoredPair>) {
        let get_vector = |row: u32| self.vectors.row(row as usize);
        for (index, &Candidate { query, member, estimate }) in candidates.iter().enumerate() {
            if let Some(later) = candidates.get(index + PREFETCH_DISTANCE) {
                if later.query != candidates[index + PREFETCH_DISTANCE - 1].query {
                    dense::prefetch(get_vector(later.query));
                }
                dense::prefetch(get_vector(later.member));
            }
            let score = dense::dot(get_vector(query), get_vector(member));
            if estimate > self.codes.compute_estimate_bound(score) {
                output.push(ScoredPair { rows: [query, member], score });
            }
        }
    }
}
