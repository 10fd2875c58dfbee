//! Log compaction: concatenating the small files of an append-only log into one.

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::RecordBatch;
use arrow_select::concat::concat_batches;
use guru_schema::{Row, Table, TableSchema, TimestampMicros};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{
    DataFile, Error, Lake, LockGuard, Result,
    decode::ParquetFile,
    encode::EncodedFile,
    generate_id,
    layout::{FileKind, LogPartName, classify_path},
    logs::{LogListing, get_append_time},
    store::ObjectInfo,
};

/// A log with more small files than this is compacted.
const MAX_SMALL_FILES: usize = 32;
/// The size in bytes from which a file is no longer rewritten.
const LARGE_FILE_SIZE: u64 = 8 << 20;

/// The content of `logs/<name>.json`. Replacing that object commits a compaction.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct LogCompactionState {
    /// The outputs of compactions, oldest first.
    pub(crate) files: Vec<DataFile>,
    /// The paths whose rows are in `files`, with the compaction time. Snapshots may still list
    /// them.
    #[serde(rename = "absorbed")]
    pub(crate) superseded_files: BTreeMap<String, TimestampMicros>,
    /// The latest append time of any compacted part, since `superseded_files` omits deleted files.
    #[serde(default)]
    pub(crate) max_appended_at: TimestampMicros,
}

impl Lake {
    /// Compacts each of `logs` that has many small files. No row changes, and the input files
    /// remain until garbage collection finds them unreferenced.
    pub fn compact_logs(&self, logs: &[TableSchema]) -> Result<()> {
        for log in logs {
            let LogListing { files, duplicate_paths } = self.scan_log(log)?;
            if !duplicate_paths.is_empty() {
                self.mark_duplicates_superseded(&self.lock_history()?, log)?;
            }
            if files.len() - count_leading_large_files(&files) > MAX_SMALL_FILES {
                self.compact_log(&self.lock_history()?, log)?;
            }
        }
        Ok(())
    }

    pub(crate) fn read_compaction_state(&self, log: &TableSchema) -> Result<LogCompactionState> {
        Ok(self.store.get_json(&format_state_path(log))?.unwrap_or_default())
    }

    /// Adds duplicate parts to `superseded_files`, so that listings need not open them and garbage
    /// collection deletes them.
    fn mark_duplicates_superseded(
        &self,
        _history_lock: &LockGuard,
        log: &TableSchema,
    ) -> Result<()> {
        let duplicate_paths = self.scan_log(log)?.duplicate_paths;
        if duplicate_paths.is_empty() {
            return Ok(());
        }
        let mut state = self.read_compaction_state(log)?;
        for path in duplicate_paths {
            state.superseded_files.insert(path, TimestampMicros::now());
        }
        self.store.put_json(&format_state_path(log), &state)
    }

    /// Applies `edit` to all rows of `log`, and stores the result if it differs. The old files are
    /// superseded, and remain until garbage collection finds them unreferenced.
    pub fn rewrite_log<R: Row + Clone + PartialEq>(
        &self,
        log: Table<R>,
        edit: impl FnOnce(&mut Vec<R>),
    ) -> Result<()> {
        let history_lock = self.lock_history()?;
        self.mark_duplicates_superseded(&history_lock, &log.schema)?;
        let old_files = self.scan_log(&log.schema)?.files;
        let old_rows: Vec<R> = self.reader(BTreeMap::new()).read_files(&old_files, None)?;
        let mut rows = old_rows.clone();
        edit(&mut rows);
        if rows == old_rows {
            return Ok(());
        }
        let file = EncodedFile::from_rows(&log.schema, &rows, 0..rows.len())?;
        self.replace_log_files(&history_lock, &log.schema, Vec::new(), old_files, file)
    }

    /// Lists the outputs of compactions that were interrupted before their commit.
    pub(crate) fn list_abandoned_compactions(&self, log: &TableSchema) -> Result<Vec<ObjectInfo>> {
        let mut objects = self.list_log_objects(log)?;
        let state = self.read_compaction_state(log)?;
        objects.retain(|object| {
            classify_path(object.path()) == Some(FileKind::LogFile)
                && LogPartName::parse(object.file_name()).is_none()
                && !state.superseded_files.contains_key(object.path())
                && state.files.iter().all(|file| file.path != object.path())
        });
        Ok(objects)
    }

    fn compact_log(&self, history_lock: &LockGuard, log: &TableSchema) -> Result<()> {
        let mut files = self.scan_log(log)?.files;
        let small_files = files.split_off(count_leading_large_files(&files));
        if small_files.len() < 2 {
            return Ok(());
        }
        let file = self.concatenate_files(log, &small_files)?;
        self.replace_log_files(history_lock, log, files, small_files, file)
    }

    /// Commits a compaction, after which `log` consists of `files`, `new_file` and any later parts.
    fn replace_log_files(
        &self,
        _history_lock: &LockGuard,
        log: &TableSchema,
        mut files: Vec<DataFile>,
        old_files: Vec<DataFile>,
        new_file: EncodedFile,
    ) -> Result<()> {
        // This name does not parse as a part's, so the file is ignored until the state lists it. It
        // sorts before the parts, as its rows do.
        let path = format!("logs/{}/0-{}.parquet", log.name, generate_id());
        files.push(self.put_file(path, new_file)?);

        let objects = self.list_log_objects(log)?;
        let existing_paths: BTreeSet<&str> = objects.iter().map(ObjectInfo::path).collect();
        let mut state = self.read_compaction_state(log)?;
        state.files = files;
        state.superseded_files.retain(|path, _| existing_paths.contains(path.as_str()));
        for file in old_files {
            if let Some(appended_at) = get_append_time(&file) {
                state.max_appended_at = state.max_appended_at.max(appended_at);
            }
            state.superseded_files.insert(file.path, TimestampMicros::now());
        }
        self.store.put_json(&format_state_path(log), &state)
    }

    fn concatenate_files(&self, log: &TableSchema, files: &[DataFile]) -> Result<EncodedFile> {
        let columns: Vec<_> = (log.columns)().iter().map(|column| column.name).collect();
        let file_batches: Vec<Vec<RecordBatch>> = files
            .par_iter()
            .map(|file| ParquetFile::open(&self.store, file)?.read_batches(&columns))
            .collect::<Result<_>>()?;
        let batches = file_batches.concat();
        let rows = concat_batches(&batches[0].schema(), &batches)
            .map_err(|_| Error::SchemaMismatch(log.name.into()))?;
        EncodedFile::from_rows(log, &rows, 0..rows.num_rows())
    }
}

fn count_leading_large_files(files: &[DataFile]) -> usize {
    files.iter().take_while(|file| file.size >= LARGE_FILE_SIZE).count()
}

fn format_state_path(log: &TableSchema) -> String {
    format!("logs/{}.json", log.name)
}
