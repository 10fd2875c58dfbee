//! The ratings of the few users who rated very many items, stored by item.
//!
//! A user's share of the co-ratings is quadratic in their rating count, so these users cause most of
//! that work. A search skips their posting lists, and looks up their ratings for its candidates only.

use guru_vectors::{Entry, SparseMatrix};

use super::item_vectors::prefetch_start;

/// The number of postings from which a user is heavy.
const MIN_POSTING_COUNT: usize = 1024;

/// Sums over the raters that two items share: their count, and the product of residuals.
pub(super) type RaterSums = [f32; 2];

/// Whether the user with `postings` is heavy.
pub(super) fn is_heavy(postings: &[Entry]) -> bool {
    postings.len() >= MIN_POSTING_COUNT
}

pub(super) struct HeavyRaters {
    /// In ascending order.
    users: Vec<u32>,
    /// For each slot, the indices into `users` of its raters, and their residuals.
    rows: SparseMatrix,
    /// The mean length of `rows`, weighted by length, since candidates tend to be popular.
    typical_row_length: usize,
}

impl HeavyRaters {
    /// `posting_lists` has, for each user, the residuals of `slot_count` slots.
    pub fn new(posting_lists: &SparseMatrix, slot_count: usize) -> Self {
        let users: Vec<u32> = (0..posting_lists.row_count() as u32)
            .filter(|&user| is_heavy(posting_lists.row(user as usize)))
            .collect();
        let rows = SparseMatrix::from_cells(slot_count, || {
            users.iter().zip(0..).flat_map(|(&user, index)| {
                let postings = posting_lists.row(user as usize).iter();
                postings.map(move |posting| (posting.column as usize, index, posting.value))
            })
        });
        let squared_sum: usize = (0..slot_count).map(|slot| rows.row(slot).len().pow(2)).sum();
        Self { typical_row_length: squared_sum / rows.entries().len().max(1), users, rows }
    }

    /// Returns the index of the heavy `user`.
    pub fn find_user(&self, user: u32) -> usize {
        self.users.binary_search(&user).expect("the user is heavy")
    }

    pub fn user_count(&self) -> usize {
        self.users.len()
    }

    /// Estimates the number of entries that [`Self::add_products`] reads for `slot_count` slots.
    pub fn estimate_cost(&self, slot_count: usize) -> usize {
        slot_count.saturating_mul(self.typical_row_length.max(1))
    }

    /// Adds to `sums` the terms of the heavy users for each of `slots`. `query` has each such user's
    /// weight and residual for the query item, or zeros.
    pub fn add_products(&self, query: &[RaterSums], slots: &[u32], sums: &mut [RaterSums]) {
        let rows: Vec<&[Entry]> = slots.iter().map(|&slot| self.rows.row(slot as usize)).collect();
        for (index, sum) in sums.iter_mut().enumerate() {
            if let Some(next_row) = rows.get(index + 1) {
                prefetch_start(next_row);
            }
            let add_entry = |sum: RaterSums, entry: &Entry| {
                let [weight, residual] = query[entry.column as usize];
                [sum[0] + weight, sum[1] + residual * entry.value]
            };
            // Independent sums hide the latency of the additions.
            let (chunks, remainder) = rows[index].as_chunks::<4>();
            let mut partial_sums = [[0.0; 2]; 4];
            for chunk in chunks {
                partial_sums =
                    std::array::from_fn(|lane| add_entry(partial_sums[lane], &chunk[lane]));
            }
            let total = partial_sums.iter().fold(*sum, |a, b| [a[0] + b[0], a[1] + b[1]]);
            *sum = remainder.iter().fold(total, add_entry);
        }
    }
}
