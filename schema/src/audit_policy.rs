//! Which audits apply to a table before a snapshot is published.

use crate::TableKind;

/// How one table is audited. A declaration starts from [`Self::from_kind`] and may override fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AuditPolicy {
    /// Whether the unique key and the [column constraints](crate::ColumnConstraint) are validated.
    pub validate_constraints: bool,
    /// The table that the foreign keys reference.
    pub foreign_key_target: ForeignKeyTarget,
    /// How a drop in the row count since the parent snapshot is treated.
    pub row_count: RowCountAudit,
    /// Whether the search for the upstream cause of another table's drop stops at this table.
    pub is_lineage_root: bool,
}

/// The table whose `item_id` column a foreign key references.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForeignKeyTarget {
    /// `catalogue`. It changes less often than `items`, so more audit results can be reused.
    Catalogue,
    /// `items`.
    Items,
}

/// How the `rows` audit treats a drop of more than `audits.max_drop` in a table's row count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowCountAudit {
    /// The row count is not audited: fewer rows are harmless, or another audit detects the loss.
    Skip,
    /// The drop always fails.
    Strict,
    /// The rows can come from crawled pages. The drop fails unless pages have passed their source's
    /// storage limit.
    AllowPageExpiry,
    /// The drop fails unless a change in upstream tables or settings accounts for it.
    AllowUpstreamChange,
}

impl AuditPolicy {
    /// Returns the default policy for a table of `kind`.
    pub const fn from_kind(kind: TableKind) -> Self {
        Self {
            // Logs and staging tables may repeat a key, or name an item outside the catalogue.
            validate_constraints: !matches!(kind, TableKind::Log | TableKind::Staging),
            foreign_key_target: ForeignKeyTarget::Catalogue,
            row_count: match kind {
                TableKind::SourceData => RowCountAudit::Strict,
                TableKind::Derived => RowCountAudit::AllowUpstreamChange,
                TableKind::Log | TableKind::Staging | TableKind::IncrementalState => {
                    RowCountAudit::Skip
                }
            },
            // Any change upstream of source data is visible in that data.
            is_lineage_root: matches!(kind, TableKind::SourceData),
        }
    }
}
