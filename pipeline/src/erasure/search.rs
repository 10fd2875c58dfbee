//! Finding the snapshots and files that hold given users.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use anyhow::Result;
use guru_lake::{DataFile, Lake, Manifest, Reader, Snapshot, TableFiles};
use guru_schema::tables::{KEYS, KeyKind, LABELS, LOGS, REJECTS, RUNS};

use super::{
    quotes::quotes_key,
    rewrite::{find_user_column, has_user_rows},
};

/// Where the users are in a lake.
#[derive(Default)]
pub(super) struct SearchResult {
    /// The snapshots that hold none of the users.
    pub clean_snapshots: BTreeSet<u64>,
    /// The others, and those that an unfinished erasure must delete.
    pub expired_snapshots: BTreeSet<u64>,
    /// The users' rows in each table of the latest snapshot, and in each log.
    pub row_counts: BTreeMap<String, u64>,
    /// The files that hold those rows.
    pub rewritten_paths: Vec<String>,
    pub found_keys: HashSet<String>,
    /// If the latest snapshot expires, its successor, with only the files that need no rewrite.
    pub next_manifest: Option<Manifest>,
}

/// Searches every snapshot and log of `lake` for the users with `keys`.
pub(super) fn search_lake(lake: &Lake, keys: &[String]) -> Result<SearchResult> {
    let mut searcher = Searcher::new(lake, keys);
    let erased_keys = lake.read_erased_keys()?;
    let mut result = SearchResult::default();
    result.expired_snapshots.extend(erased_keys.pending_snapshots().into_iter().flatten());

    let snapshots = lake.list_snapshots()?;
    let mut matches = Vec::new();
    for snapshot in &snapshots {
        matches = searcher.search_snapshot(snapshot)?;
        let number = snapshot.manifest.snapshot;
        if matches.is_empty() {
            result.clean_snapshots.insert(number);
        } else {
            result.expired_snapshots.insert(number);
        }
    }
    // A log may have grown since the latest snapshot.
    for log in [LABELS.schema, RUNS.schema] {
        matches.retain(|file_match| file_match.table_name != log.name);
        let files = lake.list_log_files(&log)?;
        matches.extend(searcher.search_table(log.name, &files, &UserIds::new())?);
    }
    if let Some(latest) = snapshots.last()
        && result.expired_snapshots.contains(&latest.manifest.snapshot)
    {
        result.next_manifest = Some(build_next_manifest(lake, &latest.manifest, &matches)?);
    }
    for FileMatch { table_name, path, row_count } in matches {
        result.rewritten_paths.push(path);
        *result.row_counts.entry(table_name).or_default() += row_count;
    }
    result.found_keys = searcher.found_keys.into_iter().map(String::from).collect();
    Ok(result)
}

fn build_next_manifest(lake: &Lake, latest: &Manifest, matches: &[FileMatch]) -> Result<Manifest> {
    let rewritten_paths: HashSet<&str> = matches.iter().map(|file| file.path.as_str()).collect();
    let mut manifest = Manifest { snapshot: latest.snapshot + 1, ..latest.clone() };
    for log in LOGS {
        let files = lake.list_log_files(log)?;
        // An empty log keeps its file without rows.
        if files.row_count > 0 {
            manifest.tables.insert(log.name.into(), files);
        }
    }
    let stage_outputs = manifest.stages.iter_mut().flat_map(|stage| stage.outputs.values_mut());
    for table in manifest.tables.values_mut().chain(stage_outputs) {
        table.files.retain(|file| !rewritten_paths.contains(file.path.as_str()));
    }
    Ok(manifest)
}

/// The key of each searched user, by the id that the user has in one snapshot.
type UserIds<'a> = BTreeMap<i32, &'a str>;

/// A file that holds rows of the users.
struct FileMatch {
    table_name: String,
    path: String,
    row_count: u64,
}

/// Reads each file once, although many snapshots share it.
struct Searcher<'a> {
    lake: &'a Lake,
    keys: &'a [String],
    /// By the fingerprint of the `keys` table.
    user_ids: HashMap<String, UserIds<'a>>,
    /// By the file's path and the ids that were searched for.
    row_counts: HashMap<(String, UserIds<'a>), u64>,
    found_keys: HashSet<&'a str>,
}

impl<'a> Searcher<'a> {
    fn new(lake: &'a Lake, keys: &'a [String]) -> Self {
        Self {
            lake,
            keys,
            user_ids: HashMap::new(),
            row_counts: HashMap::new(),
            found_keys: HashSet::new(),
        }
    }

    fn search_snapshot(&mut self, snapshot: &Snapshot) -> Result<Vec<FileMatch>> {
        let user_ids = self.resolve_user_ids(snapshot)?;
        let mut matches = Vec::new();
        for (name, table) in &snapshot.manifest.tables {
            if name != REJECTS.name() {
                matches.extend(self.search_table(name, table, &user_ids)?);
            }
        }
        for stage in snapshot.manifest.stages.iter().filter(|stage| has_user_rows(stage)) {
            if let Some(rejects) = stage.outputs.get(REJECTS.name()) {
                matches.extend(self.search_table(REJECTS.name(), rejects, &user_ids)?);
            }
        }
        Ok(matches)
    }

    /// A text key has its id in the `keys` table. A number is its own id, unless that id is assigned
    /// to another user's text key.
    fn resolve_user_ids(&mut self, snapshot: &Snapshot) -> Result<UserIds<'a>> {
        let fingerprint = snapshot.table_files(KEYS.name()).map_or_default(TableFiles::fingerprint);
        if let Some(user_ids) = self.user_ids.get(&fingerprint) {
            return Ok(user_ids.clone());
        }

        let mut user_ids = UserIds::new();
        for key in self.keys {
            if let Ok(id) = key.parse::<i32>()
                && id.to_string() == *key
            {
                user_ids.insert(id, key);
            }
        }
        let keys: HashSet<&'a str> = self.keys.iter().map(String::as_str).collect();
        for row in snapshot.read(KEYS)?.iter().filter(|row| row.kind == KeyKind::User) {
            match keys.get(row.key.as_str()) {
                Some(&key) => user_ids.insert(row.id, key),
                None => user_ids.remove(&row.id),
            };
        }
        self.user_ids.insert(fingerprint, user_ids.clone());
        Ok(user_ids)
    }

    fn search_table(
        &mut self,
        name: &str,
        table: &TableFiles,
        user_ids: &UserIds<'a>,
    ) -> Result<Vec<FileMatch>> {
        let mut matches = Vec::new();
        for file in &table.files {
            let cache_key = (file.path.clone(), user_ids.clone());
            let row_count = match self.row_counts.get(&cache_key) {
                Some(&row_count) => row_count,
                None => self.count_rows(name, table, file, user_ids)?,
            };
            self.row_counts.insert(cache_key, row_count);
            if row_count > 0 {
                matches.push(FileMatch {
                    table_name: name.into(),
                    path: file.path.clone(),
                    row_count,
                });
            }
        }
        Ok(matches)
    }

    fn count_rows(
        &mut self,
        name: &str,
        table: &TableFiles,
        file: &DataFile,
        user_ids: &UserIds<'a>,
    ) -> Result<u64> {
        let mut row_count = 0;
        if let Some(column) = find_user_column(table) {
            for (id, count) in
                self.lake.count_ids(file, column, &|id| user_ids.contains_key(&id))?
            {
                self.found_keys.insert(user_ids[&id]);
                row_count += count;
            }
            return Ok(row_count);
        }

        let single_file = TableFiles {
            columns: Vec::new(),
            row_count: file.row_count,
            files: vec![file.clone()],
            interleaved: false,
        };
        let reader = self.lake.reader(BTreeMap::from([(name.into(), single_file)]));
        for text in read_user_texts(&reader, name)? {
            if let Some(key) = self.keys.iter().find(|key| text.contains_key(key)) {
                self.found_keys.insert(key);
                row_count += 1;
            }
        }
        Ok(row_count)
    }
}

/// A value that may hold a user's key.
enum UserText {
    Key(String),
    Message(String),
}

impl UserText {
    fn contains_key(&self, key: &str) -> bool {
        match self {
            Self::Key(text) => text == key,
            Self::Message(message) => quotes_key(message, key),
        }
    }
}

/// Reads the values of the table `name` that may hold a user's key. Most tables have none.
fn read_user_texts(reader: &Reader, name: &str) -> Result<Vec<UserText>> {
    Ok(if name == KEYS.name() {
        let user_keys = reader.read(KEYS)?.into_iter().filter(|row| row.kind == KeyKind::User);
        user_keys.map(|row| UserText::Key(row.key)).collect()
    } else if name == LABELS.name() {
        reader.read(LABELS)?.into_iter().map(|row| UserText::Key(row.labeller)).collect()
    } else if name == REJECTS.name() {
        reader.read(REJECTS)?.into_iter().map(|row| UserText::Message(row.reason)).collect()
    } else if name == RUNS.name() {
        reader.read(RUNS)?.into_iter().filter_map(|row| row.error).map(UserText::Message).collect()
    } else {
        Vec::new()
    })
}
