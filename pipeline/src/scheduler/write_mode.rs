//! The modes of [`StageContext::write`]. In a full build, every mode writes exactly the given rows.
//!
//! Modes are types rather than enum variants, so that the large generic `Lake::replace_rows` is
//! compiled only for the row types that need it.

use anyhow::{Context, Result};
use guru_lake::TableFiles;
use guru_schema::{ItemIndex, Row, Table};

use super::StageContext;

/// Defines how new rows combine with a stage's rows in the parent snapshot.
pub trait WriteMode<R> {
    /// Writes `rows`, and returns the files of the resulting table.
    fn write_files(
        self,
        context: &StageContext,
        table: Table<R>,
        rows: Vec<R>,
    ) -> Result<TableFiles>;
}

/// `rows` is the whole table. All files are written again.
pub struct Overwrite;

/// `rows` is the whole table. Previous files whose rows are all unchanged are reused.
pub struct ReplaceAll;

/// `rows` replaces the previous rows of [`StageContext::changed_items`].
pub struct ReplaceChangedItems;

/// `rows` replaces the previous rows of the given items, and must be about no other.
pub struct ReplaceItems<'a>(pub &'a ItemIndex);

/// `rows` is added to the previous rows.
pub struct Append;

/// `rows` is ignored if there are previous rows. For statistics that only a full build computes.
pub struct KeepPrevious;

impl<R: Row> WriteMode<R> for Overwrite {
    fn write_files(
        self,
        context: &StageContext,
        table: Table<R>,
        mut rows: Vec<R>,
    ) -> Result<TableFiles> {
        Ok(context.lake.write(table, &mut rows)?)
    }
}

impl<R: Row + PartialEq> WriteMode<R> for ReplaceAll {
    fn write_files(
        self,
        context: &StageContext,
        table: Table<R>,
        rows: Vec<R>,
    ) -> Result<TableFiles> {
        match find_previous_files(context, table.name())? {
            Some(files) => Ok(context.lake.replace_all_rows(table, files, rows)?),
            None => Overwrite.write_files(context, table, rows),
        }
    }
}

impl<R: Row + PartialEq + Clone> WriteMode<R> for ReplaceChangedItems {
    fn write_files(
        self,
        context: &StageContext,
        table: Table<R>,
        rows: Vec<R>,
    ) -> Result<TableFiles> {
        match context.changed_items() {
            Some(items) => ReplaceItems(items).write_files(context, table, rows),
            None => Overwrite.write_files(context, table, rows),
        }
    }
}

impl<R: Row + PartialEq + Clone> WriteMode<R> for ReplaceItems<'_> {
    fn write_files(
        self,
        context: &StageContext,
        table: Table<R>,
        rows: Vec<R>,
    ) -> Result<TableFiles> {
        let Some(old_files) = find_previous_files(context, table.name())? else {
            return Overwrite.write_files(context, table, rows);
        };
        let new_files = context.lake.replace_rows(table, old_files, self.0, rows)?;
        // Without items, the rows are appended and may be about any.
        if !self.0.is_empty() && !R::ITEM_COLUMNS.is_empty() {
            context.change_cache.record_replacement(old_files, &new_files, self.0);
        }
        Ok(new_files)
    }
}

impl<R: Row + PartialEq + Clone> WriteMode<R> for Append {
    fn write_files(
        self,
        context: &StageContext,
        table: Table<R>,
        rows: Vec<R>,
    ) -> Result<TableFiles> {
        ReplaceItems(&ItemIndex::default()).write_files(context, table, rows)
    }
}

impl<R: Row> WriteMode<R> for KeepPrevious {
    fn write_files(
        self,
        context: &StageContext,
        table: Table<R>,
        rows: Vec<R>,
    ) -> Result<TableFiles> {
        let previous_outputs = context.incremental.previous_outputs.as_ref();
        match previous_outputs.and_then(|outputs| outputs.table_files(table.name())) {
            Some(files) => Ok(files.clone()),
            None => Overwrite.write_files(context, table, rows),
        }
    }
}

/// Returns the stage's previous files of the table `name`, or `None` in a full build.
fn find_previous_files<'a>(
    context: &'a StageContext,
    name: &str,
) -> Result<Option<&'a TableFiles>> {
    let Some(previous_outputs) = context.previous_outputs() else { return Ok(None) };
    let files = previous_outputs.table_files(name).with_context(|| {
        format!("cannot update table `{name}`: the stage's previous outputs lack it")
    })?;
    Ok(Some(files))
}
