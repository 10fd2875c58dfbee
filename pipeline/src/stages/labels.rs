//! The `ingest_labels` stage, which reads files of labelled pairs for training the ranker.

use anyhow::Result;
use guru_ingest::{
    InputPart,
    pairs::{self, Pair},
};
use guru_schema::tables::{GIVEN_LABELS, GivenLabel, KEYS, Key};

use crate::{
    Config,
    scheduler::{Stage, StageContext, write_mode::Overwrite},
};

pub fn declare_stage(config: &Config) -> Stage<'_> {
    let files = &config.pipeline.labels;
    Stage::new("ingest_labels", |context| ingest_labels(context, config))
        .input(KEYS)
        .input_files(files.iter().map(|file| config.locate_input(file)))
        .output(GIVEN_LABELS)
        .settings(files)
}

fn ingest_labels(context: &mut StageContext, config: &Config) -> Result<()> {
    let keys = context.inputs.read(KEYS)?;
    let mut labels = Vec::new();
    for file in &config.pipeline.labels {
        let parts = context.fetch_input(file)?;
        for part in &parts {
            let file_name =
                if parts.len() == 1 { file.file.to_string() } else { part.name.clone() };
            for label in read_labels(part, &keys)? {
                labels.push(GivenLabel { file: file_name.clone(), ..label });
            }
        }
    }
    context.write(GIVEN_LABELS, labels, Overwrite)
}

/// Reads the labelled pairs in `file`, resolving item keys with `keys`. If the file has no label
/// column, every pair is similar. Rows labelled as unsure are skipped. `GivenLabel::file` is empty.
pub fn read_labels(file: &InputPart, keys: &[Key]) -> Result<Vec<GivenLabel>> {
    let pairs = pairs::read_labelled_pairs(file, keys)?;
    let mut labels = Vec::new();
    for Pair { line, item_id, other_id, label } in pairs.rows {
        let label = if pairs.has_labels { label } else { Some(true) };
        if let Some(similar) = label {
            labels.push(GivenLabel { file: String::new(), line, item_id, other_id, similar });
        }
    }
    Ok(labels)
}
