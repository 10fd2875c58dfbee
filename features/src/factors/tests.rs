//! Tests the factors on 40 items in two clusters: those with even ids and those with odd ids.

use guru_schema::{
    ItemId, Row, UserId,
    tables::{RatingValue, Token},
};
use guru_vectors::RatingMatrix;

use super::*;
use crate::Biases;

/// Asserts that each item is more similar to all items of its cluster than to any other item.
#[track_caller]
fn assert_clusters_are_separated(factors: &[Factors]) {
    assert_eq!(factors.len(), 40);
    for item in factors {
        let mut min_within_cluster = 1.0_f32;
        let mut max_between_clusters = -1.0_f32;
        for other in factors {
            let similarity = dense::dot(&item.vector, &other.vector);
            if item.item_id.0 % 2 == other.item_id.0 % 2 {
                min_within_cluster = min_within_cluster.min(similarity);
            } else {
                max_between_clusters = max_between_clusters.max(similarity);
            }
        }
        assert!(min_within_cluster > max_between_clusters);
    }
}

#[track_caller]
fn assert_factors_close(actual: &[Factors], expected: &[Factors]) {
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        assert_eq!(actual.item_id, expected.item_id);
        assert_eq!(actual.vector.len(), expected.vector.len());
        assert!(actual.vector.iter().zip(&expected.vector).all(|(a, b)| (a - b).abs() < 1e-3));
    }
}

#[test]
fn text_factors_separate_clusters_and_fold_in_reproduces_them() {
    const TOKENS_PER_ITEM: usize = 9;
    let mut rng = fastrand::Rng::with_seed(1);
    let mut tokens = Vec::new();
    for id in 0..40 {
        for word_index in rng.choose_multiple(0..30, TOKENS_PER_ITEM) {
            let token = format!("{}-{word_index}", id % 2).into();
            tokens.push(Token { item_id: ItemId(id), token, tf: 1 });
        }
    }

    let (item_factors, mut token_factors) = compute_text_factors(&tokens, 64);
    assert_clusters_are_separated(&item_factors);
    assert!(compute_text_factors(&tokens[..TOKENS_PER_ITEM], 64).0.is_empty());

    // Item 40 has only an out-of-vocabulary token, so it gets no factors.
    token_factors.sort_by(Row::compare);
    tokens.push(Token { item_id: ItemId(40), token: "unknown".into(), tf: 1 });
    let folded_factors = fold_in_text_factors(&tokens[TOKENS_PER_ITEM * 35..], &token_factors);
    assert_factors_close(&folded_factors, &item_factors[35..]);
}

#[test]
fn rating_factors_separate_clusters_and_fold_in_reproduces_them() {
    let mut rng = fastrand::Rng::with_seed(2);
    let mut ratings = Vec::new();
    for user in 0..200 {
        for item in 0..40 {
            let base_rating = if user % 2 == item % 2 { 4 } else { 1 };
            let rating = f32::from(base_rating + rng.u8(..2));
            if rng.bool() {
                ratings.push(RatingValue { user_id: UserId(user), item_id: ItemId(item), rating });
            }
        }
    }
    let biases = Biases::default().apply_changes(&ratings, &[]);
    let all_items: ItemIndex = (0..40).map(ItemId).collect();
    let last_items: ItemIndex = (35..40).map(ItemId).collect();
    let create_inputs = |items, factorisation| FactorInputs {
        items,
        ratings: RatingMatrix::new(items, &ratings, biases.scale),
        item_biases: &biases.items,
        user_biases: &biases.users,
        factorisation,
    };

    let biased_factors = create_inputs(&all_items, Factorisation::Biased).compute_factors(8);
    let plain_factors = create_inputs(&all_items, Factorisation::Plain).compute_factors(8);
    assert_clusters_are_separated(&biased_factors.audiences);
    assert_clusters_are_separated(&biased_factors.tastes);
    assert_clusters_are_separated(&plain_factors.tastes);

    let folded_factors =
        create_inputs(&last_items, Factorisation::Biased).fold_in_items(biased_factors.users);
    assert_factors_close(&folded_factors.audiences, &biased_factors.audiences[35..]);
    assert_factors_close(&folded_factors.tastes, &biased_factors.tastes[35..]);
}
