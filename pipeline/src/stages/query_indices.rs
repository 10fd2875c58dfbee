//! The stages that rearrange tables for queries: the evidence for reasons, and the title index.

use anyhow::Result;
use guru_recommend::{
    TitleIndexRows,
    reason::{compute_rating_range, group_ratings_by_item, select_key_tokens},
};
use guru_schema::tables::*;

use crate::scheduler::{
    Stage, StageContext,
    write_mode::{Overwrite, ReplaceChangedItems},
};

pub fn declare_stages() -> [Stage<'static>; 3] {
    let ratings_stage = Stage::new("features_item_ratings", build_item_ratings)
        .incremental()
        .per_item_input(RATING_VALUES)
        .input(USER_BIASES)
        .output(ITEM_RATINGS)
        .output(RATING_RANGE);
    let text_stage = Stage::new("features_key_tokens", build_key_tokens)
        .incremental()
        .per_item_input(TEXT_FEATURES)
        .output(KEY_TOKENS);
    let titles_stage = Stage::new("features_titles", build_title_index)
        .incremental()
        .per_item_input(TITLES)
        .per_item_input(EXTERNAL_IDS)
        .per_item_input(ISBNS)
        .input(KEYS)
        .output(TITLE_HASHES)
        .output(TITLE_NAMES);
    [ratings_stage, text_stage, titles_stage]
}

fn build_title_index(context: &mut StageContext) -> Result<()> {
    let rows = TitleIndexRows::build(&context.inputs, context.changed_items())?;
    context.write(TITLE_HASHES, rows.hashes, ReplaceChangedItems)?;
    context.write(TITLE_NAMES, rows.names, ReplaceChangedItems)
}

fn build_item_ratings(context: &mut StageContext) -> Result<()> {
    let ratings = context.read_changed_items_unordered(RATING_VALUES)?;
    // Until the next full build the range only widens, as the other items' ratings are not read.
    let previous_range = match context.changed_items() {
        Some(_) => context.read_previous_output(RATING_RANGE)?.unwrap_or_default(),
        None => Vec::new(),
    };
    let previous_bounds = previous_range.iter().flat_map(|range| [range.lowest, range.highest]);
    let user_count =
        context.inputs.table_files(USER_BIASES.name()).map_or(0, |files| files.row_count);
    let range = compute_rating_range(
        ratings.iter().map(|row| row.rating).chain(previous_bounds),
        user_count,
    );
    context.write(RATING_RANGE, range.into_iter().collect(), Overwrite)?;

    context.write(ITEM_RATINGS, group_ratings_by_item(ratings), ReplaceChangedItems)
}

fn build_key_tokens(context: &mut StageContext) -> Result<()> {
    let rows = select_key_tokens(&context.read_changed_items(TEXT_FEATURES)?);
    context.write(KEY_TOKENS, rows, ReplaceChangedItems)
}
