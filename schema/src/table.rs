//! Table declarations, and the `tables!` macro that writes them.

use std::marker::PhantomData;

use crate::{AuditPolicy, Column, Row};

const ROW_GROUPS_PER_FILE: usize = 16;

/// A table's role in the pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableKind {
    /// An append-only log that outlives snapshots.
    Log,
    /// What input files or crawled sites gave, before the merge has cleaned it.
    Staging,
    /// Cleaned data, whose rows do not depend on the settings of the method.
    SourceData,
    /// The result of a computation on other tables.
    Derived,
    /// State that one incremental build passes to the next.
    IncrementalState,
}

/// A table's declaration, without the Rust type of its rows.
#[derive(Clone, Copy, Debug)]
pub struct TableSchema {
    /// The name of the table and of its directory.
    pub name: &'static str,
    /// The description in `docs/tables.md`.
    pub doc: &'static str,
    /// The table's role in the pipeline.
    pub kind: TableKind,
    /// The columns of the unique key, which is also the sort order of each file.
    pub key: &'static [&'static str],
    /// Returns the columns, in order.
    pub columns: fn() -> Vec<Column>,
    /// The number of rows in a Parquet row group.
    pub rows_per_group: usize,
    /// If set, files have pages of this many rows and a page index, so that a lookup by the first key
    /// column decodes pages instead of whole row groups.
    pub rows_per_page: Option<usize>,
    /// How the table is audited.
    pub audit_policy: AuditPolicy,
    item_columns: &'static [&'static str],
}

impl TableSchema {
    /// The table's [`Row::ITEM_COLUMNS`].
    pub fn item_columns(&self) -> Vec<&'static str> {
        self.item_columns.to_vec()
    }

    /// The maximum number of rows in a file. Files are encoded in parallel, so a large table needs
    /// several.
    pub fn rows_per_file(&self) -> usize {
        ROW_GROUPS_PER_FILE * self.rows_per_group
    }
}

/// A table that is read and written as rows of type `R`.
#[derive(Debug)]
pub struct Table<R> {
    /// The declaration of the stored table.
    pub schema: TableSchema,
    row_type: PhantomData<fn() -> R>,
}

// Deriving these would require `R: Copy`.
impl<R> Clone for Table<R> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R> Copy for Table<R> {}

impl<R: Row> Table<R> {
    /// Declares a [derived](TableKind::Derived) table with `group_rows` rows per row group.
    pub const fn new(name: &'static str, group_rows: usize, doc: &'static str) -> Self {
        let schema = TableSchema {
            name,
            doc,
            kind: TableKind::Derived,
            key: R::KEY,
            columns: R::columns,
            rows_per_group: group_rows,
            rows_per_page: None,
            audit_policy: AuditPolicy::from_kind(TableKind::Derived),
            item_columns: R::ITEM_COLUMNS,
        };
        Self { schema, row_type: PhantomData }
    }

    /// The table's name.
    pub const fn name(self) -> &'static str {
        self.schema.name
    }

    pub(crate) const fn with_kind(mut self, kind: TableKind, audit_policy: AuditPolicy) -> Self {
        self.schema.kind = kind;
        self.schema.audit_policy = audit_policy;
        self
    }

    /// Sets [`TableSchema::rows_per_page`].
    pub const fn with_pages(mut self, page_rows: usize) -> Self {
        self.schema.rows_per_page = Some(page_rows);
        self
    }

    pub(crate) const fn with_name(mut self, name: &'static str) -> Self {
        self.schema.name = name;
        self
    }

    pub(crate) const fn with_doc(mut self, doc: &'static str) -> Self {
        self.schema.doc = doc;
        self
    }

    /// Returns a projection of the table: reading it decodes only the columns of `P`.
    pub(crate) const fn project<P: Row>(self) -> Table<P> {
        Table { schema: self.schema, row_type: PhantomData }
    }
}

/// Declares a [`Table`] constant for each entry, and lists their schemas in the module's `SCHEMAS`.
///
/// An entry is a doc comment, which becomes [`TableSchema::doc`], and then
/// `CONSTANT: RowType = "name", ROWS_PER_GROUP, TableKindVariant;`. Any overrides of the kind's
/// default [`AuditPolicy`] follow the kind, as `{ field: value }`. `ROWS_PER_GROUP => ROWS_PER_PAGE`
/// gives the table a page index.
macro_rules! tables {
    ($(
        $(#[doc = $doc:literal])+
        $table:ident: $row:ty = $name:literal, $group_rows:expr $(=> $page_rows:expr)?,
        $kind:ident $({ $($policy_field:ident: $policy_value:expr),+ $(,)? })?;
    )+) => {
        $(
            $(#[doc = $doc])+
            pub const $table: $crate::Table<$row> = {
                let kind = $crate::TableKind::$kind;
                let audit_policy = $crate::AuditPolicy {
                    $($($policy_field: $policy_value,)+)?
                    ..$crate::AuditPolicy::from_kind(kind)
                };
                let doc = concat!($($doc),+).trim_ascii();
                $crate::Table::new($name, $group_rows, doc)
                    .with_kind(kind, audit_policy)
                    $(.with_pages($page_rows))?
            };
        )+

        pub(super) const SCHEMAS: &[$crate::TableSchema] = &[$($table.schema),+];
    };
}
pub(crate) use tables;
