//! Ranking the catalogue for several liked items at once.

use guru_schema::{ItemId, tables::Similar};
use guru_vectors::SparseMatrix;
use rayon::prelude::*;

use super::{BLOCK_ROW_COUNT, LinearScorer};

/// The number of liked items from which the audience term has its full weight of 1.
const FULL_WEIGHT_ITEM_COUNT: usize = 5;
/// The exponent of a user's similarity to the liked items. Above 1, a user who liked all of them
/// counts for more than several users who liked one each.
const USER_SIMILARITY_EXPONENT: f32 = 2.5;
/// The exponent of a user's squared norm in that similarity. Above a cosine's 0.5, it favours the
/// users with a narrow taste.
const USER_NORM_EXPONENT: f32 = 0.7;
/// Is added to an item's squared norm, so that a rarely rated item does not select the users alone.
const SQUARED_NORM_OFFSET: f32 = 5.0;
/// The effective number of similar users at which the audience term is halved.
const HALF_CONFIDENCE_USER_COUNT: f32 = 5.0;
/// The share of the highest mean preference that is added to all, which bounds their logarithm.
const PREFERENCE_FLOOR: f32 = 0.01;
/// The audience term is 0 on average over this many items with the highest mean similarity.
const REFERENCE_ITEM_COUNT: usize = 50;

impl LinearScorer {
    /// Returns every available item related to `liked_items`, in descending order of joint score,
    /// without the liked items and their duplicates. A row's `item_id` is the liked item that is
    /// most similar to its `similar_id`, and its contributions are those of that pair.
    ///
    /// The joint score is the mean similarity to the liked items, plus the logarithm of the mean
    /// preference for the item among the users who liked several of them.
    pub fn rank_for_items(&self, liked_items: &[ItemId]) -> Vec<Similar> {
        let mut liked_indices: Vec<usize> =
            liked_items.iter().filter_map(|&item| self.items.position(item)).collect();
        liked_indices.sort_by_key(|&index| (self.canonical_indices[index], index));
        liked_indices.dedup_by_key(|index| self.canonical_indices[*index]);
        let first_index = match liked_indices[..] {
            [] => return Vec::new(),
            [index] => return self.rank_all(self.items.id(index)),
            [index, ..] => index,
        };

        let (mut scores, best_rows) = self.average_similarities(&liked_indices);
        let is_candidate: Vec<bool> = (0..self.items.len())
            .map(|index| {
                let is_liked = liked_indices.iter().any(|&liked| self.is_same_item(liked, index));
                self.is_available[index] && best_rows[index].is_some() && !is_liked
            })
            .collect();
        if let Some(preferences) = &self.preferences {
            let reference_indices =
                self.select_top_k(first_index, &scores, &is_candidate, REFERENCE_ITEM_COUNT);
            add_audience_terms(preferences, &liked_indices, &reference_indices, &mut scores);
        }

        self.select_top_k(first_index, &scores, &is_candidate, scores.len())
            .into_iter()
            .zip(1..)
            .filter_map(|(index, rank)| {
                Some(Similar { rank, score: scores[index], ..best_rows[index]? })
            })
            .collect()
    }

    /// Returns each item's mean score against `liked_indices`, and its row with the most similar of
    /// them, or `None` if it is related to none.
    fn average_similarities(&self, liked_indices: &[usize]) -> (Vec<f32>, Vec<Option<Similar>>) {
        let items = &self.items;
        let intercept = self.intercept.sparse;
        let mut means = vec![0.0; items.len()];
        let mut best_rows = vec![None::<Similar>; items.len()];
        for batch in liked_indices.chunks(BLOCK_ROW_COUNT) {
            self.scan_catalogue(batch, |_, pairs, row| {
                let liked_id = items.id(pairs.item_index());
                for (column, &score) in row.scores.iter().enumerate() {
                    let index = pairs.columns().get_item_index(column);
                    means[index] += row.sum_column(column, intercept) / liked_indices.len() as f32;
                    if score > best_rows[index].map_or(f32::NEG_INFINITY, |row| row.score) {
                        best_rows[index] = Some(row.build_row(column, liked_id, items.id(index)));
                    }
                }
            });
        }
        (means, best_rows)
    }
}

/// Adds to each item's score the logarithm of its mean preference among the users who resemble the
/// liked items, weighted by the evidence for it.
fn add_audience_terms(
    preferences: &SparseMatrix,
    liked_indices: &[usize],
    reference_indices: &[usize],
    scores: &mut [f32],
) {
    let user_weights = compute_user_weights(preferences, liked_indices);
    let weight_sum: f32 = user_weights.iter().sum();
    if weight_sum == 0.0 || reference_indices.is_empty() {
        return;
    }
    let compute_mean_preference = |index| -> f32 {
        let entries = preferences.row(index).iter();
        entries.map(|entry| entry.value * user_weights[entry.column as usize] / weight_sum).sum()
    };
    let mean_preferences: Vec<f32> =
        (0..scores.len()).into_par_iter().map(compute_mean_preference).collect();
    let floor = PREFERENCE_FLOOR * mean_preferences.iter().copied().fold(0.0, f32::max);
    let compute_term = |index: usize| (mean_preferences[index] + floor).ln();
    let reference_term = reference_indices.iter().map(|&index| compute_term(index)).sum::<f32>()
        / reference_indices.len() as f32;

    let effective_user_count =
        user_weights.iter().map(|weight| (weight / weight_sum).powi(2)).sum::<f32>().recip();
    let rated_item_count =
        liked_indices.iter().filter(|&&index| !preferences.row(index).is_empty()).count();
    let item_confidence = (rated_item_count.min(FULL_WEIGHT_ITEM_COUNT) - 1) as f32
        / (FULL_WEIGHT_ITEM_COUNT - 1) as f32;
    let user_confidence =
        effective_user_count / (effective_user_count + HALF_CONFIDENCE_USER_COUNT);
    for (index, score) in scores.iter_mut().enumerate() {
        *score += item_confidence * user_confidence * (compute_term(index) - reference_term);
    }
}

/// Weights each user by a power of the similarity of their preferences to the liked items.
fn compute_user_weights(preferences: &SparseMatrix, liked_indices: &[usize]) -> Vec<f32> {
    let mut squared_norms = vec![0.0; preferences.column_count()];
    for entry in preferences.entries() {
        squared_norms[entry.column as usize] += entry.value * entry.value;
    }
    let mut products = vec![0.0_f32; preferences.column_count()];
    for &index in liked_indices {
        let entries = preferences.row(index);
        let squared_norm: f32 = entries.iter().map(|entry| entry.value * entry.value).sum();
        let scale = (squared_norm + SQUARED_NORM_OFFSET).sqrt().recip();
        for entry in entries {
            products[entry.column as usize] += scale * entry.value;
        }
    }
    let compute_weight = |(product, squared_norm): (f32, f32)| {
        if product > 0.0 {
            (product / squared_norm.powf(USER_NORM_EXPONENT)).powf(USER_SIMILARITY_EXPONENT)
        } else {
            0.0
        }
    };
    products.into_iter().zip(squared_norms).map(compute_weight).collect()
}
