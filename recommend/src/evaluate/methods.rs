//! Comparing all ranking methods on one set of labels.

use std::collections::BTreeMap;

use foldhash::HashSet;
use guru_lake::Result;
use guru_schema::{ItemIndex, Rationale};
use rayon::prelude::*;
use serde::Serialize;
use strum::VariantArray;

use super::{
    Estimate,
    metrics::{self, QueryResult},
};
use crate::{
    Recommender,
    ranker::{
        BLOCK_ROW_COUNT, Comparator, Example, FeatureStore, LabelledExamples, Learner,
        LinearScorer, Method, Model, Signal, build_signals,
    },
};

/// The number of folds of query items that the `refit` methods are cross-validated over.
const FOLD_COUNT: usize = 10;
/// The start of the method name of a single signal.
const SIGNAL_PREFIX: &str = "signal:";

/// The metrics of every method on one set of labels.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The number of labels whose two items are in the catalogue.
    #[serde(rename = "labels")]
    pub label_count: usize,
    /// The number of distinct query items among those labels.
    #[serde(rename = "query_films")]
    pub query_count: usize,
    /// The length of each top-k list.
    pub k: usize,
    /// The metrics of each method.
    pub methods: Vec<MethodScores>,
}

/// One method's metrics. Confidence intervals resample the query items.
#[derive(Debug, Serialize)]
pub struct MethodScores {
    /// The name of a [`Method`], `refit-LEARNER`, `popular` or `signal:NAME`.
    pub method: String,
    /// The paper's MAP: the mean share of positives among a query's labelled results.
    pub map: Option<Estimate>,
    /// Precision at k, counting an unlabelled result as negative.
    pub precision: Option<Estimate>,
    /// Recall at k.
    pub recall: Option<Estimate>,
    /// The probability that a positive pair outscores a negative one.
    pub auc: Option<Estimate>,
    /// The share of the catalogue that is in some item's top k. `None` for a single signal, and
    /// if the snapshot's search is approximate, since it takes an exact list for every item.
    pub coverage: Option<f64>,
    /// The mean Jaccard coefficient of the top-k lists with each other method's. Empty for a single
    /// signal.
    pub overlap: BTreeMap<String, f64>,
}

/// Evaluates every method, and with `include_single_signals` each signal alone. The `refit` methods
/// are fitted to `training_examples`, and cross-validated over the query items of `examples`.
pub fn compare_methods(
    recommender: &Recommender,
    examples: &LabelledExamples,
    training_examples: &[LabelledExamples],
    k: usize,
    include_single_signals: bool,
) -> Result<Comparison> {
    let features = recommender.load_feature_store()?;
    let measure = recommender.ranker_settings.measure;
    let queries = QuerySet::new(examples, k);
    let has_coverage = !recommender.as_reader().is_search_approximate(features.items.len());
    let complete_run = |run: MethodRun, scorer: &LinearScorer| MethodRun {
        coverage: has_coverage.then(|| compute_coverage(scorer, k)),
        ..run
    };
    let mut runs = Vec::new();

    // The scorers bypass the recommender's cache, so that only one is in memory at a time.
    for method in Method::list_all(&recommender.rationales) {
        let scorer = method.build_scorer(&recommender.snapshot, features, measure)?;
        runs.push(complete_run(queries.run_scorer(method.to_string(), &scorer), &scorer));
    }

    let signals = build_signals(features, measure, |_| true);
    for &learner in Learner::VARIANTS {
        let Some(model) = Model::fit(training_examples, learner) else { continue };
        let fit_model = |held_out_items: &ItemIndex| {
            Model::fit_without(training_examples, |item| held_out_items.contains(item), learner)
        };
        let run = queries.cross_validate(format!("refit-{learner}"), features, &signals, fit_model);
        runs.push(complete_run(run, &model.weight_signals(features, &signals)));
    }

    let scorer = build_popularity_scorer(features);
    runs.push(complete_run(queries.run_scorer("popular".into(), &scorer), &scorer));

    if include_single_signals {
        for signal in signals {
            let name = format!("{SIGNAL_PREFIX}{}", signal.name);
            runs.push(queries.run_scorer(name, &build_single_signal_scorer(features, signal)));
        }
    }

    Ok(Comparison {
        label_count: examples.label_count(),
        query_count: queries.examples_by_item.len(),
        k,
        methods: runs.par_iter().map(|run| run.compute_scores(&runs, k)).collect(),
    })
}

/// Returns the share of the catalogue that is in some item's top `k`.
fn compute_coverage(scorer: &LinearScorer, k: usize) -> f64 {
    let table = scorer.build_similar_table(k, &|_| Ok(())).expect("the callback never cancels");
    let listed_items: HashSet<_> = table.iter().map(|row| row.similar_id).collect();
    listed_items.len() as f64 / scorer.items.len().max(1) as f64
}

fn build_popularity_scorer(features: &FeatureStore) -> LinearScorer {
    let log_counts =
        features.count_ratings().into_iter().map(|count| (count as f32).ln_1p()).collect();
    build_single_signal_scorer(features, Signal::new("popular", None, Comparator::Mean(log_counts)))
}

fn build_single_signal_scorer(features: &FeatureStore, signal: Signal) -> LinearScorer {
    // Any rationale will do: a scorer lists no pair whose only contribution has none.
    let signal = Signal { rationale: Some(Rationale::Ratings), ..signal };
    LinearScorer::new(features, vec![(1.0, signal)])
}

/// The query items that every method is run on.
struct QuerySet {
    /// Keyed by the index of the query item.
    examples_by_item: BTreeMap<usize, Vec<Example>>,
    k: usize,
}

impl QuerySet {
    fn new(examples: &LabelledExamples, k: usize) -> Self {
        // Sampled negatives count towards the AUC only when no label is negative.
        let has_negative_label =
            examples.pairs.iter().any(|example| !example.is_sampled && !example.is_positive);
        let mut examples_by_item = BTreeMap::<usize, Vec<Example>>::new();
        for &example in &examples.pairs {
            if !example.is_sampled || !has_negative_label {
                examples_by_item.entry(example.item_index).or_default().push(example);
            }
        }
        Self { examples_by_item, k }
    }

    fn run_scorer(&self, name: String, scorer: &LinearScorer) -> MethodRun {
        let item_indices: Vec<usize> = self.examples_by_item.keys().copied().collect();
        MethodRun { name, results: self.run_queries(&item_indices, scorer), coverage: None }
    }

    /// Scores each fold of the query items with a model from `fit_model`, which receives the items
    /// that it must hold out.
    fn cross_validate(
        &self,
        name: String,
        features: &FeatureStore,
        signals: &[Signal],
        fit_model: impl Fn(&ItemIndex) -> Option<Model> + Sync,
    ) -> MethodRun {
        let run_fold = |fold: usize| {
            let item_indices: Vec<usize> =
                self.examples_by_item.keys().copied().skip(fold).step_by(FOLD_COUNT).collect();
            let held_out_items =
                item_indices.iter().map(|&index| features.items.id(index)).collect();
            let model = fit_model(&held_out_items).unwrap_or_default();
            let results = self.run_queries(&item_indices, &model.weight_signals(features, signals));
            item_indices.into_iter().zip(results)
        };
        let fold_count = FOLD_COUNT.min(self.examples_by_item.len());
        let results: BTreeMap<usize, QueryResult> =
            (0..fold_count).into_par_iter().flat_map_iter(run_fold).collect();
        MethodRun { name, results: results.into_values().collect(), coverage: None }
    }

    fn run_queries(&self, item_indices: &[usize], scorer: &LinearScorer) -> Vec<QueryResult> {
        let item_count = scorer.items.len();
        let is_candidate = vec![true; item_count];
        let run_batch = |batch: &[usize]| {
            let mut block = vec![0.0; batch.len() * item_count];
            scorer.fill_scores(batch, &mut block);

            let mut results = Vec::new();
            for (&item_index, scores) in batch.iter().zip(block.chunks_exact(item_count)) {
                let examples = &self.examples_by_item[&item_index];
                results.push(QueryResult {
                    top_indices: scorer.select_top_k(item_index, scores, &is_candidate, self.k),
                    scored_examples: examples
                        .iter()
                        .map(|&example| (example, scores[example.other_index]))
                        .collect(),
                });
            }
            results
        };
        item_indices.par_chunks(BLOCK_ROW_COUNT).flat_map_iter(run_batch).collect()
    }
}

/// One method's results for every query.
struct MethodRun {
    name: String,
    results: Vec<QueryResult>,
    coverage: Option<f64>,
}

impl MethodRun {
    fn is_single_signal(&self) -> bool {
        self.name.starts_with(SIGNAL_PREFIX)
    }

    fn compute_scores(&self, all_runs: &[Self], k: usize) -> MethodScores {
        let mut overlap = BTreeMap::new();
        for other in all_runs {
            if other.name != self.name && !self.is_single_signal() && !other.is_single_signal() {
                overlap.insert(
                    other.name.clone(),
                    metrics::compute_overlap(&self.results, &other.results),
                );
            }
        }
        MethodScores {
            method: self.name.clone(),
            map: metrics::compute_map(&self.results),
            precision: metrics::compute_precision(&self.results, k),
            recall: metrics::compute_recall(&self.results),
            auc: metrics::compute_auc(&self.results),
            coverage: self.coverage,
            overlap,
        }
    }
}
