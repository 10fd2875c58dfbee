//! Learned similarity ("Finding Similar Movies"): a weighted sum of pairwise signals, with weights
//! fitted to similarity labels.

mod breakdown;
mod candidates;
mod co_ratings;
mod columns;
mod comparator;
mod custom;
mod evidence;
mod examples;
mod feature_store;
mod fit;
mod heavy_raters;
mod incremental;
mod item_vectors;
mod joint;
mod learner;
mod legacy;
mod list_search;
mod method;
mod model;
mod pairs;
mod presets;
mod ranking;
mod rating_signals;
mod score_row;
mod scorer;
mod scorer_cache;
mod series;
mod signal;
mod signals;
mod statistics;
mod subset;
mod top_k;
mod training_set;
mod weighting;

use serde::{Deserialize, Serialize};

pub use self::{
    breakdown::ScoreBreakdown,
    comparator::Measure,
    examples::{Label, LabelledExamples, collect_labels},
    feature_store::FeatureStore,
    incremental::{ListUpdate, RESERVE_ROW_COUNT, StoredLists},
    learner::Learner,
    list_search::ListSearch,
    method::Method,
    model::{Coefficients, Model},
    ranking::SimilarList,
    scorer::LinearScorer,
    scorer_cache::ItemScorer,
};
pub(crate) use self::{
    candidates::rank_by_estimate,
    comparator::Comparator,
    examples::Example,
    item_vectors::ItemVectors,
    scorer_cache::ScorerCache,
    signal::{BLOCK_ROW_COUNT, Signal},
    signals::build_signals,
};

/// The `similar` settings of a pipeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The maximum number of rows per item in the `similar` table.
    pub neighbours: usize,
    /// How the term counts of two items are compared.
    pub measure: Measure,
    /// The loss function that weights are fitted with.
    pub learner: Learner,
    /// The sources whose records are excluded from training.
    pub train_without: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            neighbours: 50,
            measure: Measure::TfIdf,
            learner: Learner::Logistic,
            // TMDB's terms of use forbid training on its records.
            train_without: vec!["tmdb".into()],
        }
    }
}
