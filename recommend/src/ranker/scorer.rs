//! Scoring item pairs with a weighted sum of signals.
//!
//! Items are addressed by their index in [`LinearScorer::items`].

use guru_schema::{ItemId, ItemIndex};
use guru_vectors::SparseMatrix;

use super::{
    FeatureStore, Signal,
    custom::Imputation,
    evidence::{Evidence, MixedWeight},
    signal::compute_pair_values,
    signals::SERIES_SIGNAL,
};

/// The name under which [`LinearScorer::explain_pairs`] lists the effect of the rating counts.
const EVIDENCE_TERM: &str = "evidence";

/// A linear model over signals, which can score any pair of catalogue items.
pub struct LinearScorer {
    pub(crate) items: ItemIndex,
    /// See [`FeatureStore::compute_canonical_indices`].
    pub(super) canonical_indices: Vec<u32>,
    pub(super) rating_counts: Vec<usize>,
    /// Whether each item may be listed.
    pub(super) is_available: Vec<bool>,
    pub(super) intercept: MixedWeight,
    pub(super) weighted_signals: Vec<(MixedWeight, Signal)>,
    /// `None` if the score is a plain weighted sum.
    pub(super) evidence: Option<Evidence>,
    pub(super) imputations: Vec<Imputation>,
    /// The item-by-user preferences, if [`Self::rank_for_items`] is to use them.
    pub(super) preferences: Option<SparseMatrix>,
}

impl LinearScorer {
    /// Creates a scorer whose scores are the plain weighted sum of `weighted_signals`.
    pub(crate) fn new(features: &FeatureStore, weighted_signals: Vec<(f32, Signal)>) -> Self {
        Self {
            items: features.items.clone(),
            canonical_indices: features.compute_canonical_indices(),
            rating_counts: features.count_ratings(),
            is_available: vec![true; features.items.len()],
            intercept: MixedWeight::default(),
            weighted_signals: weighted_signals
                .into_iter()
                .map(|(weight, signal)| (MixedWeight::from_constant(weight), signal))
                .collect(),
            evidence: None,
            imputations: Vec::new(),
            preferences: None,
        }
    }

    /// Keeps `unavailable_items` out of every list. They still have lists and scores of their own.
    pub fn exclude_items(mut self, unavailable_items: impl IntoIterator<Item = ItemId>) -> Self {
        for index in unavailable_items.into_iter().filter_map(|item| self.items.position(item)) {
            self.is_available[index] = false;
        }
        self
    }

    /// Returns a scorer that lists only `candidates`, for one liked item at a time. It shares the
    /// signals of this one.
    pub(crate) fn restrict_to(&self, candidates: &ItemIndex) -> Self {
        Self {
            items: self.items.clone(),
            canonical_indices: self.canonical_indices.clone(),
            rating_counts: self.rating_counts.clone(),
            is_available: self.mark_candidates(candidates),
            intercept: self.intercept,
            weighted_signals: self.weighted_signals.clone(),
            evidence: self.evidence.clone(),
            imputations: self.imputations.clone(),
            preferences: None,
        }
    }

    /// Returns whether each item is available and among `candidates`.
    pub(super) fn mark_candidates(&self, candidates: &ItemIndex) -> Vec<bool> {
        let items = self.items.ids().iter().zip(&self.is_available);
        items.map(|(&item, &is_available)| is_available && candidates.contains(item)).collect()
    }

    /// Returns, for each of `pairs`, each signal's name and its contribution to the score.
    ///
    /// # Panics
    ///
    /// If an item of `pairs` is not in the catalogue.
    pub fn explain_pairs(&self, pairs: &[(ItemId, ItemId)]) -> Vec<Vec<(&str, f32)>> {
        let get_index = |item| self.items.position(item).expect("`pairs` holds catalogue items");
        let index_pairs: Vec<_> =
            pairs.iter().map(|&(item, other)| (get_index(item), get_index(other))).collect();
        let signals: Vec<&Signal> =
            self.weighted_signals.iter().map(|(_, signal)| signal).collect();
        let values = compute_pair_values(&signals, &index_pairs);
        let explain = |(row, &(item, other))| self.explain_pair([item, other], values.row(row));
        index_pairs.iter().enumerate().map(explain).collect()
    }

    /// The equivalent of [`Self::fill_row`] for one `pair`, whose signals have `values`.
    fn explain_pair(&self, pair: [usize; 2], values: &[f32]) -> Vec<(&str, f32)> {
        let density = self.evidence.as_ref().map_or(0.0, |evidence| evidence.get_density(pair));
        let mut contributions = Vec::new();
        let mut built_in_sum = 0.0;
        let mut series_match = 0.0;
        for ((weight, signal), &value) in self.weighted_signals.iter().zip(values) {
            let contribution = weight.interpolate(density) * value;
            contributions.push((signal.name.as_str(), contribution));
            if signal.rationale.is_some_and(|rationale| !rationale.is_custom()) {
                built_in_sum += contribution;
            }
            if signal.name == SERIES_SIGNAL {
                series_match = value;
            }
        }
        for (name, contribution) in &mut contributions {
            for imputation in self.imputations.iter().filter(|other| other.signal_name == *name) {
                *contribution += imputation.impute(pair, density, built_in_sum);
            }
        }
        if let Some(evidence) = &self.evidence {
            let sum = self.sum_contributions(&contributions);
            let exempt_score = self.get_series_weight() * series_match;
            let reliability = evidence.get_reliability(pair);
            let term = self.compute_evidence_term(sum, exempt_score, density, reliability);
            contributions.push((EVIDENCE_TERM, term));
        }
        contributions
    }

    /// Returns the score of a pair from the `contributions` that [`Self::explain_pairs`] lists.
    pub fn sum_contributions(&self, contributions: &[(&str, f32)]) -> f32 {
        self.intercept.sparse + contributions.iter().map(|(_, value)| value).sum::<f32>()
    }

    /// Returns the change to `sum` that moves its intercept to `density`, and then multiplies what
    /// exceeds `exempt_score` by `reliability`. A series needs no ratings to be certain.
    #[inline(always)]
    pub(super) fn compute_evidence_term(
        &self,
        sum: f32,
        exempt_score: f32,
        density: f32,
        reliability: f32,
    ) -> f32 {
        let offset = (self.intercept.dense - self.intercept.sparse) * density;
        offset - (1.0 - reliability) * (sum + offset - exempt_score).max(0.0)
    }

    pub(super) fn get_series_weight(&self) -> f32 {
        let entry = self.weighted_signals.iter().find(|(_, signal)| signal.name == SERIES_SIGNAL);
        entry.map_or(0.0, |(weight, _)| weight.sparse)
    }
}
