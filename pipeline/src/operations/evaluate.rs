//! Evaluates a snapshot's families, rankers and dialogue, and fits a ranker to labels.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use guru_lake::Lake;
use guru_recommend::{
    Recommender,
    evaluate::{self, Comparison, DialogueQuality, FamilyQuality, FeedbackReport},
    ranker::{self, Label, LabelledExamples, Model},
};
use guru_schema::tables::{GIVEN_LABELS, KEYS, LABELS};
use serde::Serialize;

use crate::{build_labelled_examples, read_labels};

/// The parameters of [`evaluate_snapshot`].
#[derive(Clone, Debug)]
pub struct EvaluationOptions {
    /// A file of labelled pairs. If `None`, the snapshot's labels are used.
    pub labels_path: Option<PathBuf>,
    /// The number of items of each ranking that are scored.
    pub top_k: usize,
    /// Also evaluates each of the ranker's signals separately.
    pub include_signals: bool,
    /// The minimum rating count of the seeds whose families are evaluated.
    pub min_ratings: i32,
}

/// The quality metrics of a snapshot.
#[derive(Serialize)]
pub struct EvaluationReport {
    /// The statistics of each graph and its families.
    pub families: Vec<FamilyQuality>,
    /// The metrics of each ranking method. `None` if there are no labels.
    pub ranking: Option<Comparison>,
    /// The results of simulated dialogues. `None` if there are no labels.
    pub dialogue: Option<DialogueQuality>,
    /// The same with cross-validated weights. `None` unless there are training lakes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refit_dialogue: Option<DialogueQuality>,
    /// The feedback that users submitted through the web server.
    #[serde(rename = "people")]
    pub feedback: FeedbackReport,
}

/// Evaluates the snapshot of `recommender`. User feedback is read from the logs of `lake`.
pub fn evaluate_snapshot(
    lake: &Lake,
    recommender: &Recommender,
    options: &EvaluationOptions,
) -> Result<EvaluationReport> {
    evaluate_with_training_lakes(lake, recommender, &[], options)
}

/// Like [`evaluate_snapshot`], but fits the `refit` methods on `training_lakes`, if there are any.
pub fn evaluate_with_training_lakes(
    lake: &Lake,
    recommender: &Recommender,
    training_lakes: &[Recommender],
    options: &EvaluationOptions,
) -> Result<EvaluationReport> {
    let snapshot = &recommender.snapshot;
    let labels = match &options.labels_path {
        Some(path) => read_label_file(recommender, path)?,
        None => ranker::collect_labels(&snapshot.read(GIVEN_LABELS)?, &snapshot.read(LABELS)?),
    };

    let mut report = EvaluationReport {
        families: evaluate::evaluate_families(recommender, options.min_ratings)?,
        ranking: None,
        dialogue: None,
        refit_dialogue: None,
        feedback: FeedbackReport::read(lake)?,
    };
    if options.labels_path.is_some() || !labels.is_empty() {
        let examples = build_examples(recommender, &labels)?;
        let pooled_examples: Vec<LabelledExamples> = training_lakes
            .iter()
            .map(|training_lake| build_examples(training_lake, &labels))
            .collect::<Result<_>>()?;
        let training_examples = if training_lakes.is_empty() {
            std::slice::from_ref(&examples)
        } else {
            &pooled_examples
        };
        report.ranking = Some(evaluate::compare_methods(
            recommender,
            &examples,
            training_examples,
            options.top_k,
            options.include_signals,
        )?);
        report.dialogue = Some(evaluate::evaluate_dialogue(recommender, &labels)?);
        if !training_lakes.is_empty() {
            report.refit_dialogue =
                evaluate::cross_validate_dialogue(recommender, &labels, training_examples)?;
        }
    }
    Ok(report)
}

/// Fits a ranker model to the labelled pairs in `labels_path`, without the default weights as a prior.
pub fn fit_model(recommender: &Recommender, labels_path: &Path) -> Result<Model> {
    fit_model_across_lakes(std::slice::from_ref(recommender), labels_path)
}

/// Like [`fit_model`], with equal weight on each of `lakes`. The first one's settings select the
/// learner.
pub fn fit_model_across_lakes(lakes: &[Recommender], labels_path: &Path) -> Result<Model> {
    let learner = lakes.first().context("a fit needs at least one lake")?.ranker_settings.learner;
    let examples: Vec<LabelledExamples> = lakes
        .iter()
        .map(|lake| build_examples(lake, &read_label_file(lake, labels_path)?))
        .collect::<Result<_>>()?;
    Model::fit(&examples, learner).with_context(|| {
        format!("{} labels no pair as similar, so there is nothing to fit", labels_path.display())
    })
}

fn read_label_file(recommender: &Recommender, path: &Path) -> Result<Vec<Label>> {
    let keys = recommender.snapshot.read(KEYS)?;
    let rows = read_labels(&path.into(), &keys)?;
    Ok(ranker::collect_labels(&rows, &[]))
}

fn build_examples(recommender: &Recommender, labels: &[Label]) -> Result<LabelledExamples> {
    ensure!(!labels.is_empty(), "the file holds no label; each row needs two ids, and yes or no");
    let feature_settings = recommender.snapshot.manifest.get_settings("/pipeline/features")?;
    let examples = build_labelled_examples(
        &recommender.snapshot,
        &recommender.item_schema,
        &feature_settings,
        &recommender.ranker_settings,
        labels,
    )?;
    ensure!(
        examples.label_count() > 0,
        "none of the {} labels refers to two items in this catalogue; check that they use its ids",
        labels.len()
    );
    Ok(examples)
}
