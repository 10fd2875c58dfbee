//! Outputs that a full build stores while it computes them, so that they are never all in memory.
//! An incremental build writes them with [`ReplaceChangedItems`].

use anyhow::Result;
use guru_lake::TableWriter;
use guru_schema::{Row, Table};

use super::{StageContext, write_mode::ReplaceChangedItems};

/// An output whose rows are appended to a buffer, in key order.
pub struct StreamingOutput<'a, R> {
    table: Table<R>,
    /// `None` in an incremental build.
    writer: Option<TableWriter<'a, R>>,
}

impl<'a, R: Row + Clone + PartialEq> StreamingOutput<'a, R> {
    pub fn new(context: &StageContext<'a>, table: Table<R>) -> Self {
        let is_full_build = context.changed_items().is_none();
        Self { table, writer: is_full_build.then(|| TableWriter::new(context.lake, table)) }
    }

    /// May store and remove rows at the front of `buffer`.
    pub fn flush(&mut self, buffer: &mut Vec<R>) {
        if let Some(writer) = &mut self.writer {
            writer.flush_full_files(buffer);
        }
    }

    /// Stores the rest of `buffer`.
    pub fn finish(self, context: &mut StageContext, buffer: Vec<R>) -> Result<()> {
        match self.writer {
            Some(writer) => context.set_output(self.table, writer.finish(buffer, |_| {})?),
            None => context.write(self.table, buffer, ReplaceChangedItems)?,
        }
        Ok(())
    }
}

impl StageContext<'_> {
    /// Writes the `rows` of [`Self::changed_items`], which must be in key order.
    pub fn write_sorted<R: Row + PartialEq + Clone>(
        &mut self,
        table: Table<R>,
        rows: impl Iterator<Item = R> + Send,
    ) -> Result<()> {
        if self.changed_items().is_some() {
            return self.write(table, rows.collect(), ReplaceChangedItems);
        }
        self.set_output(table, self.lake.write_sorted(table, rows)?);
        Ok(())
    }
}
