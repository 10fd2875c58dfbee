//! Reading tables as rows.

use std::{
    collections::BTreeMap,
    sync::{Mutex, PoisonError},
};

use arrow_array::RecordBatch;
use guru_schema::{Column, ItemId, Row, Table};
use rayon::prelude::*;

use crate::{
    DataFile, Error, Result, TableFiles,
    decode::ParquetFile,
    filter::ItemFilter,
    layout::format_manifest_path,
    parallel::{self, lock_mutex},
    sort::merge_sorted_runs,
    store::Store,
};

/// The number of files per thread whose footers are in memory at once.
const OPEN_FILES_PER_THREAD: usize = 4;
/// The number of row groups per thread that an unfiltered scan decodes before appending them.
const ROW_GROUPS_PER_THREAD: usize = 8;

/// Moves the rows of one decoded batch to the end of a scan's output.
type AppendFn<'a> = Box<dyn FnOnce() + Send + 'a>;
/// Converts a batch to rows, or returns the name of a column that does not match the row type.
type DecodeFn<'a> = dyn Fn(&RecordBatch) -> Result<AppendFn<'a>, &'static str> + Sync + 'a;

/// Reads an immutable set of tables: those of a snapshot, or the inputs of a stage.
#[derive(Clone, Debug)]
pub struct Reader {
    pub(crate) store: Store,
    pub(crate) tables: BTreeMap<String, TableFiles>,
    /// The number of the snapshot that lists `tables`, if any.
    pub(crate) snapshot_number: Option<u64>,
}

impl Reader {
    /// Whether `table` is in the set.
    pub fn has_table<R: Row>(&self, table: Table<R>) -> bool {
        self.table_files(table.name()).is_some()
    }

    /// Reads every row of `table`. The rows that one stage wrote are in key order.
    pub fn read<R: Row>(&self, table: Table<R>) -> Result<Vec<R>> {
        self.read_ordered(table, None)
    }

    /// Reads the row of a single-row table, or returns the default if it is empty.
    pub fn read_single_row<R: Row + Default>(&self, table: Table<R>) -> Result<R> {
        Ok(self.read(table)?.pop().unwrap_or_default())
    }

    /// Reads every row of `table` in unspecified order, which avoids merging
    /// [interleaved](TableFiles::interleaved) files.
    pub fn read_unordered<R: Row>(&self, table: Table<R>) -> Result<Vec<R>> {
        self.read_files(self.require_files(table.name())?, None)
    }

    /// Reads the rows whose value in `column` is one of `ids`. If `column` is the first key column,
    /// only the row groups or pages that contain those ids are fetched.
    pub fn lookup<R: Row>(
        &self,
        table: Table<R>,
        column: &str,
        ids: impl IntoIterator<Item = ItemId>,
    ) -> Result<Vec<R>> {
        let columns = [column];
        let mut filter = ItemFilter::new(&columns, ids.into_iter().collect());
        filter.is_key_lookup = column == table.schema.key[0];
        filter.is_match_likely = filter.is_key_lookup && !self.is_interleaved(table.name());
        self.read_ordered(table, Some(&filter))
    }

    /// Applies `convert` to every row of `table` in parallel, and returns the results that are `Some`
    /// in unspecified order. The rows are never in memory together.
    pub fn filter_map_rows<R: Row, T: Send>(
        &self,
        table: Table<R>,
        convert: impl Fn(&R) -> Option<T> + Sync,
    ) -> Result<Vec<T>> {
        let results = Mutex::new(Vec::new());
        let output = &results;
        self.scan_files(self.require_files(table.name())?, &R::columns(), None, &move |batch| {
            let mut batch_rows = Vec::new();
            R::from_batch(batch, &mut batch_rows)?;
            let mut batch_results: Vec<T> = batch_rows.iter().filter_map(&convert).collect();
            Ok(Box::new(move || lock_mutex(output).append(&mut batch_results)))
        })
        .map_err(|error| self.detect_expiry(error))?;
        Ok(results.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// The files of the table `table_name`, if it is in the set.
    pub fn table_files(&self, table_name: &str) -> Option<&TableFiles> {
        self.tables.get(table_name)
    }

    /// Iterates over the names of the tables in the set, in alphabetical order.
    pub fn table_names(&self) -> impl Iterator<Item = &str> {
        self.tables.keys().map(String::as_str)
    }

    /// Returns the files of the table `table_name`. A snapshot that predates the table has none. In
    /// any other set, a missing table is an error.
    pub(crate) fn require_files(&self, table_name: &str) -> Result<&[DataFile]> {
        if self.snapshot_number.is_none() && !self.tables.contains_key(table_name) {
            return Err(Error::NoSuchTable(table_name.into()));
        }
        Ok(self.get_files_or_empty(table_name))
    }

    fn is_interleaved(&self, table_name: &str) -> bool {
        self.table_files(table_name).is_some_and(|table| table.interleaved)
    }

    pub(crate) fn get_files_or_empty(&self, table_name: &str) -> &[DataFile] {
        self.table_files(table_name).map_or(&[], |table| &table.files)
    }

    /// Converts [`Error::MissingFile`] to [`Error::Expired`] if the snapshot's manifest is gone
    /// too.
    pub(crate) fn detect_expiry(&self, error: Error) -> Error {
        if let Error::MissingFile(_) = error
            && let Some(number) = self.snapshot_number
            && let Ok(false) = self.store.exists(&format_manifest_path(number))
        {
            return Error::Expired(number);
        }
        error
    }

    fn read_ordered<R: Row>(&self, table: Table<R>, filter: Option<&ItemFilter>) -> Result<Vec<R>> {
        let mut rows = self.read_files(self.require_files(table.name())?, filter)?;
        // A projection that omits a key column cannot be sorted by the table's key.
        if self.is_interleaved(table.name()) && R::KEY == table.schema.key {
            merge_sorted_runs(&mut rows);
        }
        Ok(rows)
    }

    /// Reads the rows of `files` that match `filter`, in file order.
    pub(crate) fn read_files<R: Row>(
        &self,
        files: &[DataFile],
        filter: Option<&ItemFilter>,
    ) -> Result<Vec<R>> {
        let capacity = if filter.is_none() { count_rows(files) } else { 0 };
        let rows = Mutex::new(Vec::with_capacity(capacity));
        let output = &rows;

        self.scan_files(files, &R::columns(), filter, &move |batch| {
            let mut batch_rows = Vec::new();
            R::from_batch(batch, &mut batch_rows)?;
            Ok(Box::new(move || lock_mutex(output).append(&mut batch_rows)))
        })
        .map_err(|error| self.detect_expiry(error))?;

        Ok(rows.into_inner().unwrap_or_else(PoisonError::into_inner))
    }

    /// Calls `decode` on the row groups of `files` in parallel, and the functions that it returns
    /// in file order. Working in chunks bounds the memory that is needed besides the output.
    fn scan_files(
        &self,
        files: &[DataFile],
        columns: &[Column],
        filter: Option<&ItemFilter>,
        decode: &DecodeFn<'_>,
    ) -> Result<()> {
        let column_names: Vec<&str> = columns.iter().map(|column| column.name).collect();
        let thread_count = rayon::current_num_threads();
        let chunk_size =
            if filter.is_some() { usize::MAX } else { ROW_GROUPS_PER_THREAD * thread_count };
        let decode_row_group = |&(file, group_index): &(&ParquetFile, usize)| -> Result<Vec<_>> {
            let batches = file.read_row_group(group_index, &column_names, filter)?;
            let results = batches.iter().map(decode);
            results.collect::<Result<_, _>>().map_err(|column| file.build_column_error(column))
        };

        let open_file = |file| {
            let file = ParquetFile::open(&self.store, file)?;
            match filter {
                Some(filter) => file.with_page_index(&column_names, filter),
                None => Ok(file),
            }
        };
        let files: Vec<&DataFile> = files
            .iter()
            .filter(|file| filter.is_none_or(|filter| filter.may_match_file(file)))
            .collect();

        let mut pending_appends = Vec::new();
        for file_chunk in files.chunks(OPEN_FILES_PER_THREAD * thread_count) {
            let open_files: Vec<_> =
                file_chunk.par_iter().map(|&file| open_file(file)).collect::<Result<_>>()?;
            let row_groups: Vec<_> = open_files
                .iter()
                .flat_map(|file| (0..file.row_group_count()).map(move |index| (file, index)))
                .collect();

            for chunk in row_groups.chunks(chunk_size) {
                // The previous chunk is appended while this one is decoded.
                let mut decoded = Ok(Vec::new());
                parallel::join(&mut || run_appends(&mut pending_appends), &mut || {
                    decoded = chunk.par_iter().map(decode_row_group).collect()
                });
                pending_appends = decoded?;
            }
        }
        run_appends(&mut pending_appends);
        Ok(())
    }
}

fn run_appends(row_groups: &mut Vec<Vec<AppendFn<'_>>>) {
    for append in row_groups.drain(..).flatten() {
        append();
    }
}

fn count_rows(files: &[DataFile]) -> usize {
    files.iter().map(|file| file.row_count as usize).sum()
}
