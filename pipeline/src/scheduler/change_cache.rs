//! The diffs between the parent snapshot and a run's tables. Several stages need the same ones, and
//! after a withdrawal the two versions of a table share no file.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use anyhow::Result;
use guru_lake::{Reader, TableFiles};
use guru_schema::{Change, ItemIndex, Row, Table};

/// A longer diff is not kept, since it would occupy memory for the rest of the run.
const MAX_CACHED_CHANGES: usize = 1 << 20;

/// The fingerprints of the old and the new version of a table.
type Versions = [Option<String>; 2];

/// Clones share their entries.
#[derive(Clone, Default)]
pub struct ChangeCache(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    /// The changes, for each row type as which the table has been read.
    diffs: HashMap<(TypeId, Versions), Box<dyn Any + Send>>,
    /// The only items whose rows can differ.
    replaced_items: HashMap<Versions, Arc<ItemIndex>>,
}

impl ChangeCache {
    /// Records that `new_files` and `old_files` differ only in the rows about `items`.
    pub fn record_replacement(
        &self,
        old_files: &TableFiles,
        new_files: &TableFiles,
        items: &ItemIndex,
    ) {
        let versions = [old_files, new_files].map(|files| Some(files.fingerprint()));
        self.lock_entries().replaced_items.insert(versions, Arc::new(items.clone()));
    }

    /// Returns the result of `tables.read_changes(base, table)`.
    pub fn read_changes<R: Row + Clone + PartialEq + 'static>(
        &self,
        tables: &Reader,
        base: &Reader,
        table: Table<R>,
    ) -> Result<impl Iterator<Item = Change<R>> + use<R>> {
        let versions = [base, tables]
            .map(|reader| reader.table_files(table.name()).map(TableFiles::fingerprint));
        let items = self.lock_entries().replaced_items.get(&versions).cloned();
        let key = (TypeId::of::<R>(), versions);
        if let Some(entry) = self.lock_entries().diffs.get(&key)
            && let Some(changes) = entry.downcast_ref::<Vec<Change<R>>>()
        {
            return Ok(changes.clone().into_iter());
        }

        let changes: Vec<_> = tables.read_item_changes(base, table, items.as_deref())?.collect();
        if changes.len() <= MAX_CACHED_CHANGES {
            self.lock_entries().diffs.insert(key, Box::new(changes.clone()));
        }
        Ok(changes.into_iter())
    }

    fn lock_entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().expect("no holder of the lock panics")
    }
}
