//! Reading the files of `interactions` into `events`, and combining events into `ratings`.
//!
//! A file's events depend only on that file, so a run reads only new and changed files. Whatever
//! depends on all events, or on the current catalogue, is left to [`RatingsBuilder`].
//! [`RatingsUpdate`] gives the same ratings from the previous ones and the new events.

mod checks;
mod confidence;
mod ratings;
mod statistics;
mod times;
mod update;

use std::sync::{
    Mutex,
    atomic::{AtomicI64, Ordering::Relaxed},
};

use foldhash::HashSet;
use guru_schema::{
    ItemId, UserId,
    tables::{Event, EventFile, Key, KeyKind, Rating, Reject},
};

pub use self::{
    checks::check_value_columns,
    ratings::{EventScan, RatingsBuilder},
    statistics::EventStatistics,
    times::find_newest_event,
    update::{RatingsPatch, RatingsUpdate},
};
use crate::{
    InputPart, Result,
    interactions::{self, ITEM, USER, VALUE},
    item_lookup::ItemLookup,
    key_column::KeyColumn,
    key_interner::{KeyInterner, KeyRegistry, allocate_id, hash_key},
    rejects::Rejects,
    settings::IngestSettings,
    tabular::{Column, Row},
    unmapped_ratings::open_interactions,
};

/// Reads files of events in batches, and assigns ids to their users.
pub struct EventReader<'a> {
    items: ItemLookup<'a>,
    item_keys: &'a [Key],
    users: KeyRegistry,
    settings: &'a IngestSettings,
    used_file_ids: HashSet<i32>,
}

/// The text keys of the users of earlier runs, indexed for an [`EventReader`].
pub struct KnownUsers(KeyRegistry);

/// The content of one file, before its new users have ids.
pub struct ParsedFile {
    file: EventFile,
    /// An unknown item has the negative id `!hash`.
    rows: Vec<Rating>,
    new_users: KeyInterner,
    rejects: Vec<Reject>,
    first_unknown_item: Option<UnknownItem>,
}

/// A cell that names an item that no catalogue has listed.
#[derive(Clone, Debug)]
struct UnknownItem {
    /// The file's path or URL.
    location: String,
    line: i64,
    key: String,
}

/// What remains of a [`ParsedFile`] once its events are stored.
#[derive(Debug)]
pub struct FileSummary {
    /// The file's row of `event_files`.
    pub file: EventFile,
    /// The rejected rows.
    pub rejects: Vec<Reject>,
    first_unknown_item: Option<UnknownItem>,
}

impl KnownUsers {
    /// Indexes the user keys among `previous_keys`.
    pub fn new(previous_keys: Vec<Key>) -> Self {
        Self(KeyRegistry::new(KeyKind::User, previous_keys))
    }
}

impl<'a> EventReader<'a> {
    /// Creates a reader of events about `known_items`: those that are or were in the catalogue.
    pub fn new(
        known_items: impl Iterator<Item = ItemId>,
        item_keys: &'a [Key],
        known_users: KnownUsers,
        settings: &'a IngestSettings,
    ) -> Self {
        Self {
            items: ItemLookup::new(known_items, item_keys),
            item_keys,
            users: known_users.0,
            settings,
            used_file_ids: HashSet::default(),
        }
    }

    /// The properties of the catalogue that can change how an unchanged cell is read.
    pub fn get_key_conventions(&self) -> [bool; 3] {
        self.items.get_key_conventions()
    }

    /// Returns the values that stand for `items` in [`EventFile::unknown_items`].
    pub fn hash_items(&self, items: &[ItemId]) -> std::collections::HashSet<i32> {
        let mut hashes: std::collections::HashSet<i32> = items.iter().map(|item| item.0).collect();
        let text_keys = self.item_keys.iter().filter(|key| hashes.contains(&key.id));
        let text_hashes: Vec<i32> = text_keys.map(|key| hash_key(&key.key)).collect();
        hashes.extend(text_hashes);
        hashes
    }

    /// Keeps the ids of `files`, whose events are already stored, from being assigned again.
    pub fn reserve_file_ids<'f>(&mut self, files: impl Iterator<Item = &'f EventFile>) {
        self.used_file_ids.extend(files.map(|file| file.file_id));
    }

    /// Parses `part`, and completes `file` with its statistics. Files can be parsed in parallel.
    pub fn parse_file(&self, part: &InputPart, file: EventFile) -> Result<ParsedFile> {
        let rating_column = Column::optional("rating", "score stars grade book_rating");
        let (reader, unmapped_ratings) =
            open_interactions(part, interactions::build_columns(rating_column))?;
        let item_keys = KeyColumn::new(&reader, ITEM);
        let user_keys = KeyColumn::new(&reader, USER);
        let new_users = KeyInterner::default();
        let first_unknown_line = AtomicI64::new(i64::MAX);
        let first_unknown_item = Mutex::new(None);

        let parse_ids = |row: &Row| {
            unmapped_ratings.record_row(row);
            let item_id = self.items.find_or_hash_item(&item_keys, row)?;
            if item_id.0 < 0 && row.line < first_unknown_line.load(Relaxed) {
                let mut first_item = first_unknown_item.lock().expect("the lock is not poisoned");
                if row.line < first_unknown_line.fetch_min(row.line, Relaxed) {
                    let key = row.get_text(ITEM).into();
                    *first_item =
                        Some(UnknownItem { location: part.to_string(), line: row.line, key });
                }
            }
            let user_text = row.get_value(USER).ok_or("user_id is missing")?;
            let user_id = match self.users.get_id(user_text) {
                Some(id) => id,
                None => new_users.intern_key(user_keys.read_key(row, &self.users)?),
            };
            Ok((UserId(user_id), item_id))
        };
        let mut rejects = Rejects::new(self.settings.max_reject_share);
        let rows = interactions::read_ratings(
            &reader,
            &mut rejects,
            "interactions",
            &self.items,
            &mut |_| {},
            parse_ids,
        )?;
        unmapped_ratings.check_values(&reader)?;

        let has_values = part.settings.has_ratings && reader.has_column(VALUE);
        Ok(ParsedFile {
            file: add_statistics(EventFile { has_values, ..file }, &rows),
            rows,
            new_users,
            rejects: rejects.rows,
            first_unknown_item: first_unknown_item.into_inner().expect("the lock is not poisoned"),
        })
    }

    /// Assigns ids to `files` and their new users, and returns their events sorted by key. Ids are
    /// assigned file by file, so they are the same whether files arrive together or one per run.
    pub fn register_files(&mut self, mut files: Vec<ParsedFile>) -> (Vec<Event>, Vec<FileSummary>) {
        for ParsedFile { file, rows, new_users, .. } in &mut files {
            file.file_id = allocate_id(&file.file, &mut self.used_file_ids);
            self.users.register_keys(std::mem::take(new_users), rows, |row| {
                (row.item_id.0 >= 0).then_some(&mut row.user_id.0)
            });
        }
        files.sort_by_key(|parsed_file| parsed_file.file.file_id);

        let mut events = Vec::with_capacity(files.iter().map(|file| file.rows.len()).sum());
        let mut summaries = Vec::new();
        for ParsedFile { file, rows, rejects, first_unknown_item, .. } in files {
            let known_rows = rows.into_iter().zip(0..).filter(|(row, _)| row.item_id.0 >= 0);
            events.extend(known_rows.map(|(row, position)| Event {
                file_id: file.file_id,
                position,
                user_id: row.user_id,
                item_id: row.item_id,
                value: Some(row.rating).filter(|value| !value.is_nan()),
                occurred_at: row.rated_at,
            }));
            summaries.push(FileSummary { file, rejects, first_unknown_item });
        }
        (events, summaries)
    }

    /// The text keys of the users, including those of earlier runs.
    pub fn user_keys(&self) -> &[Key] {
        self.users.keys()
    }

    /// Returns [`Self::user_keys`].
    pub fn into_user_keys(self) -> Vec<Key> {
        self.users.into_keys()
    }
}

fn add_statistics(file: EventFile, rows: &[Rating]) -> EventFile {
    let unknown_rows = rows.iter().filter(|row| row.item_id.0 < 0);
    let mut unknown_items: Vec<i32> = unknown_rows.map(|row| !row.item_id.0).collect();
    let unknown_events = unknown_items.len() as i64;
    unknown_items.sort_unstable();
    unknown_items.dedup();
    let times = rows.iter().filter_map(|row| row.rated_at);
    EventFile {
        events: rows.len() as i64,
        unknown_events,
        unknown_items,
        oldest_event_at: times.clone().min(),
        newest_event_at: times::find_newest_time(times.map(|time| (time, 1))),
        ..file
    }
}
