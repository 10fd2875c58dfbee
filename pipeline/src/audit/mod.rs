//! Data quality checks that run before a snapshot is published. Each table's
//! [`AuditPolicy`](guru_schema::AuditPolicy) and column constraints select the checks for it.

mod config;
mod constraints;
mod coverage;
mod dominant_text;
mod drops;
mod duplicate_plots;
mod error;
mod lineage;
mod ratings;
mod row_counts;
mod yields;

use anyhow::Result;
use guru_lake::{Lake, Reader, StageRecord, TableFiles};
use guru_schema::{
    Row, Table,
    tables::{AUDITS, Audit, AuditKind, AuditStatus, SYNOPSIS_DIGESTS, TITLES},
};

pub use self::{
    config::{AuditConfig, AuditRules},
    error::{AuditError, parse_failed_audit},
};
pub(crate) use self::{coverage::CATALOGUE_SUBJECT, yields::split_subject};

/// An unpublished snapshot, and the parent snapshot that it is compared with.
pub(crate) struct Candidate<'a> {
    pub lake: &'a Lake,
    pub tables: Reader,
    /// The tables of the latest published snapshot, if there is one.
    pub parent: Option<Reader>,
    pub records: &'a [StageRecord],
    pub parent_records: &'a [StageRecord],
    pub rules: &'a AuditRules,
}

/// The results of the audits that compare counts with a previous count or with a threshold.
struct ThresholdReport {
    audits: Vec<Audit>,
    /// See [`coverage::CoverageReport::has_source_outage`].
    has_source_outage: bool,
}

impl Candidate<'_> {
    /// Runs all audits, and returns the rows of the `audits` table. The error is an [`AuditError`]
    /// if an audit fails that is not in [`AuditRules::accepted_audits`].
    pub(crate) fn run_audits(&self) -> Result<Vec<Audit>> {
        let previous_audits = self.read_parent_rows(AUDITS)?;
        let (constraint_audits, threshold_report) = rayon::join(
            || constraints::audit_constraints(self, &previous_audits),
            || self.audit_thresholds(&previous_audits),
        );
        let threshold_report = threshold_report?;
        let mut audits = constraint_audits?;
        audits.extend(threshold_report.audits);

        for audit in &mut audits {
            if is_failed(audit) && self.rules.accepted_audits.contains(&audit.audit) {
                audit.status = AuditStatus::Accepted;
            }
            let is_warning = matches!(audit.status, AuditStatus::Flagged | AuditStatus::Accepted);
            if is_warning && !previous_audits.contains(audit) {
                tracing::warn!(
                    audit = audit.audit.name(),
                    status = audit.status.name(),
                    "{}",
                    audit.detail
                );
            }
        }

        if !audits.iter().any(is_failed) {
            return Ok(audits);
        }
        let failures = audits.into_iter().filter(is_failed).collect();
        Err(AuditError::new(failures, threshold_report.has_source_outage).into())
    }

    fn audit_thresholds(&self, previous_audits: &[Audit]) -> Result<ThresholdReport> {
        let mut audits = row_counts::audit_row_counts(self);
        audits.extend(yields::audit_yields(self, previous_audits)?);
        drops::downgrade_explained_drops(self, &mut audits)?;

        let titles = self.tables.read(TITLES)?;
        let synopses = self.tables.read(SYNOPSIS_DIGESTS)?;
        let coverage = coverage::audit_coverage(self, previous_audits, &synopses, titles.len())?;
        audits.extend(coverage.audits);
        audits.push(duplicate_plots::audit_duplicate_plots(&synopses, &titles));
        audits.push(dominant_text::audit_dominant_text(self, previous_audits, &synopses, &titles)?);

        Ok(ThresholdReport { audits, has_source_outage: coverage.has_source_outage })
    }

    /// Reads `table` from the parent snapshot. Returns no rows if there is no parent, or if it lacks
    /// the table.
    fn read_parent_rows<R: Row>(&self, table: Table<R>) -> Result<Vec<R>> {
        match &self.parent {
            Some(parent) if parent.has_table(table) => Ok(parent.read(table)?),
            _ => Ok(Vec::new()),
        }
    }

    /// Whether the table has the same fingerprint as in the parent snapshot.
    fn is_table_unchanged(&self, table_name: &str) -> bool {
        let Some(parent) = &self.parent else { return false };
        let previous_fingerprint = parent.table_files(table_name).map(TableFiles::fingerprint);
        let current_fingerprint = self.tables.table_files(table_name).map(TableFiles::fingerprint);
        previous_fingerprint == current_fingerprint
    }
}

/// Creates a row with the status `Passed` and no `baseline`.
fn create_passed_audit(
    kind: AuditKind,
    table_name: &str,
    subject: &str,
    value: f64,
    detail: String,
) -> Audit {
    Audit {
        audit: kind,
        table_name: table_name.into(),
        subject: subject.into(),
        status: AuditStatus::Passed,
        value,
        baseline: None,
        detail,
    }
}

fn find_audit<'a>(audits: &'a [Audit], kind: AuditKind, subject: &str) -> Option<&'a Audit> {
    audits.iter().find(|audit| audit.audit == kind && audit.subject == subject)
}

fn is_failed(audit: &Audit) -> bool {
    audit.status == AuditStatus::Failed
}
