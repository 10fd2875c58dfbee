//! Append-only logs. Each append writes one file, called a part, which is later
//! [compacted](Lake::compact_logs).

use std::collections::{BTreeMap, BTreeSet};

use guru_schema::{Row, Table, TableSchema, TimestampMicros};

use crate::{
    DataFile, Error, Lake, Result, TableFiles,
    encode::{EncodedFile, RowBuffer},
    layout::LogPartName,
    log_compaction::LogCompactionState,
    sort::sort_rows,
    store::ObjectInfo,
};

/// The files of a log.
pub(crate) struct LogListing {
    /// The files that together contain each row once, oldest first.
    pub(crate) files: Vec<DataFile>,
    /// The paths of parts whose rows are compacted, but which the compaction state does not list.
    pub(crate) duplicate_paths: BTreeSet<String>,
}

impl Lake {
    /// Sorts `rows` by key and appends them to `log`. They are durable when this returns.
    pub fn append_log<R: Row>(&self, log: Table<R>, rows: &mut [R]) -> Result<()> {
        sort_rows(rows);
        self.write_log_part(&log.schema, &&*rows)
    }

    fn write_log_part(&self, log: &TableSchema, rows: &dyn RowBuffer) -> Result<()> {
        if rows.row_count() == 0 {
            return Ok(());
        }
        let appended_at = self.get_next_append_time(log)?;
        let file = EncodedFile::from_rows(log, rows, 0..rows.row_count())?;
        let name = LogPartName { appended_at, row_count: file.row_count, blake3: &file.blake3 };
        self.put_file(name.to_path(log.name), file)?;
        Ok(())
    }

    /// Returns the timestamp for a new part's name: the current time, or just after the newest part
    /// if that is later, so that names sort in append order after the clock is set back.
    fn get_next_append_time(&self, log: &TableSchema) -> Result<TimestampMicros> {
        let objects = self.list_log_objects(log)?;
        let names = objects.iter().filter_map(|object| LogPartName::parse(object.file_name()));
        Ok(names
            .map(|name| TimestampMicros(name.appended_at.0 + 1))
            .fold(TimestampMicros::now(), TimestampMicros::max))
    }

    /// Returns the current files of `log`, oldest first, for a manifest or a stage's inputs. For an
    /// empty log, this writes a file with no rows.
    pub fn prepare_log_files(&self, log: &TableSchema) -> Result<TableFiles> {
        let files = self.list_log_files(log)?;
        if files.row_count == 0 { self.write_empty_table(log) } else { Ok(files) }
    }

    /// Like [`Self::prepare_log_files`], but read-only, so an empty log has no file.
    pub fn list_log_files(&self, log: &TableSchema) -> Result<TableFiles> {
        Ok(TableFiles::new(log, self.scan_log(log)?.files))
    }

    /// Reads every row of `log`, oldest file first.
    pub fn read_log<R: Row>(&self, log: Table<R>) -> Result<Vec<R>> {
        match self.read_log_once(log) {
            // A part was compacted and garbage-collected after the listing.
            Err(Error::MissingFile(_)) => self.read_log_once(log),
            result => result,
        }
    }

    fn read_log_once<R: Row>(&self, log: Table<R>) -> Result<Vec<R>> {
        let files = self.scan_log(&log.schema)?.files;
        self.reader(BTreeMap::new()).read_files(&files, None)
    }

    /// Lists every object in the directory of `log`, including compacted parts and foreign files.
    pub(crate) fn list_log_objects(&self, log: &TableSchema) -> Result<Vec<ObjectInfo>> {
        self.store.list(&format!("logs/{}", log.name))
    }

    pub(crate) fn scan_log(&self, log: &TableSchema) -> Result<LogListing> {
        // The listing precedes the read of the compaction state. Otherwise: a reader finds no
        // state, a compaction runs, its inputs are garbage-collected, and the listing lacks their
        // rows.
        let objects = self.list_log_objects(log)?;
        let LogCompactionState { mut files, superseded_files, max_appended_at } =
            self.read_compaction_state(log)?;

        let directory = format!("logs/{}/", log.name);
        let mut parts = Vec::new();
        for object in &objects {
            let path = object.path();
            if let Some(name) = path.strip_prefix(&directory).and_then(LogPartName::parse)
                && !superseded_files.contains_key(path)
            {
                parts.push(DataFile {
                    path: path.into(),
                    row_count: name.row_count,
                    size: object.size,
                    blake3: name.blake3.into(),
                    key_range: None,
                });
            }
        }

        // A part appended after the last compaction cannot be in it, so usually no file is opened.
        // An older part may still be new, after a slow upload or with a slow clock, so its rows are
        // compared.
        let compacted_until =
            superseded_files.into_values().fold(max_appended_at, TimestampMicros::max);
        let candidates: Vec<_> =
            parts.iter().filter(|part| get_append_time(part) <= Some(compacted_until)).collect();
        let duplicate_paths = self.find_duplicate_parts(log, &files, &candidates)?;
        files.extend(parts.into_iter().filter(|part| !duplicate_paths.contains(&part.path)));
        Ok(LogListing { files, duplicate_paths })
    }
}

/// Returns the time at which `file` was appended, or `None` for the output of a compaction.
pub(crate) fn get_append_time(file: &DataFile) -> Option<TimestampMicros> {
    LogPartName::parse(file.file_name()).map(|name| name.appended_at)
}
