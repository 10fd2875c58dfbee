//! The `basis` stage, which selects a full or an incremental build (GURU, section 7.3).
//!
//! The scheduler reads its one row before it executes an incremental stage. The table is empty if
//! `incremental.enabled` is false.

use anyhow::Result;
use guru_lake::Reader;
use guru_schema::{Change, ItemIndex, Row, tables::*};
use serde_json::json;

use super::merge;
use crate::{
    CODE_FINGERPRINT, Config,
    scheduler::{Stage, StageContext, write_mode::Overwrite},
};

const STAGE_NAME: &str = "basis";

/// `rebuild` forces a full build.
pub fn declare_stage(config: &Config, rebuild: bool) -> Stage<'_> {
    let incremental = &config.pipeline.incremental;
    if !incremental.enabled {
        return Stage::new(STAGE_NAME, |context| context.write(BASIS, Vec::new(), Overwrite))
            .output(BASIS);
    }
    let method_fingerprint = compute_method_fingerprint(config);
    let stage = Stage::new(STAGE_NAME, move |context| select_basis(context, config, rebuild))
        // Any change that a downstream stage must process requires a new selection.
        .inputs(merge::list_source_tables(config))
        .input(RATINGS)
        .input(TAGS)
        .output(BASIS)
        .settings(json!({ "method": method_fingerprint, "max_drift": incremental.max_drift }));
    if rebuild { stage.volatile() } else { stage }
}

/// Hashes the code and the settings whose change requires a full build.
fn compute_method_fingerprint(config: &Config) -> String {
    let pipeline = &config.pipeline;
    let method = json!([
        CODE_FINGERPRINT,
        config.item_schema,
        pipeline.features,
        pipeline.graphs,
        pipeline.families
    ]);
    blake3::hash(method.to_string().as_bytes()).to_hex()[..16].to_owned()
}

fn select_basis(context: &mut StageContext, config: &Config, rebuild: bool) -> Result<()> {
    // `rebuild` has nothing to do if the last build was a full one from the same inputs.
    if context.is_up_to_date
        && let Some(last_build) = context.open_last_build()
        && last_build.read(BASIS)?.iter().any(|basis| basis.mode == BuildMode::Full)
    {
        context.reuse_last_build();
        return Ok(());
    }

    let inputs = &context.inputs;
    let base_snapshot = context.lake.list_snapshot_numbers()?.last().map(|&number| number as i64);
    let mut basis = create_full_basis(inputs, base_snapshot, compute_method_fingerprint(config))?;
    if !rebuild
        && !context.is_forced
        && let Some(base) = &context.parent_tables
        // The stored statistics still include an erased user.
        && !context.lake.latest()?.manifest.erasure
        && let Some(incremental_basis) =
            create_incremental_basis(context, base, base_snapshot, &basis)?
        && incremental_basis.drift <= config.pipeline.incremental.max_drift
    {
        basis = incremental_basis;
    }

    let Basis { mode, base_snapshot, statistics_snapshot, added, withdrawn, drift, .. } = basis;
    tracing::info!("this build is {mode}, with the statistics of snapshot {statistics_snapshot}");
    context.notes = json!({
        "mode": mode,
        "base_snapshot": base_snapshot,
        "statistics_snapshot": statistics_snapshot,
        "added": added,
        "withdrawn": withdrawn,
        "drift": drift,
    });
    context.write(BASIS, vec![basis], Overwrite)
}

fn create_full_basis(
    inputs: &Reader,
    base_snapshot: Option<i64>,
    method_fingerprint: String,
) -> Result<Basis> {
    let count_rows = |table| inputs.table_files(table).map_or(0, |files| files.row_count as i64);
    Ok(Basis {
        mode: BuildMode::Full,
        base_snapshot: None,
        statistics_snapshot: base_snapshot.unwrap_or(0) + 1,
        added: 0,
        withdrawn: 0,
        changed_ratings: 0,
        changed_records: 0,
        drift: 0.0,
        counted_items: inputs.read(CATALOGUE_IDS)?.iter().map(|row| row.item_id).collect(),
        counted_ratings: count_rows(RATINGS.name()),
        counted_records: count_rows(RECORDS.name()),
        method: method_fingerprint,
    })
}

/// Measures the drift since the last full build. Returns `None` if `base` has no basis, or its
/// `method` differs from that of `full_basis`.
fn create_incremental_basis(
    context: &StageContext,
    base: &Reader,
    base_snapshot: Option<i64>,
    full_basis: &Basis,
) -> Result<Option<Basis>> {
    let Some(previous_basis) = base.read(BASIS)?.pop() else { return Ok(None) };
    if previous_basis.method != full_basis.method {
        return Ok(None);
    }

    let original_items: ItemIndex = previous_basis.counted_items.iter().copied().collect();
    let current_items = &full_basis.counted_items;
    let common_count = current_items.iter().filter(|&&item| original_items.contains(item)).count();
    let added = (current_items.len() - common_count) as i64;
    let withdrawn = (original_items.len() - common_count) as i64;

    let StageContext { inputs, change_cache, .. } = context;
    let rating_change_count = change_cache.read_changes(inputs, base, RATING_VALUES)?.count();
    let record_change_count =
        count_content_changes(change_cache.read_changes(inputs, base, RECORDS)?);
    let changed_ratings = previous_basis.changed_ratings + rating_change_count as i64;
    let changed_records = previous_basis.changed_records + record_change_count as i64;

    let drift = compute_ratio(added + withdrawn, original_items.len() as i64)
        .max(compute_ratio(changed_ratings, previous_basis.counted_ratings))
        .max(compute_ratio(changed_records, previous_basis.counted_records));
    Ok(Some(Basis {
        mode: BuildMode::Incremental,
        base_snapshot,
        added,
        withdrawn,
        changed_ratings,
        changed_records,
        drift,
        ..previous_basis
    }))
}

fn compute_ratio(change_count: i64, total_count: i64) -> f64 {
    change_count as f64 / total_count.max(1) as f64
}

/// Counts `changes`, except those that affect only `url`, `fetched_at` or `licence`.
fn count_content_changes(changes: impl Iterator<Item = Change<Record>>) -> usize {
    let mut versions = Change::split_removed_added(changes);
    for record in versions.iter_mut().flatten() {
        record.url = None;
        record.fetched_at = None;
        record.licence = None;
    }
    Change::diff_sorted(versions, Row::compare).count()
}
