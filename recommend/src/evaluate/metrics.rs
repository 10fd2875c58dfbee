//! Ranking metrics. Confidence intervals resample the queries.

use super::{Estimate, bootstrap::Fraction};
use crate::ranker::Example;

/// One method's output for one query item.
pub(super) struct QueryResult {
    /// The indices of the top-k items.
    pub top_indices: Vec<usize>,
    /// The query item's examples, each with its score.
    pub scored_examples: Vec<(Example, f32)>,
}

impl QueryResult {
    /// Yields the examples of the class `is_positive`, excluding sampled negatives.
    fn iter_labels(&self, is_positive: bool) -> impl Iterator<Item = &Example> {
        self.scored_examples
            .iter()
            .map(|(example, _)| example)
            .filter(move |example| !example.is_sampled && example.is_positive == is_positive)
    }

    /// Counts the labels of the class `is_positive` whose item is in the top k.
    fn count_retrieved_labels(&self, is_positive: bool) -> usize {
        self.iter_labels(is_positive)
            .filter(|example| self.top_indices.contains(&example.other_index))
            .count()
    }

    /// Counts the top-k items that have at least one positive label.
    fn count_relevant_results(&self) -> usize {
        self.top_indices
            .iter()
            .filter(|&&index| self.iter_labels(true).any(|example| example.other_index == index))
            .count()
    }
}

/// The paper's MAP: the mean share of positives among the labels in the top k, over the queries
/// that have any there. Returns `None` if no label is negative, since it would always be 1.
pub(super) fn compute_map(results: &[QueryResult]) -> Option<Estimate> {
    let has_negative_label =
        results.iter().any(|result| result.iter_labels(false).next().is_some());
    if !has_negative_label {
        return None;
    }
    Estimate::from_fractions(results.iter().map(|result| {
        let positive_count = result.count_retrieved_labels(true);
        let label_count = positive_count + result.count_retrieved_labels(false);
        if label_count == 0 {
            return Fraction::from_counts(0, 0);
        }
        Fraction { numerator: positive_count as f64 / label_count as f64, denominator: 1.0 }
    }))
}

/// Precision at `k`, counting an unlabelled result as negative.
pub(super) fn compute_precision(results: &[QueryResult], k: usize) -> Option<Estimate> {
    Estimate::from_fractions(
        results.iter().map(|result| Fraction::from_counts(result.count_relevant_results(), k)),
    )
}

/// The share of positive labels whose item is in the top k.
pub(super) fn compute_recall(results: &[QueryResult]) -> Option<Estimate> {
    Estimate::from_fractions(results.iter().map(|result| {
        Fraction::from_counts(result.count_retrieved_labels(true), result.iter_labels(true).count())
    }))
}

/// An example's score and class, and the query that it belongs to.
struct Prediction {
    score: f32,
    is_positive: bool,
    query_index: usize,
}

/// The probability that a positive example outscores a negative one, a tie counting as a half.
pub(super) fn compute_auc(results: &[QueryResult]) -> Option<Estimate> {
    let mut predictions = Vec::new();
    for (query_index, result) in results.iter().enumerate() {
        for &(example, score) in &result.scored_examples {
            predictions.push(Prediction { score, is_positive: example.is_positive, query_index });
        }
    }
    predictions.sort_by(|a, b| a.score.total_cmp(&b.score));
    Estimate::from_bootstrap(results.len(), |query_weights| {
        compute_weighted_auc(&predictions, query_weights)
    })
}

/// `predictions` must be in ascending order of score.
fn compute_weighted_auc(predictions: &[Prediction], query_weights: &[f64]) -> Option<f64> {
    let mut positive_total = 0.0;
    let mut negative_total = 0.0;
    let mut concordant_total = 0.0;
    for ties in predictions.chunk_by(|a, b| a.score == b.score) {
        let sum_class_weight = |is_positive: bool| -> f64 {
            ties.iter()
                .filter(|prediction| prediction.is_positive == is_positive)
                .map(|prediction| query_weights[prediction.query_index])
                .sum()
        };
        let positive_weight = sum_class_weight(true);
        let negative_weight = sum_class_weight(false);
        concordant_total += positive_weight * (negative_total + negative_weight / 2.0);
        positive_total += positive_weight;
        negative_total += negative_weight;
    }
    let pair_total = positive_total * negative_total;
    (pair_total > 0.0).then(|| concordant_total / pair_total)
}

/// The mean Jaccard coefficient of two methods' top-k lists for the same queries.
pub(super) fn compute_overlap(results_a: &[QueryResult], results_b: &[QueryResult]) -> f64 {
    let jaccard_sum: f64 = results_a
        .iter()
        .zip(results_b)
        .map(|(a, b)| compute_jaccard(&a.top_indices, &b.top_indices))
        .sum();
    jaccard_sum / results_a.len().max(1) as f64
}

/// The Jaccard coefficient of two sets, or 0 if both are empty.
pub(super) fn compute_jaccard<T: PartialEq>(a: &[T], b: &[T]) -> f64 {
    let intersection_size = a.iter().filter(|element| b.contains(element)).count();
    let union_size = a.len() + b.len() - intersection_size;
    intersection_size as f64 / union_size.max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each label is `(other_index, is_positive, score)`.
    fn create_result(top_indices: &[usize], labels: &[(usize, bool, f32)]) -> QueryResult {
        let scored_examples = labels
            .iter()
            .map(|&(other_index, is_positive, score)| {
                (Example { item_index: 0, other_index, is_positive, is_sampled: false }, score)
            })
            .collect();
        QueryResult { top_indices: top_indices.into(), scored_examples }
    }

    #[test]
    fn metrics_match_hand_computed_values() {
        let results = [
            create_result(&[1, 2], &[(1, true, 0.9), (2, false, 0.8), (3, true, 0.1)]),
            create_result(&[4, 5], &[(4, true, 0.8), (6, false, 0.2)]),
        ];
        assert_eq!(compute_map(&results).unwrap().value, 0.75);
        assert_eq!(compute_precision(&results, 2).unwrap().value, 0.5);
        assert_eq!(compute_recall(&results).unwrap().value, 2.0 / 3.0);
        assert_eq!(compute_auc(&results).unwrap().value, 3.5 / 6.0);
        assert_eq!(compute_overlap(&results[..1], &[create_result(&[2, 7], &[])]), 1.0 / 3.0);
    }
}
