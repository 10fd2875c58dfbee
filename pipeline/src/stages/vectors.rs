//! The `ingest_vectors_<rationale>` stages, which read the embeddings of custom rationales.

use guru_ingest::vectors::read_embeddings;
use guru_schema::{
    RationaleName,
    tables::{CATALOGUE_IDS, KEYS, REJECTS, vectors_table},
};

use crate::{
    Config,
    config::RationaleConfig,
    scheduler::{
        Stage,
        write_mode::{Overwrite, ReplaceAll},
    },
};

pub fn declare_stage<'a>(
    config: &'a Config,
    name: RationaleName,
    rationale_config: &'a RationaleConfig,
) -> Stage<'a> {
    let table = vectors_table(name);
    let file = &rationale_config.vectors;
    let settings = &config.pipeline.ingest;
    Stage::new(format!("ingest_{}", table.name()), move |context| {
        let catalogue = context.inputs.read(CATALOGUE_IDS)?;
        let parts = context.fetch_input(file)?;
        let embeddings =
            read_embeddings(&parts, &catalogue, &context.inputs.read(KEYS)?, settings)?;
        context.write(table, embeddings.vectors, ReplaceAll)?;
        context.write(REJECTS, embeddings.rejects, Overwrite)
    })
    .reuse_files(config.pipeline.incremental.enabled)
    .input(CATALOGUE_IDS)
    .input(KEYS)
    .input_files([config.locate_input(file)])
    .output(table)
    .output(REJECTS)
    .settings((file, settings.max_reject_share))
}
