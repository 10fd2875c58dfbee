//! The `ingest_movielens` and `ingest_ratings` stages, which read a MovieLens dataset.

use std::sync::Arc;

use anyhow::{Result, ensure};
use guru_ingest::movielens::{Dataset, download::DATASET_NAMES};
use guru_lake::TableWriter;
use guru_schema::tables::*;

use super::download::download_dataset;
use crate::{
    Config,
    erasure::UserFilter,
    operations::inputs::{InputSummary, RATINGS_STAGE, to_stage_notes},
    scheduler::{
        Stage, StageContext,
        write_mode::{Overwrite, ReplaceAll},
    },
};

/// What the `movielens` setting refers to.
#[derive(Clone)]
enum DatasetSource<'a> {
    /// A directory or zip. It is listed once, so that stages read exactly the files they declare.
    Local(Arc<Dataset>),
    /// The name of a published dataset. The name is the cache key, so reusing the stages requires
    /// neither the network nor the zip.
    Remote(&'a str),
}

impl<'a> DatasetSource<'a> {
    fn resolve(config: &Config, name: &'a str) -> Result<Self> {
        let path = config.directory.join(name);
        if path.exists() {
            return Ok(Self::Local(Arc::new(Dataset::from_path(&path)?)));
        }
        ensure!(
            DATASET_NAMES.contains(&name),
            "`movielens`: {} does not exist; expected a directory, a zip, or one of {}",
            path.display(),
            DATASET_NAMES.join(", ")
        );
        Ok(Self::Remote(name))
    }

    fn open_dataset(&self, config: &Config) -> Result<Arc<Dataset>> {
        match self {
            Self::Local(dataset) => Ok(Arc::clone(dataset)),
            Self::Remote(name) => {
                Ok(Arc::new(Dataset::from_path(&download_dataset(config, name)?)?))
            }
        }
    }
}

pub fn declare_stages<'a>(config: &'a Config, dataset_name: &'a str) -> Result<[Stage<'a>; 2]> {
    let source = DatasetSource::resolve(config, dataset_name)?;
    let (remote_name, [catalogue_files, rating_files]) = match &source {
        DatasetSource::Local(dataset) => (None, dataset.input_paths()),
        DatasetSource::Remote(name) => (Some(*name), Default::default()),
    };
    let ingest = &config.pipeline.ingest;
    let parser_settings =
        (ingest.encoding, ingest.date_order, ingest.max_reject_share, &ingest.unrated);
    let settings = (remote_name, parser_settings);

    let catalogue_source = source.clone();
    let catalogue_stage = Stage::new("ingest_movielens", move |context| {
        ingest_catalogue(context, config, &catalogue_source)
    })
    .input_files(catalogue_files)
    .output(CATALOGUE)
    .output(WITHDRAWN_ITEMS)
    .output(EVENTS)
    .output(EVENT_FILES)
    .output(KEYS)
    .output(REJECTS)
    .settings(settings);
    let ratings_stage =
        Stage::new(RATINGS_STAGE, move |context| ingest_ratings(context, config, &source))
            .reuse_files(config.pipeline.incremental.enabled)
            .input(CATALOGUE)
            .input_files(rating_files)
            .output(RATINGS)
            .output(TAGS)
            .output(REJECTS)
            .settings(settings);
    Ok([catalogue_stage, ratings_stage])
}

fn ingest_catalogue(
    context: &mut StageContext,
    config: &Config,
    source: &DatasetSource,
) -> Result<()> {
    let output = source.open_dataset(config)?.read_films(&config.pipeline.ingest)?;
    context.write(CATALOGUE, output.items, Overwrite)?;
    context.write(WITHDRAWN_ITEMS, Vec::new(), Overwrite)?;
    context.write(EVENTS, Vec::new(), Overwrite)?;
    context.write(EVENT_FILES, Vec::new(), Overwrite)?;
    context.write(KEYS, Vec::new(), Overwrite)?;
    context.write(REJECTS, output.rejects, Overwrite)
}

fn ingest_ratings(
    context: &mut StageContext,
    config: &Config,
    source: &DatasetSource,
) -> Result<()> {
    let items = context.inputs.read(CATALOGUE_IDS)?.into_iter().map(|row| row.item_id);
    let dataset = source.open_dataset(config)?;

    // Ratings are streamed to the lake, unless they must be filtered or compared with the previous
    // files.
    let user_filter = UserFilter::load(context.lake)?;
    let is_streaming = !context.has_previous_outputs() && user_filter.is_empty();
    let mut writer = TableWriter::new(context.lake, RATINGS);
    let mut newest_event_at = None;
    let mut seen_count = 0;
    let mut update_newest_time = |ratings: &[Rating]| {
        newest_event_at = newest_event_at.max(ratings.iter().filter_map(|row| row.rated_at).max());
    };
    let mut output =
        dataset.read_interactions(&config.pipeline.ingest, items, &mut |buffered_ratings| {
            if is_streaming {
                update_newest_time(&buffered_ratings[seen_count..]);
                writer.flush_full_files(buffered_ratings);
                seen_count = buffered_ratings.len();
            }
        })?;
    user_filter.remove_rows(&mut output.ratings, &[], |row| row.user_id);
    user_filter.remove_rows(&mut output.tags, &[], |row| row.user_id);
    user_filter.redact_rejects(&mut output.rejects);
    update_newest_time(&output.ratings);

    if is_streaming {
        context
            .set_output(RATINGS, writer.finish(output.ratings, guru_ingest::deduplicate_ratings)?);
    } else {
        context.write(RATINGS, output.ratings, ReplaceAll)?;
    }
    context.notes = to_stage_notes(&[InputSummary {
        input: "movielens".into(),
        events: context.count_output_rows(RATINGS),
        skipped_events: 0,
        newest_event_at,
        max_age: None,
    }]);
    context.write(TAGS, output.tags, ReplaceAll)?;
    context.write(REJECTS, output.rejects, Overwrite)
}
