//! The `similar_model` stage, which trains the ranker on labelled pairs.

use anyhow::Result;
use guru_ingest::merge::{self, CanonicalValues, MergeInputs, MergeOutput};
use guru_lake::Reader;
use guru_recommend::ranker::{self, FeatureStore, Label, LabelledExamples, Model};
use guru_schema::{Rationale, Table, item_schema::ItemSchema, tables::*};
use guru_vectors::build_count_matrix;
use serde_json::json;

use super::{merge::list_source_tables, text::analyse_synopses};
use crate::{
    Config,
    scheduler::{Stage, StageContext, write_mode::Overwrite},
};

/// A custom rationale is calibrated again if its changed rows exceed one in this many items.
const RECALIBRATION_RATIO: usize = 10;

pub fn declare_stage(config: &Config) -> Stage<'_> {
    Stage::new("similar_model", |context| build_model(context, config))
        .incremental()
        .global_input(GIVEN_LABELS)
        .global_input(LABELS)
        .inputs(list_source_tables(config))
        .inputs(FeatureStore::TABLES)
        .inputs(list_vector_tables(config).map(|table| table.name()))
        .output(MODEL)
        .settings(json!({
            "similar": config.pipeline.similar,
            "features": config.pipeline.features,
            "declaration": config.item_schema,
            "rationales": Vec::from_iter(config.pipeline.list_rationales()),
        }))
}

/// Lists the vector table of each custom rationale.
pub(super) fn list_vector_tables(config: &Config) -> impl Iterator<Item = Table<Factors>> {
    config.pipeline.list_rationales().filter_map(|rationale| match rationale {
        Rationale::Custom(name) => Some(vectors_table(name)),
        _ => None,
    })
}

fn build_model(context: &mut StageContext, config: &Config) -> Result<()> {
    // An incremental build retrains only if the labels, the settings or many vectors changed.
    if context.can_update_incrementally()
        && !have_vectors_changed(context, config)?
        && let Some(previous_model) = context.read_previous_output(MODEL)?
    {
        return context.write(MODEL, previous_model, Overwrite);
    }
    let inputs = &context.inputs;
    let labels = ranker::collect_labels(&inputs.read(GIVEN_LABELS)?, &inputs.read(LABELS)?);
    let model = train_model(inputs, config, &labels)?;
    context.write(MODEL, model.to_rows(), Overwrite)
}

fn have_vectors_changed(context: &StageContext, config: &Config) -> Result<bool> {
    for table in list_vector_tables(config) {
        let change_count = context.diff_input(table)?.map_or(0, Iterator::count);
        if change_count * RECALIBRATION_RATIO > context.inputs.read(TITLES)?.len() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Fits the model to `labels`, with the default weights as the prior.
fn train_model(tables: &Reader, config: &Config, labels: &[Label]) -> Result<Model> {
    let Config { pipeline, item_schema, .. } = config;
    let settings = &pipeline.similar;
    let default_model = Model::with_default_weights(item_schema);
    if labels.is_empty() && pipeline.rationales.is_empty() {
        return Ok(default_model);
    }
    let features = read_training_features(tables, item_schema, &pipeline.features, settings)?;
    Ok(default_model.calibrate_and_train(features, settings.measure, |prior_model, features| {
        retrain_model(&prior_model, features, settings, labels).unwrap_or(prior_model)
    }))
}

/// Returns `None` if no label marks a pair as similar.
fn retrain_model(
    prior_model: &Model,
    features: &FeatureStore,
    settings: &ranker::Settings,
    labels: &[Label],
) -> Option<Model> {
    if labels.is_empty() {
        return None;
    }
    let examples = LabelledExamples::new(features, settings.measure, labels);
    let ignored_count = labels.len().saturating_sub(examples.label_count());
    if ignored_count > 0 {
        tracing::warn!(
            "{ignored_count} of {} labels are ignored, because they do not refer to two items in \
             the catalogue",
            labels.len()
        );
    }

    let model = prior_model.retrain(&examples, settings.learner);
    if model.is_none() {
        tracing::warn!("no label marks a pair as similar, so the default weights are used");
    }
    model
}

/// Computes the signals of the pairs in `labels`, without any data from the sources in
/// `ranker_settings.train_without`.
pub fn build_labelled_examples(
    tables: &Reader,
    item_schema: &ItemSchema,
    feature_settings: &guru_features::Settings,
    ranker_settings: &ranker::Settings,
    labels: &[Label],
) -> Result<LabelledExamples> {
    let features = read_training_features(tables, item_schema, feature_settings, ranker_settings)?;
    Ok(LabelledExamples::new(&features, ranker_settings.measure, labels))
}

fn read_training_features(
    tables: &Reader,
    item_schema: &ItemSchema,
    feature_settings: &guru_features::Settings,
    ranker_settings: &ranker::Settings,
) -> Result<FeatureStore> {
    let mut feature_store = FeatureStore::read(tables, item_schema)?;
    if let Some(output) =
        merge_without_sources(tables, item_schema, &ranker_settings.train_without)?
    {
        replace_merged_features(&mut feature_store, output, feature_settings);
    }
    Ok(feature_store)
}

/// Merges all sources except `excluded_sources`. Returns `None` if those contributed no row.
///
/// Filtering the merged tables would not be equivalent: a source also votes on values, determines
/// canonical spellings and displaces other sources' synopses.
fn merge_without_sources(
    tables: &Reader,
    item_schema: &ItemSchema,
    excluded_sources: &[String],
) -> Result<Option<MergeOutput>> {
    let excluded_sources: Vec<String> =
        excluded_sources.iter().map(|source| source.trim().to_lowercase()).collect();
    let mut inputs = MergeInputs {
        catalogue: tables.read(CATALOGUE)?,
        records: tables.read(RECORDS)?,
        given_facts: tables.read(GIVEN_FACTS)?,
        given_ids: tables.read(GIVEN_IDS)?,
        found_ids: tables.read(FOUND_IDS)?,
    };
    if !inputs.remove_sources(|source| excluded_sources.contains(&source.to_lowercase())) {
        return Ok(None);
    }
    Ok(Some(merge::merge_records(inputs, item_schema, &CanonicalValues::default())))
}

/// Recomputes from `output` every part of `store` that is derived from the merge.
fn replace_merged_features(
    store: &mut FeatureStore,
    output: MergeOutput,
    feature_settings: &guru_features::Settings,
) {
    let facts: Vec<FactValue> = output.facts.into_iter().map(to_fact_value).collect();
    let titles = output.items.iter().map(|item| (item.item_id, item.title.as_str()));
    let corpus = analyse_synopses(titles, &output.synopses, &facts, &store.item_schema, None);
    store.tokens = build_count_matrix(&store.items, || corpus.tokens.cells());
    store.names = build_count_matrix(&store.items, || corpus.names.cells());
    store.topics = corpus.topics;

    let tokens: Vec<Token> = corpus.tokens.rows().collect();
    (store.text_factors, _) =
        guru_features::compute_text_factors(&tokens, feature_settings.text_dimensions);
    store.replace_merged_rows(output.items, facts, output.provenance);
}

fn to_fact_value(Fact { item_id, field, position, value, .. }: Fact) -> FactValue {
    FactValue { item_id, field: field.into(), position, value: value.into() }
}
