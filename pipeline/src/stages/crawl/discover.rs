//! The `discover` stage, which adds the films of Wikipedia's categories to the catalogue.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use guru_crawler::{
    BudgetUsage, CrawlTarget, Crawler, DiscoveredFilms, Discoverer, DiscoveryEstimate,
    DiscoveryTask,
};
use guru_lake::{Lake, Reader, TableFiles};
use guru_schema::tables::{CATALOGUE, DISCOVERIES, GIVEN_IDS};
use serde_json::json;

use crate::{
    Config, Estimate, format_count,
    scheduler::{Stage, StageContext},
};

const STAGE_NAME: &str = "discover";
const OUTPUT_NAMES: [&str; 3] = [CATALOGUE.name(), GIVEN_IDS.name(), DISCOVERIES.name()];

/// The part of a run's crawl budget that its discovery has used.
pub type SharedUsage = Arc<OnceLock<BudgetUsage>>;

/// Returns `None` unless the pipeline sets `discover.categories` or `discover.titles`.
pub fn declare_stage<'a>(
    config: &Config,
    crawler: &Crawler,
    usage: SharedUsage,
) -> Result<Option<Stage<'a>>> {
    let settings = &config.pipeline.discover;
    if !settings.is_enabled() {
        return Ok(None);
    }
    let discoverer = Arc::new(Discoverer::new(crawler, settings)?);
    let estimator = Arc::clone(&discoverer);
    let stage = Stage::new(STAGE_NAME, move |context| discover_films(context, &discoverer, &usage))
        .volatile()
        .input(CATALOGUE)
        .output(CATALOGUE)
        .output(GIVEN_IDS)
        .output(DISCOVERIES)
        .settings(json!({
            "categories": settings.categories,
            "titles": settings.titles,
            "depth": settings.depth,
            "max_films": settings.max_films,
        }))
        .estimator([], move |lake, _| estimate_discovery(&estimator, lake));
    Ok(Some(stage))
}

fn discover_films(
    context: &mut StageContext,
    discoverer: &Discoverer,
    usage: &SharedUsage,
) -> Result<()> {
    let lake = context.lake;
    let last_build = context.open_last_build();
    if context.is_up_to_date
        && let Some(last_build) = &last_build
        && discoverer.is_idle(lake, &fingerprint_outputs(last_build))?
    {
        context.reuse_last_build();
        return Ok(());
    }

    let previous = last_build.as_ref().map(read_films).transpose()?.unwrap_or_default();
    let listed = CrawlTarget::from_catalogue(context.inputs.read(CATALOGUE)?, Vec::new(), |_| 0);
    let progress = &context.progress;
    let result = discoverer.discover_films(&DiscoveryTask {
        lake,
        listed: &listed,
        previous: &previous,
        is_forced: context.is_forced,
        cancel_flag: progress.cancellation.flag(),
        progress: &*progress.task,
    });
    progress.cancellation.check()?;
    let result = result?;
    usage.get_or_init(|| result.usage);

    let is_unchanged =
        context.is_up_to_date && result.usage.request_count == 0 && result.films == previous;
    let outputs = match last_build {
        Some(last_build) if is_unchanged => {
            context.reuse_last_build();
            last_build
        }
        _ => write_films(context, result.films)?,
    };
    Ok(discoverer.save_state(lake, &fingerprint_outputs(&outputs), result.state)?)
}

/// Returns a reader on the tables that it wrote.
fn write_films(context: &mut StageContext, mut films: DiscoveredFilms) -> Result<Reader> {
    let lake = context.lake;
    // With this flag, readers merge the rows with the listed items in order of `item_id`.
    let catalogue =
        TableFiles { interleaved: true, ..lake.write(CATALOGUE, &mut films.catalogue)? };
    let ids = lake.write(GIVEN_IDS, &mut films.ids)?;
    let discoveries = lake.write(DISCOVERIES, &mut films.discoveries)?;
    context.set_output(CATALOGUE, catalogue.clone());
    context.set_output(GIVEN_IDS, ids.clone());
    context.set_output(DISCOVERIES, discoveries.clone());
    let names = OUTPUT_NAMES.map(String::from);
    Ok(lake.reader(names.into_iter().zip([catalogue, ids, discoveries]).collect()))
}

fn read_films(outputs: &Reader) -> Result<DiscoveredFilms> {
    Ok(DiscoveredFilms {
        catalogue: outputs.read(CATALOGUE)?,
        ids: outputs.read(GIVEN_IDS)?,
        discoveries: outputs.read(DISCOVERIES)?,
    })
}

fn fingerprint_outputs(outputs: &Reader) -> String {
    OUTPUT_NAMES
        .into_iter()
        .filter_map(|name| Some(outputs.table_files(name)?.fingerprint()))
        .collect()
}

fn estimate_discovery(discoverer: &Discoverer, lake: &Lake) -> Result<Estimate> {
    let records = lake.try_latest()?.map_or_default(|snapshot| snapshot.manifest.stages);
    let last_record = records.into_iter().find(|record| record.name == STAGE_NAME);
    let last_build = lake.reader(last_record.map_or_default(|record| record.outputs));
    let has_last_build = last_build.has_table(DISCOVERIES);
    let previous = if has_last_build { read_films(&last_build)? } else { Default::default() };

    let estimate = discoverer.estimate(lake, &previous)?;
    Ok(Estimate {
        summary: describe_estimate(&estimate),
        figures: serde_json::from_value(serde_json::to_value(&estimate)?)?,
        rejection_reason: None,
        has_pending_work: estimate.requests > 0,
        may_change: !discoverer.is_idle(lake, &fingerprint_outputs(&last_build))?,
    })
}

fn describe_estimate(estimate: &DiscoveryEstimate) -> String {
    let known_films = format_count(estimate.known_films);
    if estimate.requests == 0 {
        return format!("no request is due; {known_films} films are known");
    }
    let unknown_part = if estimate.is_listing_complete {
        "new members"
    } else {
        "the categories' members, which are not all listed yet,"
    };
    format!(
        "at least {} requests, {:.1} minutes\n  known: {} listing requests, {known_films} films, \
         {} articles not yet fetched\n  unknown: {unknown_part} add {:.1} minutes or more per 1,000 \
         films, up to {} films",
        format_count(estimate.requests),
        estimate.minutes,
        format_count(estimate.listing_requests),
        format_count(estimate.pending_articles),
        estimate.minutes_per_thousand_films,
        format_count(estimate.max_films),
    )
}
