//! The `ingest_ratings` stage of a custom catalogue, which combines `events` into `ratings`. If it
//! can, it adds the new events to the ratings of its last build.

use anyhow::Result;
use guru_ingest::{
    events::{EventScan, EventStatistics, RatingsBuilder, RatingsUpdate, find_newest_event},
    settings::InputFile,
};
use guru_schema::{ItemIndex, tables::*};

use super::event_table::EventTable;
use crate::{
    Config, format_count,
    operations::inputs::{InputSummary, RATINGS_STAGE, to_stage_notes},
    scheduler::{
        Stage, StageContext,
        write_mode::{Overwrite, ReplaceAll, ReplaceItems, WriteMode},
    },
};

pub fn declare_stage(config: &Config) -> Stage<'_> {
    let Some(input) = &config.pipeline.interactions else {
        return Stage::new(RATINGS_STAGE, |context| context.write(RATINGS, Vec::new(), Overwrite))
            .output(RATINGS);
    };
    let is_incremental = config.pipeline.incremental.enabled;
    Stage::new(RATINGS_STAGE, move |context| build_ratings(context, input, is_incremental))
        .update_last_build()
        .input(EVENTS)
        .input(EVENT_FILES)
        .input(WITHDRAWN_ITEMS)
        .output(RATINGS)
        .output(RATING_TOTALS)
        .output(RATING_STATE)
        .settings(InputFile { file: Default::default(), ..input.clone() })
}

/// One build of `ratings`.
struct RatingsBuild<'a> {
    input: &'a InputFile,
    builder: RatingsBuilder<'a>,
    events: EventTable<'a>,
    /// Whether later stages compare `ratings` with its last version, which shared files spare them.
    is_incremental: bool,
}

/// What a build leaves for `rating_state`.
struct BuildSummary {
    statistics: EventStatistics,
    /// `None` if the next build cannot update this one.
    revision: Option<i32>,
}

fn build_ratings(
    context: &mut StageContext,
    input: &InputFile,
    is_incremental: bool,
) -> Result<()> {
    let files = context.inputs.read(EVENT_FILES)?;
    let withdrawn_items = context.inputs.read(WITHDRAWN_ITEMS)?.into_iter().map(|row| row.item_id);
    let build = RatingsBuild {
        input,
        builder: RatingsBuilder::new(input, &files, withdrawn_items.collect()),
        events: EventTable::open(context.lake, context.inputs.table_files(EVENTS.name()))?,
        is_incremental,
    };
    let BuildSummary { statistics, revision } = match build.add_new_events(context)? {
        Some(summary) => summary,
        None => build.combine_all_events(context)?,
    };
    build.builder.check_statistics(&statistics)?;

    let summaries = summarize_inputs(input, &files, &statistics);
    for InputSummary { input, events, skipped_events, .. } in &summaries {
        if *skipped_events > 0 {
            tracing::warn!(
                "{input}: skipped {} of {} events, whose items are not in the catalogue",
                format_count(*skipped_events),
                format_count(*events)
            );
        }
    }
    context.notes = to_stage_notes(&summaries);
    let build_state = |revision| {
        build.builder.build_state(&statistics, revision, build.events.list_file_hashes())
    };
    context.write(RATING_STATE, Vec::from_iter(revision.map(build_state)), Overwrite)
}

impl RatingsBuild<'_> {
    fn combine_all_events(&self, context: &mut StageContext) -> Result<BuildSummary> {
        let scans = self.events.map_files(&[], |events| self.builder.scan_events(events))?;
        let mut scan = EventScan::merge(scans);
        let (ratings, totals) = self.builder.build_ratings(&mut scan)?;
        // Every rating decays with each new event, and an estimate depends on all ratings.
        let is_updatable =
            self.input.half_life.is_none() && ratings.iter().all(|row| row.estimated != Some(true));
        if self.is_incremental {
            context.write(RATINGS, ratings, ReplaceAll)?;
        } else {
            context.write(RATINGS, ratings, Overwrite)?;
        }
        context.write(RATING_TOTALS, totals, Overwrite)?;
        Ok(BuildSummary { statistics: scan.statistics, revision: is_updatable.then_some(0) })
    }

    /// Returns `None`, and sets no output, if the last build cannot be updated.
    fn add_new_events(&self, context: &mut StageContext) -> Result<Option<BuildSummary>> {
        let Some(state) =
            context.read_previous_output(RATING_STATE)?.and_then(|mut rows| rows.pop())
        else {
            return Ok(None);
        };
        let Some(update) = RatingsUpdate::new(&self.builder, &state) else { return Ok(None) };
        let mut scan = self.scan_events(&update, &state)?;
        let Some(mut patch) = update.build_patch(&mut scan) else { return Ok(None) };

        let lake = context.lake;
        let removal = || ReplaceItems(&patch.removed_items);
        let ratings = removal().write_files(context, RATINGS, Vec::new())?;
        let totals = removal().write_files(context, RATING_TOTALS, Vec::new())?;
        patch.set_previous_totals(lake.look_up_pairs(RATING_TOTALS, &totals, &patch.keys)?);

        let merge_row = |index, row: Option<&Rating>| patch.merge_row(index, row);
        let ratings = lake.upsert_rows(RATINGS, &ratings, &patch.keys, &merge_row)?;
        let key_count = patch.keys.len() as u64;
        let Some(new_totals) = patch.into_new_totals() else { return Ok(None) };
        let totals =
            lake.replace_rows(RATING_TOTALS, &totals, &ItemIndex::default(), new_totals)?;

        tracing::info!(
            "added the new events of {} user-item pairs to `ratings`",
            format_count(key_count)
        );
        context.set_output(RATINGS, ratings);
        context.set_output(RATING_TOTALS, totals);
        Ok(Some(BuildSummary { statistics: scan.statistics, revision: Some(state.revision + 1) }))
    }

    /// Reads the new events, and the others too unless the statistics in `state` still hold.
    fn scan_events(&self, update: &RatingsUpdate, state: &RatingState) -> Result<EventScan> {
        let scans =
            self.events.map_files(&state.event_parts, |events| update.scan_new_files(events))?;
        if let Some(scan) = update.complete_scan(EventScan::merge(scans), self.events.row_count()) {
            return Ok(scan);
        }
        Ok(EventScan::merge(self.events.map_files(&[], |events| update.scan_all_files(events))?))
    }
}

/// Returns one summary for each location in `input.file`.
fn summarize_inputs(
    input: &InputFile,
    files: &[EventFile],
    statistics: &EventStatistics,
) -> Vec<InputSummary> {
    let count_skipped = |file: &EventFile| {
        (file.unknown_events + statistics.count_withdrawn_events(file.file_id)) as u64
    };
    let summarize_files = |files: &[EventFile]| InputSummary {
        input: files[0].input.clone(),
        events: files.iter().map(|file| file.events as u64).sum(),
        skipped_events: files.iter().map(count_skipped).sum(),
        newest_event_at: find_newest_event(files.iter()),
        max_age: input.max_age,
    };
    files.chunk_by(|a, b| a.input == b.input).map(summarize_files).collect()
}
