//! The `tokens` and `features_text` stages, which turn synopses into text features.

use anyhow::Result;
use guru_features::{Corpus, Document};
use guru_schema::{
    ItemId,
    item_schema::{ItemSchema, QuestionType},
    tables::*,
};
use rayon::prelude::*;
use serde_json::json;

use super::omissions::write_text_omissions;
use crate::{
    Config,
    scheduler::{
        Stage, StageContext,
        write_mode::{KeepPrevious, ReplaceChangedItems},
    },
};

pub fn declare_tokens_stage(config: &Config) -> Stage<'_> {
    Stage::new("tokens", |context| build_tokens(context, &config.item_schema))
        .incremental()
        .per_item_input(TITLES)
        .per_item_input(SYNOPSES)
        .per_item_input(FACT_VALUES)
        .output(TOKENS)
        .output(NAMES)
        .output(VOCABULARY)
        .output(TOPICS)
        .output(OMISSIONS)
        .state_output(LEXICON)
        .settings((list_credit_fields(&config.item_schema), &config.item_schema.category))
}

fn build_tokens(context: &mut StageContext, item_schema: &ItemSchema) -> Result<()> {
    let titles = context.read_changed_items(TITLES)?;
    let synopses = context.read_changed_items(SYNOPSES)?;
    let corpus = analyse_synopses(
        titles.iter().map(|row| (row.item_id, row.title.as_str())),
        &synopses,
        &context.read_changed_items(FACT_VALUES)?,
        item_schema,
        context.read_previous_output(LEXICON)?.as_deref(),
    );
    write_text_omissions(context, synopses, &corpus)?;
    context.write_sorted(TOKENS, corpus.tokens.rows())?;
    context.write_sorted(NAMES, corpus.names.rows())?;
    context.write(TOPICS, corpus.topics, ReplaceChangedItems)?;
    context.write(VOCABULARY, corpus.vocabulary, KeepPrevious)?;
    context.write(LEXICON, corpus.lexicon, KeepPrevious)
}

/// Lists the fields whose values are people's names, which are those with yes/no questions.
fn list_credit_fields(item_schema: &ItemSchema) -> Vec<&str> {
    item_schema
        .fields()
        .filter(|(_, field)| field.question_type == QuestionType::YesNo)
        .map(|(_, field)| field.name.as_str())
        .collect()
}

/// Tokenises the `synopses` of each item in `titles`, using its credits in `facts` to recognise
/// names, and selects its topics. All three must be sorted by item. An incremental build passes the
/// `lexicon` of the last full build.
pub fn analyse_synopses<'a>(
    titles: impl Iterator<Item = (ItemId, &'a str)>,
    synopses: &[Synopsis],
    facts: &[FactValue],
    item_schema: &ItemSchema,
    lexicon: Option<&[WordStatistics]>,
) -> Corpus {
    let credit_fields = list_credit_fields(item_schema);
    // A category of names, such as a book's authors, says nothing about its subject.
    let mut category_fields = vec![item_schema.category.as_str()];
    category_fields.retain(|field| !credit_fields.contains(field));

    let build_document = |(item_id, title)| {
        let item_facts = get_item_rows(facts, item_id);
        let list_values = |fields: &[&str]| {
            let facts = item_facts.iter().filter(|fact| fields.contains(&fact.field.as_str()));
            facts.map(|fact| fact.value.as_str()).collect()
        };
        Document {
            item_id,
            title,
            synopses: get_item_rows(synopses, item_id),
            keywords: list_values(&[ItemSchema::KEYWORD_FIELD]),
            categories: list_values(&category_fields),
            person_names: list_values(&credit_fields),
        }
    };
    let documents: Vec<_> = Vec::from_iter(titles).into_par_iter().map(build_document).collect();
    guru_features::analyse_documents(&documents, lexicon)
}

pub fn declare_features_stage(config: &Config) -> Stage<'_> {
    let settings = &config.pipeline.features;
    Stage::new("features_text", |context| build_features(context, settings))
        .incremental()
        .per_item_input(TOKENS)
        .input(VOCABULARY)
        .output(TEXT_FEATURES)
        .output(TEXT_FACTORS)
        .state_output(TOKEN_FACTORS)
        .settings(json!({
            "term_frequency": settings.term_frequency,
            "text_dimensions": settings.text_dimensions,
        }))
}

fn build_features(context: &mut StageContext, settings: &guru_features::Settings) -> Result<()> {
    let tokens = context.read_changed_items(TOKENS)?;
    let (item_factors, token_factors) = match context.read_previous_output(TOKEN_FACTORS)? {
        Some(token_factors) => {
            (guru_features::fold_in_text_factors(&tokens, &token_factors), token_factors)
        }
        None => guru_features::compute_text_factors(&tokens, settings.text_dimensions),
    };
    context.write(TEXT_FACTORS, item_factors, ReplaceChangedItems)?;
    context.write(TOKEN_FACTORS, token_factors, KeepPrevious)?;

    let features = guru_features::compute_text_features(
        tokens,
        &context.inputs.read(VOCABULARY)?,
        settings.term_frequency,
    );
    context.write_sorted(TEXT_FEATURES, features)
}
