//! Brings `events` up to date with the files of `interactions`, reading only those that changed.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use guru_ingest::{
    events::{EventReader, FileSummary, check_value_columns},
    settings::{IngestSettings, InputFile},
};
use guru_lake::{Reader, TableFiles};
use guru_schema::{ItemId, UserId, tables::*};
use rayon::prelude::*;
use serde_json::json;

use super::event_table::EventTable;
use crate::{
    CODE_FINGERPRINT,
    erasure::UserFilter,
    format_count,
    scheduler::{ListedFile, StageContext},
};

/// The size in bytes after which a batch of files is closed. A batch's events are in memory at once.
const BATCH_SIZE: u64 = 64 << 20;

/// The results of the stage's last build that concern `interactions`.
#[derive(Default)]
pub struct StoredEvents {
    table: Option<TableFiles>,
    files: Vec<EventFile>,
    rejects: Vec<Reject>,
}

impl StoredEvents {
    pub fn load(last_build: &Reader) -> Result<Self> {
        let Some(table) = last_build.table_files(EVENTS.name()) else { return Ok(Self::default()) };
        Ok(Self {
            table: Some(table.clone()),
            files: last_build.read(EVENT_FILES)?,
            rejects: last_build.read(REJECTS)?,
        })
    }
}

/// The rows that [`EventUpdate::apply`] returns for the stage to write.
pub struct EventOutput {
    pub table: TableFiles,
    pub files: Vec<EventFile>,
    pub user_keys: Vec<Key>,
    pub rejects: Vec<Reject>,
}

/// A file that must be read, with the part of its `event_files` row that is known beforehand.
type PendingFile<'a> = (&'a ListedFile, EventFile);

/// One build of `events`.
pub struct EventUpdate<'a> {
    pub context: &'a StageContext<'a>,
    pub input: &'a InputFile,
    pub settings: &'a IngestSettings,
    pub reader: EventReader<'a>,
    pub stored: StoredEvents,
    /// The items that no earlier catalogue has listed.
    pub new_items: &'a [ItemId],
}

impl<'a> EventUpdate<'a> {
    pub fn apply(mut self) -> Result<EventOutput> {
        let (mut files, pending_files) = self.partition_files()?;
        let has_dropped_file = files.len() < self.stored.files.len();
        let stored_table = self.stored.table.as_ref().filter(|_| !files.is_empty());
        let mut table = EventTable::open(self.context.lake, stored_table)?;
        if has_dropped_file && !files.is_empty() {
            table.retain_input_files(&files.iter().map(|file| file.file_id).collect())?;
        }
        let kept_names: HashSet<&str> = files.iter().map(|file| &*file.file).collect();
        let mut rejects = std::mem::take(&mut self.stored.rejects);
        rejects.retain(|reject| kept_names.contains(&*reject.file));

        self.reader.reserve_file_ids(files.iter());
        let user_filter = UserFilter::load(self.context.lake)?;
        let summaries = self.read_files(&pending_files, &mut table, &user_filter)?;
        self.check_new_files(&summaries)?;
        tracing::info!(
            "{}: read {} of {} files",
            self.input.file,
            summaries.len(),
            summaries.len() + files.len()
        );
        self.context.progress.cancellation.check()?;

        for summary in summaries {
            files.push(summary.file);
            rejects.extend(summary.rejects);
        }
        files.sort_by_key(|file| file.position);
        check_value_columns(&files)?;
        warn_about_lost_events(&self.stored.files, &files);

        let mut user_keys = self.reader.into_user_keys();
        if has_dropped_file || self.stored.table.is_none() {
            let user_ids = Vec::from_iter(user_keys.iter().map(|key| UserId(key.id)));
            let absent_users = table.find_users_without_events(&user_ids)?;
            user_keys.retain(|key| !absent_users.contains(&UserId(key.id)));
        }
        user_filter.remove_keys(&mut user_keys);
        user_filter.redact_rejects(&mut rejects);
        Ok(EventOutput { table: table.into_files()?, files, user_keys, rejects })
    }

    /// Returns the files whose stored events are still valid, and those that must be read.
    fn partition_files(&self) -> Result<(Vec<EventFile>, Vec<PendingFile<'a>>)> {
        let method = json!([
            CODE_FINGERPRINT,
            self.input.to_parser_settings(),
            self.settings.max_reject_share,
            self.reader.get_key_conventions()
        ])
        .to_string();
        let stored_files = index_by_name(&self.stored.files);
        let new_item_hashes = self.reader.hash_items(self.new_items);
        let has_new_item = |file: &EventFile| {
            !new_item_hashes.is_empty()
                && file.unknown_items.iter().any(|hash| new_item_hashes.contains(hash))
        };

        let mut kept_files = Vec::new();
        let mut pending_files = Vec::new();
        for (listed_file, position) in self.context.list_input(self.input)?.iter().zip(0..) {
            let ListedFile { name, fingerprint, input, .. } = listed_file;
            let hash = blake3::hash(format!("{method}{fingerprint}").as_bytes());
            let digest = hash.to_hex()[..32].to_owned();
            let input = input.clone();
            match stored_files.get(name.as_str()) {
                Some(&file)
                    if file.digest == digest && !self.context.is_forced && !has_new_item(file) =>
                {
                    kept_files.push(EventFile { position, input, ..file.clone() });
                }
                _ => {
                    let file = name.clone();
                    let row = EventFile { position, input, file, digest, ..EventFile::default() };
                    pending_files.push((listed_file, row));
                }
            }
        }
        Ok((kept_files, pending_files))
    }

    /// Appends the events of `pending_files` to `table`.
    fn read_files(
        &mut self,
        mut pending_files: &[PendingFile],
        table: &mut EventTable,
        user_filter: &UserFilter,
    ) -> Result<Vec<FileSummary>> {
        let mut summaries = Vec::new();
        while !pending_files.is_empty() {
            self.context.progress.cancellation.check()?;
            let batch = take_batch(&mut pending_files);
            let parse_file = |(listed_file, row): &PendingFile| {
                Ok(self.reader.parse_file(&listed_file.fetch_part(self.input)?, row.clone())?)
            };
            // Collected first, so that the error of the first invalid file is the one reported.
            let results: Vec<Result<_>> = batch.par_iter().map(parse_file).collect();
            let parsed_files = results.into_iter().collect::<Result<_>>()?;

            let (mut events, batch_summaries) = self.reader.register_files(parsed_files);
            user_filter.remove_rows(&mut events, self.reader.user_keys(), |event| event.user_id);
            table.append(events)?;
            summaries.extend(batch_summaries);
        }
        Ok(summaries)
    }

    /// Checks the files that no earlier build has accepted with the same content and settings.
    fn check_new_files(&self, summaries: &[FileSummary]) -> Result<()> {
        let stored_files = index_by_name(&self.stored.files);
        let is_new = |summary: &&FileSummary| !contains_version(&stored_files, &summary.file);
        Ok(self.reader.check_unknown_items(&Vec::from_iter(summaries.iter().filter(is_new)))?)
    }
}

fn index_by_name(files: &[EventFile]) -> HashMap<&str, &EventFile> {
    files.iter().map(|file| (&*file.file, file)).collect()
}

/// Returns those of `files` that `other_files` lacks, or has with another digest.
fn subtract_files<'a>(files: &'a [EventFile], other_files: &[EventFile]) -> Vec<&'a EventFile> {
    let other_files = index_by_name(other_files);
    files.iter().filter(|file| !contains_version(&other_files, file)).collect()
}

fn contains_version(files_by_name: &HashMap<&str, &EventFile>, file: &EventFile) -> bool {
    files_by_name.get(&*file.file).is_some_and(|other_file| other_file.digest == file.digest)
}

/// Removes and returns the first files that reach [`BATCH_SIZE`].
fn take_batch<'a, 'b>(files: &mut &'a [PendingFile<'b>]) -> &'a [PendingFile<'b>] {
    let mut size = 0;
    let last_index = files.iter().position(|(file, _)| {
        size += file.size;
        size >= BATCH_SIZE
    });
    let (batch, remaining_files) =
        files.split_at(last_index.map_or(files.len(), |index| index + 1));
    *files = remaining_files;
    batch
}

/// Warns about earlier files that are gone or changed, unless the new files overlap them in time, as
/// after a rewrite or a compaction. The `rows` audit misses this while the total stays about the same.
fn warn_about_lost_events(previous_files: &[EventFile], files: &[EventFile]) {
    let new_files = subtract_files(files, previous_files);
    let oldest_time = new_files.iter().filter_map(|file| file.oldest_event_at).min();
    let newest_time = new_files.iter().filter_map(|file| file.newest_event_at).max();
    let mut lost_files = subtract_files(previous_files, files);
    lost_files.retain(|file| {
        let is_disjoint = file.newest_event_at < oldest_time || newest_time < file.oldest_event_at;
        file.events > 0 && (new_files.is_empty() || is_disjoint)
    });
    if let Some(first_file) = lost_files.first() {
        tracing::warn!(
            "{} earlier files of `interactions`, starting with {}, are gone or were overwritten, \
             so their {} events no longer count. To keep the history, add each day's events as a \
             new file in one directory",
            lost_files.len(),
            first_file.file,
            format_count(lost_files.iter().map(|file| file.events).sum::<i64>())
        );
    }
}
