//! Summaries of the logs that `guru serve` writes: study ratings, dialogue feedback, and agreement
//! between labellers.

use std::collections::BTreeMap;

use guru_lake::{Lake, Result};
use guru_schema::tables::{FEEDBACK, Feedback, LABELS, LabelRow, STUDY_ANSWERS, StudyAnswer};
use serde::Serialize;

use super::{Estimate, bootstrap::Fraction};
use crate::{ranker::collect_labels, responses::LatestRows};

/// The summary of the `study_answers`, `feedback` and `labels` logs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FeedbackReport {
    /// The study's ratings, keyed by condition.
    pub study: BTreeMap<String, RatingSummary>,
    /// The ratings of the dialogue's recommendations.
    pub feedback: Option<RatingSummary>,
    /// The agreement between labellers. `None` until two have labelled the same pair.
    pub agreement: Option<Agreement>,
}

/// A summary of ratings on the five-point scale.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RatingSummary {
    /// The number of raters: study participants, or dialogues.
    #[serde(rename = "people")]
    pub rater_count: usize,
    /// The number of ratings.
    #[serde(rename = "ratings")]
    pub rating_count: usize,
    /// The mean rating.
    pub mean: f64,
    /// The 95% confidence interval of `mean`. Whole raters are resampled, because one rater's
    /// ratings are correlated, so it is `None` for a single rater.
    pub interval: Option<[f64; 2]>,
}

/// Inter-rater agreement on the pairs that have at least two positive or negative labels.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Agreement {
    /// The number of such pairs.
    pub pairs: usize,
    /// The share of pairs on which all labellers agree.
    pub unanimous: f64,
    /// The share of pairs on which at least two thirds of labellers agree.
    pub two_thirds: f64,
    /// Krippendorff's alpha: 1 is full agreement, and 0 is chance. `None` if all labels are equal.
    pub alpha: Option<Estimate>,
}

impl FeedbackReport {
    /// Reads the current logs, which may have rows that no snapshot has yet.
    pub fn read(lake: &Lake) -> Result<Self> {
        Ok(Self {
            study: summarise_study(lake.read_log(STUDY_ANSWERS)?),
            feedback: summarise_feedback(lake.read_log(FEEDBACK)?),
            agreement: compute_agreement(&lake.read_log(LABELS)?),
        })
    }
}

struct UserRating {
    rater_id: i64,
    value: i32,
}

/// Summarises each participant's one set of answers, by condition.
fn summarise_study(rows: Vec<StudyAnswer>) -> BTreeMap<String, RatingSummary> {
    let latest_rows = LatestRows::from_iter(rows);
    let mut ratings_by_condition = BTreeMap::<&str, Vec<UserRating>>::new();
    for row in latest_rows.list_answers() {
        let rating = UserRating { rater_id: row.participant, value: row.rating };
        ratings_by_condition.entry(&row.condition).or_default().push(rating);
    }
    ratings_by_condition
        .into_iter()
        .filter_map(|(condition, ratings)| Some((condition.into(), summarise_ratings(&ratings)?)))
        .collect()
}

/// Summarises each dialogue's latest rating of each item.
fn summarise_feedback(rows: Vec<Feedback>) -> Option<RatingSummary> {
    let ratings: Vec<UserRating> = LatestRows::from_iter(rows)
        .iter()
        .map(|row| UserRating { rater_id: row.dialogue, value: row.rating })
        .collect();
    summarise_ratings(&ratings)
}

/// `ratings` must be sorted by rater.
fn summarise_ratings(ratings: &[UserRating]) -> Option<RatingSummary> {
    let rater_totals: Vec<Fraction> = ratings
        .chunk_by(|a, b| a.rater_id == b.rater_id)
        .map(|rater_ratings| Fraction {
            numerator: rater_ratings.iter().map(|rating| f64::from(rating.value)).sum(),
            denominator: rater_ratings.len() as f64,
        })
        .collect();
    let rater_count = rater_totals.len();
    let Estimate { value, low, high } = Estimate::from_fractions(rater_totals)?;
    Some(RatingSummary {
        rater_count,
        rating_count: ratings.len(),
        mean: value,
        interval: (rater_count > 1).then_some([low, high]),
    })
}

/// The number of labels of each class for one pair.
#[derive(Default)]
struct VoteCounts {
    negative: f64,
    positive: f64,
}

impl VoteCounts {
    fn total(&self) -> f64 {
        self.negative + self.positive
    }

    fn majority(&self) -> f64 {
        self.negative.max(self.positive)
    }

    fn minority(&self) -> f64 {
        self.negative.min(self.positive)
    }
}

fn compute_agreement(rows: &[LabelRow]) -> Option<Agreement> {
    let mut votes_by_pair = BTreeMap::<_, VoteCounts>::new();
    for label in collect_labels(&[], rows) {
        let unordered_pair = (label.item.min(label.other), label.item.max(label.other));
        let counts = votes_by_pair.entry(unordered_pair).or_default();
        if label.similar {
            counts.positive += 1.0;
        } else {
            counts.negative += 1.0;
        }
    }
    let votes: Vec<VoteCounts> =
        votes_by_pair.into_values().filter(|counts| counts.total() >= 2.0).collect();
    if votes.is_empty() {
        return None;
    }

    let unanimous_count = votes.iter().filter(|counts| counts.minority() == 0.0).count();
    let two_thirds_count =
        votes.iter().filter(|counts| counts.majority() >= 2.0 * counts.minority()).count();
    Some(Agreement {
        pairs: votes.len(),
        unanimous: unanimous_count as f64 / votes.len() as f64,
        two_thirds: two_thirds_count as f64 / votes.len() as f64,
        alpha: Estimate::from_bootstrap(votes.len(), |weights| compute_alpha(&votes, weights)),
    })
}

/// Krippendorff's alpha for binary labels, with each pair counted `weights[i]` times.
fn compute_alpha(votes: &[VoteCounts], weights: &[f64]) -> Option<f64> {
    let mut disagreement = 0.0;
    let mut totals = VoteCounts::default();
    for (counts, weight) in votes.iter().zip(weights) {
        disagreement += weight * counts.negative * counts.positive / (counts.total() - 1.0);
        totals.negative += weight * counts.negative;
        totals.positive += weight * counts.positive;
    }
    let class_product = totals.negative * totals.positive;
    (class_product > 0.0).then(|| 1.0 - (totals.total() - 1.0) * disagreement / class_product)
}

#[cfg(test)]
mod tests {
    use guru_schema::{ItemId, TimestampMicros, tables::Verdict};

    use super::*;

    /// Takes one string per labeller, with one character per pair: `y`, `n`, or `?` for "not sure".
    fn compute_test_agreement(verdicts_by_labeller: &[&str]) -> Option<Agreement> {
        let mut rows = Vec::new();
        for (labeller, verdicts) in verdicts_by_labeller.iter().enumerate() {
            for (code, other_id) in verdicts.chars().zip(1..) {
                let verdict = match code {
                    'y' => Verdict::Similar,
                    'n' => Verdict::NotSimilar,
                    _ => Verdict::NotSure,
                };
                rows.push(LabelRow {
                    labeller: labeller.to_string(),
                    item_id: ItemId(0),
                    other_id: ItemId(other_id),
                    verdict,
                    methods: Vec::new(),
                    judged_at: TimestampMicros(0),
                });
            }
        }
        compute_agreement(&rows)
    }

    fn create_study_answer(
        participant: i64,
        item_id: i32,
        condition: &str,
        rating: i32,
        timestamp: i64,
    ) -> StudyAnswer {
        StudyAnswer {
            participant,
            snapshot: 1,
            starter_id: ItemId(0),
            item_id: ItemId(item_id),
            condition: condition.into(),
            position: item_id,
            seen: false,
            rating,
            answered_at: TimestampMicros(timestamp),
        }
    }

    #[test]
    fn alpha_is_one_minus_observed_over_expected_disagreement() {
        // Observed: 8 of 20 ordered pairs differ. Expected: 2 * 14 * 6 of 20 * 19.
        let agreement = compute_test_agreement(&["nynnnnnnyn", "yyynnynnnn"]).unwrap();
        let expected_alpha = 1.0 - 0.4 / (168.0 / 380.0);
        assert!((agreement.alpha.unwrap().value - expected_alpha).abs() < 1e-12);
        assert_eq!(agreement.pairs, 10);
        assert_eq!(agreement.unanimous, 0.6);
        assert_eq!(agreement.two_thirds, 0.6);
    }

    #[test]
    fn agreement_ignores_pairs_with_fewer_than_two_binary_labels() {
        let agreement = compute_test_agreement(&["yyy?", "yy?n", "yn??"]).unwrap();
        assert_eq!(agreement.pairs, 2);
        assert_eq!(agreement.unanimous, 0.5);
        assert_eq!(agreement.two_thirds, 1.0);
        assert_eq!(compute_test_agreement(&["yy", "yy"]).unwrap().alpha, None);
        assert_eq!(compute_test_agreement(&["y?", "?n"]), None);
    }

    #[test]
    fn condition_mean_uses_latest_rating_of_each_participant() {
        let summaries = summarise_study(vec![
            create_study_answer(1, 2, "random", 2, 3),
            create_study_answer(2, 1, "text", 3, 2),
            create_study_answer(1, 1, "text", 5, 1),
            create_study_answer(1, 1, "text", 1, 0),
        ]);
        assert_eq!(
            summaries["text"],
            RatingSummary {
                rater_count: 2,
                rating_count: 2,
                mean: 4.0,
                interval: Some([3.0, 5.0])
            }
        );
        assert_eq!(
            summaries["random"],
            RatingSummary { rater_count: 1, rating_count: 1, mean: 2.0, interval: None }
        );
    }
}
