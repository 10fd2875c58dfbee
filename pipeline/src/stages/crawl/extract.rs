//! The `extract` stage, which parses the archived responses into records. Unless its code or
//! settings have changed, it parses only the responses that have.

use std::{mem, sync::Arc};

use anyhow::Result;
use guru_crawler::{CrawlTarget, Crawler, ExtractPlan, ExtractResult, TargetCatalogue};
use guru_lake::{Reader, TableFiles};
use guru_schema::{ItemId, Row, Table, tables::*};
use serde_json::json;

use crate::scheduler::{
    Stage, StageContext,
    write_mode::{Overwrite, ReplaceItems, WriteMode},
};

pub fn declare_stage<'a>(crawler: Arc<Crawler>) -> Stage<'a> {
    let settings = json!({ "sources": crawler.get_parser_settings() });
    Stage::new("extract", move |context| extract_records(context, &crawler))
        .update_last_build()
        .input(CATALOGUE)
        .input(GIVEN_IDS)
        .input(PAGES)
        .output(RECORDS)
        .output(FOUND_IDS)
        .output(EXTRACT_DIGESTS)
        .output(PAGE_IDENTITIES)
        .output(OMISSIONS)
        .settings(settings)
}

fn extract_records(context: &mut StageContext, crawler: &Crawler) -> Result<()> {
    let inputs = &context.inputs;
    let (pages, previous_digests) =
        rayon::join(|| inputs.read(PAGES), || context.read_previous_output(EXTRACT_DIGESTS));
    let pages = pages?;
    let fingerprints = [CATALOGUE.name(), GIVEN_IDS.name()]
        .map(|name| inputs.table_files(name).map(TableFiles::fingerprint));
    let catalogue = TargetCatalogue {
        fingerprint: json!([fingerprints, pages.is_empty()]).to_string(),
        read_targets: &|items| {
            if pages.is_empty() { Ok(Vec::new()) } else { read_targets(inputs, items) }
        },
    };
    let mut plan =
        crawler.plan_extraction(context.lake, &catalogue, &pages, previous_digests?.as_deref())?;
    let digests = mem::take(&mut plan.digests);
    let changed_items = mem::take(&mut plan.changed_items);

    let (result, digest_files) = rayon::join(
        || parse_pages(context, crawler, plan),
        || Overwrite.write_files(context, EXTRACT_DIGESTS, digests),
    );
    let ExtractResult { records, ids, identities, omissions, parsed_page_count, .. } = result?;

    // Writing `records` waits for the store, and the small tables are written meanwhile.
    let mode = || ReplaceItems(&changed_items);
    let (record_files, other_files) = rayon::join(
        || mode().write_files(context, RECORDS, records),
        || {
            drop(pages);
            anyhow::Ok([
                mode().write_files(context, FOUND_IDS, ids)?,
                mode().write_files(context, PAGE_IDENTITIES, identities)?,
                mode().write_files(context, OMISSIONS, omissions)?,
            ])
        },
    );
    let [id_files, identity_files, omission_files] = other_files?;
    context.set_output(EXTRACT_DIGESTS, digest_files?);
    context.set_output(RECORDS, record_files?);
    context.set_output(FOUND_IDS, id_files);
    context.set_output(PAGE_IDENTITIES, identity_files);
    context.set_output(OMISSIONS, omission_files);
    context.notes = json!({ "parsed_pages": parsed_page_count });
    Ok(())
}

/// Reads the targets of `items`, or of all items.
fn read_targets(inputs: &Reader, items: Option<&[ItemId]>) -> guru_lake::Result<Vec<CrawlTarget>> {
    let (catalogue, given_ids) = match items {
        Some(items) => (
            inputs.lookup(CATALOGUE, "item_id", items.iter().copied())?,
            inputs.lookup(GIVEN_IDS, "item_id", items.iter().copied())?,
        ),
        None => (inputs.read(CATALOGUE)?, inputs.read(GIVEN_IDS)?),
    };
    Ok(CrawlTarget::from_catalogue(catalogue, given_ids, |_| 0))
}

fn parse_pages(
    context: &StageContext,
    crawler: &Crawler,
    plan: ExtractPlan,
) -> Result<ExtractResult> {
    let items = &plan.partly_changed_items;
    let previous = ExtractResult {
        records: look_up_previous(context, RECORDS, items)?,
        identities: look_up_previous(context, PAGE_IDENTITIES, items)?,
        omissions: look_up_previous(context, OMISSIONS, items)?,
        ..ExtractResult::default()
    };
    let progress = &context.progress;
    let cancel_flag = progress.cancellation.flag();
    let result =
        crawler.extract_planned(context.lake, plan, previous, cancel_flag, &*progress.task);
    // A cancelled extraction is incomplete, and must not be saved as a checkpoint.
    progress.cancellation.check()?;
    let result = result?;

    for ((source, reason), page_count) in &result.parse_failures {
        tracing::info!("{source}: no record from {page_count} of its pages: {reason}");
    }
    Ok(result)
}

fn look_up_previous<R: Row>(
    context: &StageContext,
    table: Table<R>,
    items: &[ItemId],
) -> Result<Vec<R>> {
    match context.previous_outputs() {
        Some(outputs) if !items.is_empty() => {
            Ok(outputs.lookup(table, "item_id", items.iter().copied())?)
        }
        _ => Ok(Vec::new()),
    }
}
