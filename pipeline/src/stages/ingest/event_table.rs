//! The files of the `events` table. A run appends to it, and rewrites only the files that lose rows.

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use guru_lake::{DataFile, Lake, TableFiles};
use guru_schema::{
    Row, Table, UserId,
    tables::{EVENT_FILE_IDS, EVENT_USER_IDS, EVENTS, Event},
};
use rayon::prelude::*;

/// A last file with fewer rows is merged into the next append, which bounds the number of files.
const MIN_FILE_ROWS: u64 = 64 * 1024;

/// A version of `events`.
pub struct EventTable<'a> {
    lake: &'a Lake,
    table: TableFiles,
}

impl<'a> EventTable<'a> {
    /// Starts from `files`, or from an empty table.
    pub fn open(lake: &'a Lake, files: Option<&TableFiles>) -> Result<Self> {
        let table = match files {
            Some(files) => files.clone(),
            None => lake.write(EVENTS, &mut [])?,
        };
        Ok(Self { lake, table })
    }

    pub fn append(&mut self, mut events: Vec<Event>) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        if let Some(last_file) = self.table.files.pop_if(|file| file.row_count < MIN_FILE_ROWS) {
            events.append(&mut self.read_file(EVENTS, &last_file)?);
        }
        self.table.files.extend(self.lake.write(EVENTS, &mut events)?.files);
        Ok(())
    }

    /// Removes the events whose `file_id` is not among `file_ids`.
    pub fn retain_input_files(&mut self, file_ids: &HashSet<i32>) -> Result<()> {
        let filter_file = |file: &DataFile| {
            let mut stored_ids = self.read_file(EVENT_FILE_IDS, file)?;
            stored_ids.dedup();
            stored_ids.dedup_by_key(|row| file_ids.contains(&row.file_id));
            if let [row] = &stored_ids[..] {
                return Ok(Vec::from_iter(file_ids.contains(&row.file_id).then(|| file.clone())));
            }
            let mut events = self.read_file(EVENTS, file)?;
            events.retain(|event| file_ids.contains(&event.file_id));
            Ok(self.lake.write(EVENTS, &mut events)?.files)
        };
        let files: Vec<_> = self.table.files.par_iter().map(filter_file).collect::<Result<_>>()?;
        self.table.files = files.concat();
        Ok(())
    }

    /// Returns those of `user_ids` that have no event.
    pub fn find_users_without_events(&self, user_ids: &[UserId]) -> Result<HashSet<UserId>> {
        let mut user_ids: foldhash::HashSet<UserId> = user_ids.iter().copied().collect();
        for file in &self.table.files {
            if user_ids.is_empty() {
                break;
            }
            for row in self.read_file(EVENT_USER_IDS, file)? {
                user_ids.remove(&row.user_id);
            }
        }
        Ok(user_ids.into_iter().collect())
    }

    /// Calls `map_events` in parallel on the events of each file whose hash is not in `skipped_hashes`.
    pub fn map_files<T: Send>(
        &self,
        skipped_hashes: &[String],
        map_events: impl Fn(&[Event]) -> T + Sync,
    ) -> Result<Vec<T>> {
        let skipped_hashes: HashSet<&String> = skipped_hashes.iter().collect();
        let files =
            self.table.files.par_iter().filter(|file| !skipped_hashes.contains(&file.blake3));
        files.map(|file| Ok(map_events(&self.read_file(EVENTS, file)?))).collect()
    }

    pub fn list_file_hashes(&self) -> Vec<String> {
        self.table.files.iter().map(|file| file.blake3.clone()).collect()
    }

    pub fn row_count(&self) -> u64 {
        self.table.files.iter().map(|file| file.row_count).sum()
    }

    pub fn into_files(mut self) -> Result<TableFiles> {
        self.table.files.retain(|file| file.row_count > 0);
        if self.table.files.is_empty() {
            return Ok(self.lake.write(EVENTS, &mut [])?);
        }
        self.table.row_count = self.row_count();
        self.table.interleaved = self.table.files.len() > 1;
        Ok(self.table)
    }

    fn read_file<R: Row>(&self, table: Table<R>, file: &DataFile) -> Result<Vec<R>> {
        let files = TableFiles {
            columns: self.table.columns.clone(),
            row_count: file.row_count,
            files: vec![file.clone()],
            interleaved: false,
        };
        let reader = self.lake.reader(BTreeMap::from([(table.name().into(), files)]));
        Ok(reader.read_unordered(table)?)
    }
}
