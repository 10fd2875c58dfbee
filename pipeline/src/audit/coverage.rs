//! The `coverage` audit, which checks the fraction of items that have a synopsis.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use guru_crawler::provides_synopses;
use guru_schema::{
    ItemId,
    tables::{Audit, AuditKind, AuditStatus, FETCHES, Fetch, Outcome, SYNOPSES, SynopsisDigest},
};

use super::{Candidate, create_passed_audit, find_audit, is_failed};
use crate::format_count;

pub(crate) const CATALOGUE_SUBJECT: &str = "catalogue";
const FIRST_CRAWL_SUBJECT: &str = "first crawl";
/// The minimum fraction of items that must have a synopsis after the first crawl.
const MIN_FIRST_CRAWL_COVERAGE: f64 = 0.05;

pub(super) struct CoverageReport {
    pub audits: Vec<Audit>,
    /// Whether more than half of the first crawl's fetches failed or were throttled.
    pub has_source_outage: bool,
}

pub(super) fn audit_coverage(
    candidate: &Candidate,
    previous_audits: &[Audit],
    synopses: &[SynopsisDigest],
    item_count: usize,
) -> Result<CoverageReport> {
    let rules = candidate.rules;
    let covered_ids: HashSet<ItemId> = synopses.iter().map(|row| row.item_id).collect();
    let covered_count = covered_ids.len();
    let mut audits = vec![audit_catalogue(covered_count, item_count, rules.settings.min_coverage)];

    // Once the first-crawl audit has passed, its row is copied to every later snapshot.
    let mut has_source_outage = false;
    if let Some(previous) = find_audit(previous_audits, AuditKind::Coverage, FIRST_CRAWL_SUBJECT)
        && previous.status == AuditStatus::Passed
    {
        audits.push(previous.clone());
    } else if rules.sources.iter().any(|source| provides_synopses(source)) {
        let mut fetches = candidate.lake.read_log(FETCHES)?;
        fetches.retain(|fetch| rules.sources.contains(&fetch.source));
        has_source_outage = is_source_outage(&fetches);
        audits.push(audit_first_crawl(&fetches, covered_count, item_count, rules.crawl_is_limited));
    }

    for audit in &mut audits {
        if is_failed(audit) && was_accepted(audit, previous_audits) {
            audit.status = AuditStatus::Accepted;
        }
    }
    Ok(CoverageReport { audits, has_source_outage })
}

/// An accepted failure stays accepted until the coverage decreases or its minimum changes.
fn was_accepted(audit: &Audit, previous_audits: &[Audit]) -> bool {
    find_audit(previous_audits, AuditKind::Coverage, &audit.subject).is_some_and(|previous| {
        previous.status == AuditStatus::Accepted
            && previous.value <= audit.value
            && previous.baseline == audit.baseline
    })
}

fn is_source_outage(fetches: &[Fetch]) -> bool {
    let failure_count = fetches
        .iter()
        .filter(|fetch| matches!(fetch.outcome, Outcome::Failed | Outcome::Throttled))
        .count();
    2 * failure_count > fetches.len()
}

fn audit_catalogue(covered_count: usize, item_count: usize, min_coverage: f64) -> Audit {
    let mut audit = check_coverage(CATALOGUE_SUBJECT, covered_count, item_count, min_coverage);
    if is_failed(&audit) {
        audit.detail += &format!(", and `audits.min_coverage` is {min_coverage}");
    }
    audit
}

/// If `is_crawl_limited`, coverage is relative to the number of items that the crawl attempted.
fn audit_first_crawl(
    fetches: &[Fetch],
    covered_count: usize,
    item_count: usize,
    is_crawl_limited: bool,
) -> Audit {
    let attempted_ids: HashSet<ItemId> = fetches
        .iter()
        .filter(|fetch| provides_synopses(&fetch.source))
        .filter_map(|fetch| fetch.item_id)
        .collect();
    let total_count = if is_crawl_limited && !attempted_ids.is_empty() {
        attempted_ids.len()
    } else {
        item_count
    };

    let covered_count = covered_count.min(total_count);
    let mut audit =
        check_coverage(FIRST_CRAWL_SUBJECT, covered_count, total_count, MIN_FIRST_CRAWL_COVERAGE);
    if !is_failed(&audit) {
        return audit;
    }

    audit.detail = format!(
        "the crawl found almost no text: {}. Its attempts: {}. `guru doctor` tries each source",
        audit.detail,
        summarise_fetches(fetches)
    );
    let is_sample_too_small = (total_count as f64) * MIN_FIRST_CRAWL_COVERAGE < 1.0;
    if is_sample_too_small || (is_crawl_limited && attempted_ids.is_empty()) {
        audit.status = AuditStatus::Flagged;
    }
    audit
}

fn check_coverage(
    subject: &str,
    covered_count: usize,
    total_count: usize,
    min_coverage: f64,
) -> Audit {
    let coverage = covered_count as f64 / total_count.max(1) as f64;
    let detail = format!(
        "{} of {} items have a synopsis",
        format_count(covered_count),
        format_count(total_count)
    );
    Audit {
        status: if coverage < min_coverage { AuditStatus::Failed } else { AuditStatus::Passed },
        baseline: Some(min_coverage),
        ..create_passed_audit(AuditKind::Coverage, SYNOPSES.name(), subject, coverage, detail)
    }
}

/// Formats the number of `fetches` by source and outcome, followed by the last `detail`.
fn summarise_fetches(fetches: &[Fetch]) -> String {
    if fetches.is_empty() {
        return "none".into();
    }

    let mut counts = BTreeMap::<_, usize>::new();
    for fetch in fetches {
        *counts.entry((&fetch.source, fetch.outcome)).or_default() += 1;
    }
    let entries: Vec<String> = counts
        .into_iter()
        .map(|((source, outcome), count)| format!("{source} {outcome} {}", format_count(count)))
        .collect();

    let mut summary = entries.join(", ");
    if let Some(detail) = fetches.iter().rev().find_map(|fetch| fetch.detail.as_ref()) {
        summary += &format!("; last: {detail}");
    }
    summary
}
