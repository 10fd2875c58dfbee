//! The `ingest_records` stage, which joins the user's record files to the catalogue.

use anyhow::Result;
use guru_ingest::records::RecordJoiner;
use guru_schema::tables::*;

use super::list_field_kinds;
use crate::{
    Config,
    scheduler::{
        Stage, StageContext,
        write_mode::{Overwrite, ReplaceItems},
    },
};

pub fn declare_stage(config: &Config) -> Stage<'_> {
    let pipeline = &config.pipeline;
    let files: Vec<_> = pipeline.items.iter().chain(&pipeline.records).collect();
    Stage::new("ingest_records", |context| ingest_records(context, config))
        .reuse_files(pipeline.incremental.enabled)
        .input(CATALOGUE)
        .input(KEYS)
        .input_files(files.iter().map(|file| config.locate_input(file)))
        .output(RECORDS)
        .output(GIVEN_IDS)
        .output(GIVEN_FACTS)
        .output(RECORD_DIGESTS)
        .output(REJECTS)
        .output(OMISSIONS)
        .settings((
            Vec::from_iter(files.iter().map(|file| file.to_parser_settings())),
            pipeline.ingest.max_reject_share,
            list_field_kinds(&config.item_schema),
            pipeline.incremental.enabled,
        ))
}

fn ingest_records(context: &mut StageContext, config: &Config) -> Result<()> {
    let pipeline = &config.pipeline;
    let catalogue = context.inputs.read(CATALOGUE)?;
    let keys = context.inputs.read(KEYS)?;
    let item_parts = pipeline.items.as_ref().map(|file| context.fetch_input(file)).transpose()?;
    let record_inputs: Vec<_> =
        pipeline.records.iter().map(|file| context.fetch_input(file)).collect::<Result<_>>()?;

    // The joiner omits the items whose digests are unchanged.
    let previous_digests = context.read_previous_output(RECORD_DIGESTS)?.unwrap_or_default();
    let joiner = RecordJoiner::new(&catalogue, &keys, &config.item_schema);
    let output = joiner.read_records(
        &item_parts.unwrap_or_default(),
        &record_inputs,
        &pipeline.ingest,
        &previous_digests,
    )?;

    context.write(RECORDS, output.records, ReplaceItems(&output.changed_items))?;
    context.write(GIVEN_IDS, output.ids, ReplaceItems(&output.changed_items))?;
    context.write(GIVEN_FACTS, output.facts, ReplaceItems(&output.changed_items))?;
    let digests = if pipeline.incremental.enabled { output.digests } else { Vec::new() };
    context.write(RECORD_DIGESTS, digests, Overwrite)?;
    context.write(OMISSIONS, output.omissions, Overwrite)?;
    context.write(REJECTS, output.rejects, Overwrite)
}
