//! Writing a table's files. Each file is one numbered part of the table.

use std::{
    ops::Range,
    sync::{
        Mutex,
        mpsc::{self, Receiver},
    },
    thread,
};

use bytes::Bytes;
use guru_schema::{Row, Table, TableSchema};
use rayon::prelude::*;

use crate::{
    DataFile, Lake, Result, TableFiles,
    encode::{EncodedFile, RowBuffer, split_range},
    layout::format_table_part_path,
    parallel::lock_mutex,
    sort::sort_rows,
};

/// An upload mostly waits for an `fsync` or a round trip, so few encoders can occupy many threads.
const MIN_UPLOAD_THREAD_COUNT: usize = 6;

/// Returns the rows of the next part, or `None` after the last.
type NextPartFn<'a> = dyn FnMut() -> Option<Box<dyn RowBuffer + 'a>> + Send + 'a;

/// Queues a file as the part with the given index, and returns its manifest entry.
pub(crate) type UploadFn<'a> = dyn Fn(usize, EncodedFile) -> DataFile + Sync + 'a;

/// A file that waits for an I/O thread.
struct PendingUpload {
    path: String,
    bytes: Bytes,
}

impl DataFile {
    /// The number with which the file's name starts. The names of a sorted table are in key order.
    pub(crate) fn part_index(&self) -> usize {
        self.file_name().split('-').next().and_then(|index| index.parse().ok()).unwrap_or(0)
    }
}

impl Lake {
    /// Sorts `rows` by key and stores them. No reader sees them until a manifest lists the files.
    pub fn write<R: Row>(&self, table: Table<R>, rows: &mut [R]) -> Result<TableFiles> {
        sort_rows(rows);
        self.write_table(&table.schema, &&*rows)
    }

    /// Stores `rows`, which must be in key order. One thread advances the iterator while the others
    /// encode.
    pub fn write_sorted<R: Row>(
        &self,
        table: Table<R>,
        mut rows: impl Iterator<Item = R> + Send,
    ) -> Result<TableFiles> {
        let rows_per_file = table.schema.rows_per_file();
        self.write_part_stream(&table.schema, &mut move || {
            let mut part = Vec::with_capacity(rows_per_file);
            part.extend(rows.by_ref().take(rows_per_file));
            if part.is_empty() { None } else { Some(Box::new(part)) }
        })
    }

    /// Stores `sorted_rows` as a whole table.
    fn write_table(&self, table: &TableSchema, sorted_rows: &dyn RowBuffer) -> Result<TableFiles> {
        let row_count = sorted_rows.row_count();
        if row_count > table.rows_per_file() {
            return Ok(TableFiles::new(table, self.write_parts(table, 0, sorted_rows)?));
        }
        self.write_single_part(table, EncodedFile::from_rows(table, sorted_rows, 0..row_count)?)
    }

    /// Stores an empty table as one file, from which external readers get the columns.
    pub(crate) fn write_empty_table(&self, table: &TableSchema) -> Result<TableFiles> {
        self.write_single_part(table, EncodedFile::without_rows(table)?)
    }

    fn write_single_part(&self, table: &TableSchema, file: EncodedFile) -> Result<TableFiles> {
        let path = format_table_part_path(table.name, 0, &file.blake3);
        Ok(TableFiles::new(table, vec![self.put_file(path, file)?]))
    }

    fn write_part_stream(
        &self,
        table: &TableSchema,
        next_part: &mut NextPartFn<'_>,
    ) -> Result<TableFiles> {
        let parts = std::iter::from_fn(next_part).enumerate().par_bridge();
        let encoded_parts = parts.map(|(part_index, rows)| {
            Ok((part_index, EncodedFile::from_rows(table, &*rows, 0..rows.row_count())?))
        });
        let files = self.upload_parts(table, encoded_parts)?;
        if files.is_empty() {
            return self.write_empty_table(table);
        }
        Ok(TableFiles::new(table, files))
    }

    /// Stores `sorted_rows` as the parts numbered from `first_part_index` on.
    pub(crate) fn write_parts(
        &self,
        table: &TableSchema,
        first_part_index: usize,
        sorted_rows: &dyn RowBuffer,
    ) -> Result<Vec<DataFile>> {
        let ranges: Vec<Range<usize>> =
            split_range(0..sorted_rows.row_count(), table.rows_per_file()).collect();
        let encoded_parts = ranges.into_par_iter().enumerate().map(|(index, range)| {
            Ok((first_part_index + index, EncodedFile::from_rows(table, sorted_rows, range)?))
        });
        self.upload_parts(table, encoded_parts)
    }

    /// Evaluates and stores `encoded_parts`. Returns the files in order of part index.
    fn upload_parts(
        &self,
        table: &TableSchema,
        encoded_parts: impl ParallelIterator<Item = Result<(usize, EncodedFile)>>,
    ) -> Result<Vec<DataFile>> {
        let mut files: Vec<DataFile> = self.run_with_uploads(table, |upload| {
            encoded_parts.map(|part| part.map(|(index, file)| upload(index, file))).collect()
        })?;
        files.sort_by_key(DataFile::part_index);
        Ok(files)
    }

    /// Calls `encode_files`, and writes the files that it passes on from dedicated I/O threads, so
    /// that no encoder blocks on the store.
    pub(crate) fn run_with_uploads<T>(
        &self,
        table: &TableSchema,
        encode_files: impl FnOnce(&UploadFn<'_>) -> Result<T>,
    ) -> Result<T> {
        let (sender, receiver) = mpsc::sync_channel(0);
        let receiver = Mutex::new(receiver);
        thread::scope(|scope| {
            let io_threads: Vec<_> = (0..rayon::current_num_threads().max(MIN_UPLOAD_THREAD_COUNT))
                .map(|_| scope.spawn(|| self.run_upload_loop(&receiver)))
                .collect();

            // The closure owns `sender`, so the I/O threads exit once this statement ends.
            let result = encode_files(&move |part_index, file: EncodedFile| {
                let path = format_table_part_path(table.name, part_index, &file.blake3);
                let data_file = file.to_data_file(path.clone());
                let upload = PendingUpload { path, bytes: file.bytes };
                sender.send(upload).expect("the receiver outlives the senders");
                data_file
            })?;

            for io_thread in io_threads {
                io_thread.join().expect("an I/O thread does not panic")?;
            }
            Ok(result)
        })
    }

    /// Writes files until the channel closes. After an error it discards the rest, since the
    /// senders would otherwise block forever.
    fn run_upload_loop(&self, receiver: &Mutex<Receiver<PendingUpload>>) -> Result<()> {
        let mut result = Ok(());
        loop {
            let message = lock_mutex(receiver).recv();
            let Ok(PendingUpload { path, bytes }) = message else { return result };
            if result.is_ok() {
                result = self.store.put(&path, bytes);
            }
        }
    }

    /// Stores `file` at `path` and returns its manifest entry.
    pub(crate) fn put_file(&self, path: String, file: EncodedFile) -> Result<DataFile> {
        let data_file = file.to_data_file(path);
        self.store.put(&data_file.path, file.bytes)?;
        Ok(data_file)
    }
}
