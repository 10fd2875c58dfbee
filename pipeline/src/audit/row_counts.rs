//! The `rows` audit, which compares each table's row count with the parent snapshot's.

use guru_schema::{
    RowCountAudit,
    tables::{self, Audit, AuditKind},
};

use super::{Candidate, create_passed_audit, drops::check_drop};
use crate::format_count;

pub(super) fn audit_row_counts(candidate: &Candidate) -> Vec<Audit> {
    candidate
        .tables
        .table_names()
        .filter_map(tables::find_schema)
        .filter(|table| table.audit_policy.row_count != RowCountAudit::Skip)
        .filter_map(|table| audit_row_count(candidate, table.name))
        .collect()
}

/// Returns `None` unless both the candidate and its parent have the table.
fn audit_row_count(candidate: &Candidate, table_name: &str) -> Option<Audit> {
    let current_count = candidate.tables.table_files(table_name)?.row_count;
    let previous_count = candidate.parent.as_ref()?.table_files(table_name)?.row_count;

    let detail = format!(
        "{table_name} went from {} rows to {}",
        format_count(previous_count),
        format_count(current_count)
    );
    let mut audit =
        create_passed_audit(AuditKind::Rows, table_name, "rows", current_count as f64, detail);
    check_drop(&mut audit, previous_count as f64, candidate.rules.settings.max_drop);
    Some(audit)
}
