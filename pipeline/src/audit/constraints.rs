//! The `keys`, `references` and `ranges` audits, which validate each table's declared constraints.

use std::ops::RangeInclusive;

use anyhow::Result;
use guru_lake::{Constraint, Reader, Violations};
use guru_schema::{
    ColumnConstraint, ForeignKeyTarget, ItemIndex, TableSchema,
    tables::{self, Audit, AuditKind, AuditStatus, CATALOGUE_IDS, TITLES},
};
use rayon::prelude::*;

use super::{Candidate, create_passed_audit};
use crate::format_count;

/// The tolerance above 1 in a unit interval, for rounding in sums of `f32`.
const ROUNDING_TOLERANCE: f64 = 1e-4;

/// A table that foreign keys reference.
struct ReferencedTable<'a> {
    name: &'static str,
    item_ids: ItemIndex,
    /// The parent snapshot, if it is known that this table has lost no id since then.
    compatible_parent: Option<&'a Reader>,
}

pub(super) fn audit_constraints(
    candidate: &Candidate,
    previous_audits: &[Audit],
) -> Result<Vec<Audit>> {
    let items = load_items(candidate)?;
    let catalogue = load_catalogue(candidate)?;
    let audited_tables: Vec<_> = candidate
        .tables
        .table_names()
        .filter_map(tables::find_schema)
        .filter(|table| table.audit_policy.validate_constraints)
        .collect();

    let audits_by_table = audited_tables.par_iter().map(|table| {
        let referenced_table = match table.audit_policy.foreign_key_target {
            ForeignKeyTarget::Catalogue => &catalogue,
            ForeignKeyTarget::Items => &items,
        };
        audit_table(candidate, table, referenced_table, previous_audits)
    });
    Ok(audits_by_table.collect::<Result<Vec<_>>>()?.concat())
}

fn load_items<'a>(candidate: &'a Candidate) -> Result<ReferencedTable<'a>> {
    let item_ids = candidate.tables.read(TITLES)?.iter().map(|row| row.item_id).collect();
    Ok(ReferencedTable { name: TITLES.name(), item_ids, compatible_parent: None })
}

fn load_catalogue<'a>(candidate: &'a Candidate) -> Result<ReferencedTable<'a>> {
    let item_ids: ItemIndex =
        candidate.tables.read(CATALOGUE_IDS)?.iter().map(|row| row.item_id).collect();

    let mut compatible_parent = None;
    if let Some(parent) = &candidate.parent
        && parent.read(CATALOGUE_IDS)?.iter().all(|row| item_ids.contains(row.item_id))
    {
        compatible_parent = Some(parent);
    }
    Ok(ReferencedTable { name: CATALOGUE_IDS.name(), item_ids, compatible_parent })
}

fn audit_table(
    candidate: &Candidate,
    table: &TableSchema,
    referenced_table: &ReferencedTable,
    previous_audits: &[Audit],
) -> Result<Vec<Audit>> {
    let previous_results: Vec<Audit> = previous_audits
        .iter()
        .filter(|audit| audit.table_name == table.name && is_constraint_audit(audit))
        .cloned()
        .collect();
    let was_audited = !previous_results.is_empty();
    if was_audited
        && candidate.is_table_unchanged(table.name)
        && candidate.is_table_unchanged(referenced_table.name)
    {
        return Ok(previous_results);
    }

    // Files that passed in the parent snapshot are still valid, unless a referenced id was removed.
    let has_passed =
        was_audited && previous_results.iter().all(|audit| audit.status == AuditStatus::Passed);
    let validated_parent = if has_passed { referenced_table.compatible_parent } else { None };

    let constraints = list_constraints(table, &referenced_table.item_ids);
    let all_violations = candidate.tables.validate(table, &constraints, validated_parent)?;
    let audits = constraints.iter().zip(all_violations).map(|(constraint, violations)| {
        create_constraint_audit(table, referenced_table.name, constraint, violations)
    });
    Ok(audits.collect())
}

fn is_constraint_audit(audit: &Audit) -> bool {
    matches!(audit.audit, AuditKind::Keys | AuditKind::References | AuditKind::Ranges)
}

/// Converts the unique key and column constraints of `table` to the form that the lake validates.
fn list_constraints<'a>(table: &TableSchema, item_ids: &'a ItemIndex) -> Vec<Constraint<'a>> {
    let mut constraints = vec![Constraint::Unique];
    for column in (table.columns)() {
        let name = column.name;
        for &column_constraint in column.constraints {
            constraints.push(match column_constraint {
                ColumnConstraint::ForeignKey => Constraint::ForeignKey(name, item_ids),
                ColumnConstraint::Finite => Constraint::Range(name, f64::MIN..=f64::MAX),
                ColumnConstraint::AtLeastOne => Constraint::Range(name, 1.0..=f64::MAX),
                ColumnConstraint::UnitInterval => {
                    Constraint::Range(name, 0.0..=1.0 + ROUNDING_TOLERANCE)
                }
                ColumnConstraint::LessThan(upper_column) => {
                    Constraint::LessThan(name, upper_column)
                }
            });
        }
    }
    constraints
}

fn create_constraint_audit(
    table: &TableSchema,
    referenced_table_name: &str,
    constraint: &Constraint,
    violations: Violations,
) -> Audit {
    let (kind, subject, requirement) = match constraint {
        Constraint::Unique => (AuditKind::Keys, table.key.join(", "), "unique".into()),
        Constraint::ForeignKey(column, _) => {
            (AuditKind::References, column.to_string(), format!("in {referenced_table_name}"))
        }
        Constraint::LessThan(lower_column, upper_column) => {
            (AuditKind::Ranges, lower_column.to_string(), format!("below {upper_column}"))
        }
        Constraint::Range(column, range) => {
            (AuditKind::Ranges, column.to_string(), describe_range(range))
        }
    };

    let label = format!("{} ({subject})", table.name);
    let detail = format!("{label} is always {requirement}");
    let mut audit =
        create_passed_audit(kind, table.name, &subject, violations.count as f64, detail);
    if let Some(example) = violations.example {
        let count = format_count(violations.count);
        audit.status = AuditStatus::Failed;
        audit.detail = format!("{label} is not {requirement} in {count} cases, such as {example}");
    }
    audit
}

fn describe_range(range: &RangeInclusive<f64>) -> String {
    match (*range.start(), *range.end()) {
        (f64::MIN, _) => "finite".into(),
        (min, f64::MAX) => format!("{min} or more"),
        (min, max) => format!("from {min} to {max:.0}"),
    }
}
