//! The stages that read the catalogue, ratings and records from the user's files.

mod catalogue;
mod download;
mod event_table;
mod events;
mod movielens;
mod ratings;
mod records;

use anyhow::{Result, bail, ensure};
use guru_ingest::settings::InputFile;
use guru_schema::item_schema::{ItemSchema, TermKind};

use crate::{Config, config::PipelineConfig, scheduler::Stage};

pub fn declare_stages(config: &Config) -> Result<Vec<Stage<'_>>> {
    let pipeline = &config.pipeline;
    validate_rating_settings(pipeline)?;
    let mut stages = match (&pipeline.movielens, &pipeline.items) {
        (Some(_), Some(_)) => bail!("`movielens` and `items` are mutually exclusive; keep one"),
        (None, None) if !pipeline.discover.is_enabled() => bail!(
            "pipeline `{}` has no catalogue; set `movielens` to a directory, a zip or a name such \
             as \"ml-latest-small\", `items` to a catalogue file, or `discover.categories`",
            config.name
        ),
        (None, None) if pipeline.interactions.is_some() => bail!("`interactions` requires `items`"),
        (Some(dataset_name), None) => {
            ensure!(
                pipeline.interactions.is_none(),
                "`interactions` requires `items`, and cannot be used with `movielens`"
            );
            Vec::from(movielens::declare_stages(config, dataset_name)?)
        }
        (None, _) => vec![catalogue::declare_stage(config), ratings::declare_stage(config)],
    };
    stages.push(records::declare_stage(config));
    Ok(stages)
}

/// Fails if a rating setting is set where it would be ignored.
fn validate_rating_settings(pipeline: &PipelineConfig) -> Result<()> {
    ensure!(
        pipeline.ingest.unrated.is_none() || pipeline.items.is_none(),
        "`ingest.unrated` applies only to `movielens`; set `unrated` in `interactions`"
    );
    let vectors = pipeline.rationales.values().map(|rationale| &rationale.vectors);
    let other_files = pipeline.items.iter().chain(&pipeline.records).chain(&pipeline.labels);
    for file in other_files.chain(&pipeline.subset).chain(&pipeline.available).chain(vectors) {
        ensure!(
            file.has_ratings
                && !file.describes_ratings()
                && file.feedback.is_explicit()
                && !describes_amounts(file)
                && file.max_age.is_none(),
            "`unrated`, `scale`, `has_ratings`, `feedback`, `half_life`, `typical_amount` and \
             `max_age` apply only to `interactions`; remove them from the settings of {}",
            file.file
        );
    }

    let Some(file) = &pipeline.interactions else { return Ok(()) };
    ensure!(
        file.has_ratings || !(file.describes_ratings() || file.columns.contains_key("rating")),
        "`interactions.has_ratings = false` conflicts with `unrated`, `scale` and \
         `columns.rating`; remove one or the other"
    );
    ensure!(
        !(file.feedback.is_explicit() && describes_amounts(file)),
        "`interactions.half_life` and `typical_amount` require `feedback = \"implicit\"`"
    );
    ensure!(
        file.half_life.is_none_or(|half_life| !half_life.0.is_zero()),
        "`interactions.half_life` must be above 0; remove it to weigh all events alike"
    );
    if let Some(amount) = file.typical_amount {
        ensure!(
            amount.is_normal() && amount > 0.0,
            "`interactions.typical_amount` must be finite and above 0, got {amount}"
        );
    }
    Ok(())
}

fn describes_amounts(file: &InputFile) -> bool {
    file.half_life.is_some() || file.typical_amount.is_some()
}

/// Lists the name and kind of each field. Ingest and merge depend on these, but not on the schema's
/// weights or phrases.
pub fn list_field_kinds(item_schema: &ItemSchema) -> Vec<(&str, &TermKind)> {
    item_schema.fields().map(|(term, field)| (field.name.as_str(), &term.kind)).collect()
}
