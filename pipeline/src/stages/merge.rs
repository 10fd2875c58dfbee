//! The `merge` stage, which combines the records of all sources into one description of each item.

use std::collections::HashSet;

use anyhow::Result;
use guru_crawler::provides_synopses;
use guru_ingest::merge::{self, CanonicalValues, MergeInputs, MergeOutput};
use guru_schema::{ItemId, ItemIndex, item_schema::ItemSchema, tables::*};

use super::ingest::list_field_kinds;
use crate::{
    Config,
    scheduler::{
        Stage, StageContext, StreamingOutput,
        write_mode::{Append, ReplaceChangedItems},
    },
};

pub fn declare_stage(config: &Config) -> Stage<'_> {
    let item_schema = &config.item_schema;
    Stage::new("merge", |context| merge_items(context, item_schema))
        .incremental()
        .per_item_input(CATALOGUE)
        .per_item_input(RECORDS)
        .per_item_input(GIVEN_FACTS)
        .per_item_input(GIVEN_IDS)
        .per_item_input(FOUND_IDS)
        .output(ITEMS)
        .output(SYNOPSES)
        .output(PROVENANCE)
        .output(FACTS)
        .output(OMISSIONS)
        .state_output(TIES)
        .state_output(SPELLINGS)
        .state_output(SOURCE_GENRES)
        .settings((item_schema.is_film_schema(), list_field_kinds(item_schema)))
}

/// Lists the names of the tables that are merged.
pub fn list_source_tables(config: &Config) -> Vec<&'static str> {
    declare_stage(config).input_tables().filter(|&table| table != BASIS.name()).collect()
}

fn merge_items(context: &mut StageContext, item_schema: &ItemSchema) -> Result<()> {
    let mut synopses = StreamingOutput::new(context, SYNOPSES);
    let mut provenance = StreamingOutput::new(context, PROVENANCE);
    let mut facts = StreamingOutput::new(context, FACTS);
    let mut output = merge_with_linked_items(context, item_schema, &mut |output| {
        synopses.flush(&mut output.synopses);
        provenance.flush(&mut output.provenance);
        facts.flush(&mut output.facts);
    })?;
    output.omissions.retain(|row| {
        row.reason != OmissionReason::NoText || row.source.as_deref().is_some_and(provides_synopses)
    });
    context.write(OMISSIONS, output.omissions, ReplaceChangedItems)?;
    context.write(ITEMS, output.items, ReplaceChangedItems)?;
    synopses.finish(context, output.synopses)?;
    provenance.finish(context, output.provenance)?;
    facts.finish(context, output.facts)?;
    context.write(TIES, output.ties, ReplaceChangedItems)?;
    context.write(SPELLINGS, output.canonical_values.spellings, Append)?;
    context.write(SOURCE_GENRES, output.canonical_values.source_genres, Append)
}

/// Merges the changed items. Items that share a digest in `ties` affect each other's result, so they
/// are marked as changed and the merge is repeated until no more are found.
fn merge_with_linked_items(
    context: &mut StageContext,
    item_schema: &ItemSchema,
    on_batch: &mut dyn FnMut(&mut MergeOutput),
) -> Result<MergeOutput> {
    let previous_ties = context.read_previous_output(TIES)?.unwrap_or_default();
    let canonical_values = CanonicalValues {
        spellings: context.read_previous_output(SPELLINGS)?.unwrap_or_default(),
        source_genres: context.read_previous_output(SOURCE_GENRES)?.unwrap_or_default(),
    };
    loop {
        let inputs = MergeInputs {
            catalogue: context.read_changed_items(CATALOGUE)?,
            records: context.read_changed_items(RECORDS)?,
            given_facts: context.read_changed_items(GIVEN_FACTS)?,
            given_ids: context.read_changed_items(GIVEN_IDS)?,
            found_ids: context.read_changed_items(FOUND_IDS)?,
        };
        let output = merge::merge_in_batches(inputs, item_schema, &canonical_values, on_batch);
        let Some(changed_items) = context.changed_items() else { return Ok(output) };
        let linked_items = find_linked_items(changed_items, &previous_ties, &output.ties);
        if linked_items.is_empty() {
            return Ok(output);
        }
        context.mark_changed(linked_items);
    }
}

/// Lists the unchanged items that share a digest with the previous or new ties of `changed_items`.
fn find_linked_items(
    changed_items: &ItemIndex,
    previous_ties: &[MergeLink],
    new_ties: &[MergeLink],
) -> Vec<ItemId> {
    let (changed_ties, unchanged_ties): (Vec<&MergeLink>, Vec<&MergeLink>) =
        previous_ties.iter().partition(|tie| changed_items.contains(tie.item_id));
    let digests: HashSet<i64> =
        changed_ties.into_iter().chain(new_ties).map(|tie| tie.digest).collect();
    let linked_ties = unchanged_ties.into_iter().filter(|tie| digests.contains(&tie.digest));
    linked_ties.map(|tie| tie.item_id).collect()
}
