//! The error of a run whose audits failed.

use std::{collections::BTreeSet, fmt};

use guru_schema::tables::{Audit, AuditKind, RATINGS};

/// One or more audits failed, so no snapshot was published.
#[derive(Debug)]
pub struct AuditError {
    failures: Vec<Audit>,
    /// Whether the only failures are of coverage, during an outage of the crawled sites.
    pub is_retryable: bool,
}

impl AuditError {
    pub(super) fn new(failures: Vec<Audit>, has_source_outage: bool) -> Self {
        let is_only_coverage = failures.iter().all(|failure| failure.audit == AuditKind::Coverage);
        Self { failures, is_retryable: has_source_outage && is_only_coverage }
    }
}

impl fmt::Display for AuditError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "audits failed, so nothing was published:")?;
        for Audit { audit, detail, .. } in &self.failures {
            writeln!(f, "  {audit}: {detail}")?;
        }
        if self.is_retryable {
            return write!(f, "Most requests failed or were throttled; retry later");
        }
        // Accepting this drop would publish recommendations from a fraction of the history.
        let is_history_loss =
            |audit: &Audit| audit.audit == AuditKind::Rows && audit.table_name == RATINGS.name();
        if self.failures.iter().any(is_history_loss) {
            return write!(
                f,
                "The input must hold the whole history, with the catalogue's keys. Restore the \
                 missing rows or files. For a daily feed, add each day's file to one directory, and \
                 set `interactions` to that directory"
            );
        }

        let kinds: BTreeSet<_> = self.failures.iter().map(|failure| failure.audit.name()).collect();
        let kind_list = Vec::from_iter(kinds).join(",");
        write!(f, "Fix the cause or, if this is intended, run again with `--accept {kind_list}`")
    }
}

impl std::error::Error for AuditError {}

/// Returns the kind and the detail of the audit that `line` of an [`AuditError`] message lists. The
/// `runs` log holds failed audits only in this form.
pub fn parse_failed_audit(line: &str) -> Option<(AuditKind, &str)> {
    let (kind, detail) = line.strip_prefix("  ")?.split_once(": ")?;
    Some((kind.parse().ok()?, detail))
}
