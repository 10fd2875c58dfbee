//! The `ingest_available` stage. Only the stored lists depend on it, so a change of availability
//! leaves features, graphs and families as they are.

use anyhow::Result;
use guru_ingest::availability::{Availability, read_availability};
use guru_schema::tables::*;

use crate::{
    Config,
    scheduler::{Stage, StageContext, write_mode::Overwrite},
};

pub fn declare_stage(config: &Config) -> Stage<'_> {
    let stage = Stage::new("ingest_available", |context| ingest_availability(context, config))
        .output(UNAVAILABLE)
        .output(REJECTS);
    let Some(file) = &config.pipeline.available else { return stage };
    stage
        .input(CATALOGUE)
        .input(KEYS)
        .input_files([config.locate_input(file)])
        .settings((file, config.pipeline.ingest.max_reject_share))
}

fn ingest_availability(context: &mut StageContext, config: &Config) -> Result<()> {
    let availability = match &config.pipeline.available {
        Some(file) => read_availability(
            &context.fetch_input(file)?,
            context.inputs.read(CATALOGUE_IDS)?.iter().map(|row| row.item_id).collect(),
            &context.inputs.read(KEYS)?,
            &config.pipeline.ingest,
        )?,
        None => Availability::default(),
    };
    let rows = availability.unavailable_items.into_iter().map(|item_id| ItemIdRow { item_id });
    context.write(UNAVAILABLE, rows.collect(), Overwrite)?;
    context.write(REJECTS, availability.rejects, Overwrite)
}
