//! The `audits.max_drop` threshold of the `rows` and `yield` audits, and the exceptions to it.

use std::collections::BTreeSet;

use anyhow::Result;
use guru_schema::{
    RowCountAudit,
    tables::{self, Audit, AuditKind, AuditStatus, PAGES},
};

use super::{
    Candidate, is_failed,
    lineage::{Lineage, PAGE_EXPIRY_CAUSE},
    ratings::explain_ratings_drop,
    yields::split_subject,
};

/// A smaller drop passes, because in a tiny table one row is a large fraction.
const MIN_SIGNIFICANT_DROP: f64 = 5.0;
/// Replaces [`MIN_SIGNIFICANT_DROP`] when the count drops to 0.
const MIN_SIGNIFICANT_DROP_TO_ZERO: f64 = 2.0;

/// Sets the `baseline` of `audit`, and fails it if its `value` is too far below that.
pub(super) fn check_drop(audit: &mut Audit, baseline: f64, max_drop: f64) {
    audit.baseline = Some(baseline);
    if exceeds_max_drop(baseline, audit.value, max_drop) {
        audit.status = AuditStatus::Failed;
    }
}

pub(super) fn exceeds_max_drop(expected_count: f64, actual_count: f64, max_drop: f64) -> bool {
    let lost_count = expected_count - actual_count;
    let min_significant_drop =
        if actual_count == 0.0 { MIN_SIGNIFICANT_DROP_TO_ZERO } else { MIN_SIGNIFICANT_DROP };
    lost_count >= min_significant_drop && lost_count > max_drop * expected_count
}

/// Changes each failed `rows` or `yield` audit to `Flagged` if its drop has a permitted cause.
pub(super) fn downgrade_explained_drops(candidate: &Candidate, audits: &mut [Audit]) -> Result<()> {
    if !audits.iter().any(is_failed) {
        return Ok(());
    }
    let Some(parent) = &candidate.parent else { return Ok(()) };

    // A snapshot with content past its storage limit must be replaced, however many rows are lost.
    let pages = candidate.read_parent_rows(PAGES)?;
    let expired_sources: BTreeSet<&str> = pages
        .iter()
        .filter(|page| page.is_expired(&candidate.rules.storage_limits))
        .map(|page| page.source.as_str())
        .collect();
    let lineage = Lineage { candidate, parent, has_expired_pages: !expired_sources.is_empty() };

    for audit in audits.iter_mut().filter(|audit| is_failed(audit)) {
        let cause = match audit.audit {
            AuditKind::Yield => explain_yield_drop(&audit.subject, &expired_sources),
            _ if is_keyed_by_user(&audit.table_name)
                && let Some(cause) = explain_ratings_drop(candidate, audit)? =>
            {
                Some(cause)
            }
            _ => explain_row_count_drop(&audit.table_name, &lineage)?,
        };
        if let Some(cause) = cause {
            audit.status = AuditStatus::Flagged;
            audit.detail += &format!(", as {cause}");
        }
    }
    Ok(())
}

fn is_keyed_by_user(table_name: &str) -> bool {
    tables::find_schema(table_name).is_some_and(|table| table.key.contains(&"user_id"))
}

fn explain_yield_drop(subject: &str, expired_sources: &BTreeSet<&str>) -> Option<String> {
    let (source, _) = split_subject(subject);
    if expired_sources.contains(source) { Some("its storage limit expired".into()) } else { None }
}

fn explain_row_count_drop(table_name: &str, lineage: &Lineage) -> Result<Option<String>> {
    let Some(table) = tables::find_schema(table_name) else { return Ok(None) };
    match table.audit_policy.row_count {
        RowCountAudit::AllowPageExpiry if lineage.has_expired_pages => {
            Ok(Some(PAGE_EXPIRY_CAUSE.into()))
        }
        RowCountAudit::AllowUpstreamChange => lineage.explain_drop(table_name),
        RowCountAudit::AllowPageExpiry | RowCountAudit::Strict | RowCountAudit::Skip => Ok(None),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drop_must_exceed_both_fraction_and_minimum_count() {
        assert!(exceeds_max_drop(100.0, 79.0, 0.2));
        assert!(!exceeds_max_drop(100.0, 80.0, 0.2));
        assert!(exceeds_max_drop(6.0, 1.0, 0.2));
        assert!(!exceeds_max_drop(5.0, 1.0, 0.2));
    }

    #[test]
    fn drop_to_zero_has_lower_minimum_count() {
        assert!(exceeds_max_drop(2.0, 0.0, 0.2));
        assert!(!exceeds_max_drop(1.0, 0.0, 0.2));
    }
}
