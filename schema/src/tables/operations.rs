//! Tables that record runs and their audit results.

use super::SCAN_GROUP_ROWS;
use crate::{RowCountAudit, TimestampMicros, row, string_enum::string_enum, table::tables};

tables! {
    /// An append-only log of every `guru run`, including failed and idle runs, up to this snapshot.
    RUNS: Run = "runs", SCAN_GROUP_ROWS, Log;
    /// The results of the audits that ran before this snapshot was published.
    AUDITS: Audit = "audits", SCAN_GROUP_ROWS, Derived { row_count: RowCountAudit::Skip };
}

string_enum! {
    /// The result of a run.
    RunOutcome {
        /// The run published a snapshot.
        Published = "published",
        /// The latest snapshot was already up to date.
        Idle = "idle",
        /// Only selected stages ran, and nothing was published.
        Partial = "partial",
        /// An audit failed.
        Refused = "refused",
        /// A signal cancelled the run.
        Stopped = "stopped",
        /// Another run held the lock, or committed a snapshot first.
        Overtaken = "overtaken",
        /// Any other error occurred.
        Failed = "failed",
    }
}

impl RunOutcome {
    /// Whether the lake was up to date when the run ended.
    pub fn is_fresh(self) -> bool {
        matches!(self, Self::Published | Self::Idle)
    }

    /// Whether the run exited with code 0.
    pub fn is_success(self) -> bool {
        self.is_fresh() || self == Self::Partial
    }
}

row! {
    /// One invocation of `guru run`.
    Run by (started_at, run_id) {
        /// The run's id, which is also in the manifest that it published.
        run_id: String,
        /// The start time.
        started_at: TimestampMicros,
        /// The duration, in seconds.
        seconds: f64,
        /// `published`, `idle`, `partial` (only some stages were selected), `refused` (an audit
        /// failed), `stopped` (by a signal), `overtaken` (a conflict with another run) or `failed`.
        outcome: RunOutcome,
        /// The number of the latest snapshot that the run had seen when it ended.
        snapshot: Option<i64>,
        /// The names of the stages that the run built.
        built: Vec<String>,
        /// The error message. For a successful run, the reason that its crawl was incomplete.
        error: Option<String>,
        /// The version of guru.
        version: String,
    }
}

string_enum! {
    /// The condition that an audit checks.
    AuditKind {
        /// Keys are unique.
        Keys = "keys",
        /// Each foreign key references an existing item.
        References = "references",
        /// Numbers are within their declared ranges.
        Ranges = "ranges",
        /// The fraction of items with a synopsis is at least the minimum.
        Coverage = "coverage",
        /// A table's row count has not dropped by more than `audits.max_drop`.
        Rows = "rows",
        /// The number of items for which a source provides a field has not dropped by more than
        /// `audits.max_drop`.
        Yield = "yield",
        /// Different items do not have the same synopsis.
        Plots = "plots",
    }
}

string_enum! {
    /// The result of an audit.
    AuditStatus {
        /// The condition holds.
        Passed = "passed",
        /// A warning, which does not prevent publishing.
        Flagged = "flagged",
        /// The audit failed, and `--accept` overrode the failure.
        Accepted = "accepted",
        /// The audit failed. This prevents publishing, so no snapshot has such a row.
        Failed = "failed",
    }
}

row! {
    /// The result of one audit.
    Audit by (audit, table_name, subject) {
        /// `keys`, `references`, `ranges`, `coverage`, `rows`, `yield` or `plots`.
        audit: AuditKind,
        /// The audited table.
        table_name: String,
        /// The audited part of the table, such as a column, a key or `source.field`.
        subject: String,
        /// `passed`, `flagged` (a warning) or `accepted` (a failure overridden with `--accept`).
        status: AuditStatus,
        /// The measured value: a count of violations, rows or items, or a fraction.
        value: f64 => [Finite],
        /// The value that `value` was compared with: a previous value, or a minimum.
        baseline: Option<f64> => [Finite],
        /// A description of the result.
        detail: String,
    }
}
