//! The `yield` audit. A yield is the number of items for which one source provides one field.

use std::collections::BTreeMap;

use anyhow::Result;
use guru_schema::{
    Coverage, ItemId,
    tables::{Audit, AuditKind, AuditStatus, RECORDS, Record},
};

use super::{
    Candidate, create_passed_audit,
    drops::{check_drop, exceeds_max_drop},
    find_audit,
};
use crate::format_count;

#[derive(Default)]
struct Yield {
    item_count: f64,
    /// The maximum `item_count` since a drop was last accepted or flagged. Pages are refetched a few
    /// at a time, so a changed page layout lowers a yield in steps that are each within `max_drop`.
    baseline: f64,
}

/// Yields by audit subject, which is `source.field`.
type Yields = BTreeMap<String, Yield>;

pub(super) fn audit_yields(candidate: &Candidate, previous_audits: &[Audit]) -> Result<Vec<Audit>> {
    let mut yields = restore_yields(previous_audits);
    update_item_counts(candidate, &mut yields)?;

    let last_crawl = guru_crawler::read_last_crawl(candidate.lake)?;
    let incomplete_sources = last_crawl.map(|crawl| crawl.incomplete_sources).unwrap_or_default();
    let max_drop = candidate.rules.settings.max_drop;

    let mut audits = Vec::new();
    for (subject, Yield { item_count, baseline }) in yields {
        if item_count + baseline <= 0.0 {
            continue;
        }
        let (source, field) = split_subject(&subject);
        let mut detail =
            format!("{source} gives `{field}` for {} items", format_count(item_count as u64));
        if item_count < baseline {
            detail += &format!(", down from {}", format_count(baseline as u64));
        }

        let mut audit =
            create_passed_audit(AuditKind::Yield, RECORDS.name(), &subject, item_count, detail);
        check_drop(&mut audit, baseline, max_drop);
        let incomplete_source = incomplete_sources.iter().find(|entry| entry.source == source);
        if field == "synopsis"
            && let Some(lost_count) = incomplete_source.and_then(|entry| entry.lost_synopses)
            && audit.status == AuditStatus::Passed
            && exceeds_max_drop(baseline, item_count - lost_count as f64, max_drop)
        {
            fail_for_lost_synopses(&mut audit, lost_count, previous_audits);
        }
        audits.push(audit);
    }
    Ok(audits)
}

/// Fails `audit` although the crawl has kept the earlier text of `lost_count` pages, because a loss
/// of that size is a changed page layout. Once it is accepted, it stays accepted.
fn fail_for_lost_synopses(audit: &mut Audit, lost_count: usize, previous_audits: &[Audit]) {
    let was_accepted = find_audit(previous_audits, AuditKind::Yield, &audit.subject)
        .is_some_and(|previous| previous.status == AuditStatus::Accepted);
    audit.status = if was_accepted { AuditStatus::Accepted } else { AuditStatus::Failed };
    let (source, field) = split_subject(&audit.subject);
    audit.detail = format!(
        "{source} gives `{field}` for {} items, down from {}; the earlier text of {} is kept for \
         `confirm_days`",
        format_count((audit.value as usize).saturating_sub(lost_count)),
        format_count(audit.baseline.unwrap_or_default() as u64),
        format_count(lost_count)
    );
}

/// Splits the `subject` of a `yield` audit into its source and field.
pub(crate) fn split_subject(subject: &str) -> (&str, &str) {
    subject.rsplit_once('.').unwrap_or((subject, ""))
}

/// Returns the yields of the parent snapshot.
fn restore_yields(previous_audits: &[Audit]) -> Yields {
    let mut yields = Yields::new();
    for audit in previous_audits.iter().filter(|audit| audit.audit == AuditKind::Yield) {
        let previous_baseline = match audit.status {
            AuditStatus::Passed => audit.baseline.unwrap_or(0.0),
            _ => 0.0,
        };
        let baseline = previous_baseline.max(audit.value);
        yields.insert(audit.subject.clone(), Yield { item_count: audit.value, baseline });
    }
    yields
}

/// Updates each `item_count` from the parent snapshot's value to the candidate's.
fn update_item_counts(candidate: &Candidate, yields: &mut Yields) -> Result<()> {
    let tables = &candidate.tables;
    let has_interleaved_files =
        tables.table_files(RECORDS.name()).is_some_and(|files| files.interleaved);

    // If `records` shares most files with the parent snapshot, recount only the changed items.
    if let Some(parent) = &candidate.parent
        && !yields.is_empty()
        && (has_interleaved_files || candidate.is_table_unchanged(RECORDS.name()))
    {
        let changes = tables.read_changes(parent, RECORDS)?;
        let changed_ids: Vec<ItemId> = changes.map(|change| change.into_row().item_id).collect();
        let current_records = tables.lookup(RECORDS, "item_id", changed_ids.iter().copied())?;
        let previous_records = parent.lookup(RECORDS, "item_id", changed_ids.iter().copied())?;
        add_item_counts(yields, &current_records, 1.0);
        add_item_counts(yields, &previous_records, -1.0);
        return Ok(());
    }

    for field_yield in yields.values_mut() {
        field_yield.item_count = 0.0;
    }
    add_item_counts(yields, &tables.read(RECORDS)?, 1.0);
    Ok(())
}

/// Adds the yields of `records`, multiplied by `sign`, to `yields`.
fn add_item_counts(yields: &mut Yields, records: &[Record], sign: f64) {
    for Coverage { source, fields, .. } in Coverage::count_by_source(records) {
        for (field, item_count) in fields {
            let field_yield = yields.entry(format!("{source}.{field}")).or_default();
            field_yield.item_count += sign * item_count as f64;
        }
    }
}
