//! Detecting log parts whose rows a compaction has already copied. They reappear when a lake is
//! copied over an older copy of itself, after the compaction state has dropped their paths.

use std::collections::{BTreeSet, HashMap};

use arrow_array::{RecordBatch, cast::AsArray, types::TimestampMicrosecondType};
use arrow_select::concat::concat_batches;
use guru_schema::TableSchema;
use rayon::prelude::*;

use crate::{DataFile, Error, Lake, Result, decode::ParquetFile};

impl Lake {
    /// Returns the paths of the `candidates` whose rows occur contiguously in one of
    /// `compacted_files`. Every log row has a timestamp in microseconds, so equal rows record the
    /// same event.
    pub(crate) fn find_duplicate_parts(
        &self,
        log: &TableSchema,
        compacted_files: &[DataFile],
        candidates: &[&DataFile],
    ) -> Result<BTreeSet<String>> {
        let mut duplicate_paths = BTreeSet::new();
        if candidates.is_empty() {
            return Ok(duplicate_paths);
        }
        let schema = (log.columns)();
        let columns: Vec<_> = schema.iter().map(|column| column.name).collect();
        let time_column = schema.iter().find(|column| column.type_name() == "timestamp");
        let time_column = time_column.expect("every log has a timestamp column").name;

        let parts = candidates.par_iter().map(|file| self.read_single_batch(file, &columns));
        let parts: Vec<_> = parts.collect::<Result<_>>()?;
        let mut parts_by_first_time = HashMap::<i64, Vec<_>>::new();
        for (file, part) in candidates.iter().zip(parts) {
            let Some(part) = part else { continue };
            let first_time = get_timestamps(&part, time_column)[0];
            parts_by_first_time.entry(first_time).or_default().push((&file.path, part));
        }

        for file in compacted_files {
            // The other columns are decoded only if a timestamp matches.
            let Some(time_batch) = self.read_single_batch(file, &[time_column])? else { continue };
            let timestamps = get_timestamps(&time_batch, time_column);
            if !timestamps.iter().any(|time| parts_by_first_time.contains_key(time)) {
                continue;
            }
            let Some(batch) = self.read_single_batch(file, &columns)? else { continue };
            for (offset, time) in timestamps.iter().enumerate() {
                for (path, part) in parts_by_first_time.get(time).into_iter().flatten() {
                    let row_count = part.num_rows().min(batch.num_rows() - offset);
                    if batch.slice(offset, row_count).columns() == part.columns() {
                        duplicate_paths.insert((*path).clone());
                    }
                }
            }
        }
        Ok(duplicate_paths)
    }

    /// Reads `columns` of `file` as one non-empty batch. A missing or corrupt file gives `None`: it
    /// stays in the log's listing, where readers and `verify` report it.
    fn read_single_batch(&self, file: &DataFile, columns: &[&str]) -> Result<Option<RecordBatch>> {
        let result =
            ParquetFile::open(&self.store, file).and_then(|file| file.read_batches(columns));
        let batches = match result {
            Err(Error::MissingFile(_) | Error::Corrupt { .. }) => return Ok(None),
            result => result?,
        };
        let Some(first_batch) = batches.first() else { return Ok(None) };
        let batch = concat_batches(&first_batch.schema(), &batches).ok();
        Ok(batch.filter(|batch| batch.num_rows() > 0))
    }
}

fn get_timestamps<'a>(batch: &'a RecordBatch, column: &str) -> &'a [i64] {
    batch[column].as_primitive::<TimestampMicrosecondType>().values()
}
