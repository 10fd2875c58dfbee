//! Merging and sorting more rows than fit in memory. A run is a table whose files are in key order.

use std::{iter, slice, vec};

use guru_schema::{Row, Table};

use crate::{
    DataFile, Error, Lake, Result, TableFiles,
    decode::ParquetFile,
    sort::{merge_sorted_runs, sort_rows},
    store::Store,
};

/// The number of rows that an [`ExternalSorter`] holds before it stores them as a run.
const RUN_ROW_COUNT: usize = 4 << 20;

impl Lake {
    /// Passes the rows of all `runs` to `consume` in key order, holding one row group per run. If a
    /// read fails, the rows end early and the result of `consume` is discarded.
    pub fn scan_runs<R: Row, T>(
        &self,
        runs: &[TableFiles],
        consume: impl FnOnce(&mut MergedRows<R>) -> T,
    ) -> Result<T> {
        let cursors = runs.iter().map(|run| RunCursor::new(&self.store, run)).collect();
        let mut rows = MergedRows { cursors, batch: vec::IntoIter::default(), error: None };
        let result = consume(&mut rows);
        rows.error.map_or(Ok(result), Err)
    }

    /// Stores one row for each key in `runs`. The files are those that [`Self::write`] would store.
    pub fn merge_runs<R: Row>(&self, table: Table<R>, runs: &[TableFiles]) -> Result<TableFiles> {
        self.scan_runs(runs, |rows: &mut MergedRows<R>| {
            let mut rows = rows.peekable();
            let distinct_rows = iter::from_fn(|| {
                let row = rows.next()?;
                while rows.next_if(|next_row| next_row.compare(&row).is_eq()).is_some() {}
                Some(row)
            });
            self.write_sorted(table, distinct_rows)
        })?
    }
}

/// The iterator of [`Lake::scan_runs`].
pub struct MergedRows<'a, R> {
    cursors: Vec<RunCursor<'a, R>>,
    batch: vec::IntoIter<R>,
    error: Option<Error>,
}

impl<R: Row> MergedRows<'_, R> {
    /// Takes every buffered row that no unread row can precede. Returns none after the last batch.
    fn read_batch(&mut self) -> Result<Vec<R>> {
        self.cursors.iter_mut().try_for_each(RunCursor::fill_buffer)?;
        let buffers = || self.cursors.iter().map(|cursor| cursor.buffer.as_slice());
        let Some(bound) = buffers().filter_map(<[R]>::last).min_by(|a, b| a.compare(b)) else {
            return Ok(Vec::new());
        };
        let row_counts: Vec<usize> =
            buffers().map(|rows| rows.partition_point(|row| row.compare(bound).is_le())).collect();

        let mut batch = Vec::with_capacity(row_counts.iter().sum());
        for (cursor, row_count) in self.cursors.iter_mut().zip(row_counts) {
            batch.extend(cursor.buffer.by_ref().take(row_count));
        }
        merge_sorted_runs(&mut batch);
        Ok(batch)
    }
}

impl<R: Row> Iterator for MergedRows<'_, R> {
    type Item = R;

    fn next(&mut self) -> Option<R> {
        if self.batch.len() == 0 && self.error.is_none() {
            match self.read_batch() {
                Ok(batch) => self.batch = batch.into_iter(),
                Err(error) => self.error = Some(error),
            }
        }
        self.batch.next()
    }
}

/// Reads one run, a row group at a time.
struct RunCursor<'a, R> {
    store: &'a Store,
    unopened_files: slice::Iter<'a, DataFile>,
    open_file: Option<ParquetFile<'a>>,
    next_group_index: usize,
    buffer: vec::IntoIter<R>,
}

impl<'a, R: Row> RunCursor<'a, R> {
    fn new(store: &'a Store, run: &'a TableFiles) -> Self {
        assert!(!run.interleaved, "the files of a run must be in key order");
        Self {
            store,
            unopened_files: run.files.iter(),
            open_file: None,
            next_group_index: 0,
            buffer: vec::IntoIter::default(),
        }
    }

    /// Afterwards, `buffer` is empty only if the run has ended.
    fn fill_buffer(&mut self) -> Result<()> {
        while self.buffer.len() == 0 {
            if let Some(file) = &self.open_file
                && self.next_group_index < file.row_group_count()
            {
                self.buffer = decode_row_group(file, self.next_group_index)?.into_iter();
                self.next_group_index += 1;
            } else if let Some(file) = self.unopened_files.next() {
                self.open_file = Some(ParquetFile::open(self.store, file)?);
                self.next_group_index = 0;
            } else {
                break;
            }
        }
        Ok(())
    }
}

fn decode_row_group<R: Row>(file: &ParquetFile, group_index: usize) -> Result<Vec<R>> {
    let column_names: Vec<&str> = R::columns().iter().map(|column| column.name).collect();
    let mut rows = Vec::new();
    for batch in file.read_row_group(group_index, &column_names, None)? {
        R::from_batch(&batch, &mut rows).map_err(|column| file.build_column_error(column))?;
    }
    Ok(rows)
}

/// Writes a table from rows in any order, in bounded memory. Its runs are unreferenced files of the
/// table, which garbage collection deletes.
pub struct ExternalSorter<'a, R> {
    lake: &'a Lake,
    table: Table<R>,
    run_row_count: usize,
    runs: Vec<TableFiles>,
    buffer: Vec<R>,
}

impl<'a, R: Row> ExternalSorter<'a, R> {
    /// Creates a sorter for `table`.
    pub fn new(lake: &'a Lake, table: Table<R>) -> Self {
        Self { lake, table, run_row_count: RUN_ROW_COUNT, runs: Vec::new(), buffer: Vec::new() }
    }

    /// Adds `row`. Rows with the same key must be equal, because only one of them is kept.
    pub fn push(&mut self, row: R) -> Result<()> {
        if self.buffer.len() == self.run_row_count {
            self.store_run()?;
        }
        self.buffer.push(row);
        Ok(())
    }

    /// Stores the table. The files are those that [`Lake::write`] would store.
    pub fn finish(mut self) -> Result<TableFiles> {
        self.store_run()?;
        drop(self.buffer);
        match <[TableFiles; 1]>::try_from(self.runs) {
            Ok([only_run]) => Ok(only_run),
            Err(runs) => self.lake.merge_runs(self.table, &runs),
        }
    }

    fn store_run(&mut self) -> Result<()> {
        sort_rows(&mut self.buffer);
        self.buffer.dedup_by(|left, right| left.compare(right).is_eq());
        self.runs.push(self.lake.write(self.table, &mut self.buffer)?);
        self.buffer.clear();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use guru_schema::row;

    use super::*;
    use crate::tests::create_local_lake;

    row! {
        /// A row that consists of its key.
        KeyRow by (key) {
            /// The key.
            key: i32,
        }
    }

    /// Has 48 rows per file.
    const KEYS: Table<KeyRow> = Table::new("keys", 3, "");

    fn generate_rows(rng: &mut fastrand::Rng, row_count: usize) -> Vec<KeyRow> {
        (0..row_count).map(|_| KeyRow { key: rng.i32(0..200) }).collect()
    }

    #[test]
    fn scan_yields_every_row_of_every_run_in_key_order() {
        let (_directory, lake) = create_local_lake();
        let mut rng = fastrand::Rng::with_seed(1);
        let mut parts = [0, 1, 130, 0, 48, 60].map(|row_count| generate_rows(&mut rng, row_count));
        let runs = parts.each_mut().map(|rows| lake.write(KEYS, rows).unwrap());
        let mut expected = parts.concat();
        expected.sort_by(Row::compare);

        let collect_rows = |rows: &mut MergedRows<KeyRow>| Vec::from_iter(rows);
        assert_eq!(lake.scan_runs(&runs, collect_rows).unwrap(), expected);

        lake.store.delete([&runs[2].files[1].path]).unwrap();
        assert!(matches!(lake.scan_runs(&runs, collect_rows), Err(Error::MissingFile(_))));
    }

    #[test]
    fn external_sort_stores_the_same_files_as_a_single_write() {
        let (_directory, lake) = create_local_lake();
        let mut rng = fastrand::Rng::with_seed(2);
        for row_count in [0, 1, 70, 71, 300] {
            let mut rows = generate_rows(&mut rng, row_count);
            let mut sorter =
                ExternalSorter { run_row_count: 70, ..ExternalSorter::new(&lake, KEYS) };
            for row in &rows {
                sorter.push(row.clone()).unwrap();
                assert!(sorter.buffer.len() <= 70);
            }
            rows.sort_by(Row::compare);
            rows.dedup();
            assert_eq!(sorter.finish().unwrap(), lake.write(KEYS, &mut rows).unwrap());
        }
    }

    #[test]
    fn merge_of_empty_runs_equals_an_empty_write() {
        let (_directory, lake) = create_local_lake();
        let empty_run = lake.write(KEYS, &mut []).unwrap();
        let runs = [empty_run.clone(), empty_run.clone()];
        assert_eq!(lake.merge_runs(KEYS, &runs).unwrap(), empty_run);
    }
}
