//! Opening a lake and its snapshots.

use std::{collections::BTreeMap, ops::Deref};

use crate::{
    Error, Location, Manifest, Reader, Result, TableFiles,
    layout::{format_manifest_path, parse_manifest_path},
    store::{ObjectInfo, Store},
};

/// A handle to a lake. Cloning is cheap. Calls block, so async code must use `spawn_blocking`.
#[derive(Clone, Debug)]
pub struct Lake {
    pub(crate) store: Store,
}

/// A published snapshot. It derefs to the [`Reader`] of its tables.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The snapshot's tables, settings and lineage.
    pub manifest: Manifest,
    reader: Reader,
    /// Whether the stored manifest lists a file twice, as older versions of guru allowed.
    /// `manifest` is deduplicated.
    pub(crate) had_duplicate_files: bool,
}

impl Deref for Snapshot {
    type Target = Reader;

    fn deref(&self) -> &Reader {
        &self.reader
    }
}

impl Lake {
    /// Opens a lake for writing, and creates its directory if necessary. Fails if `location`
    /// contains foreign files and no lake.
    pub fn create(location: Location) -> Result<Self> {
        if let Location::Local(root) = &location {
            std::fs::create_dir_all(root).map_err(Error::from_io(root))?;
        }
        let lake = Self::open(location)?;
        lake.check_location()?;
        Ok(lake)
    }

    /// Opens an existing lake.
    pub fn open(location: Location) -> Result<Self> {
        if let Location::Local(root) = &location
            && !root.is_dir()
        {
            return Err(Error::NoSnapshot(location.to_string()));
        }
        Ok(Self { store: Store::open(location)? })
    }

    /// The lake's directory or object store prefix.
    pub fn location(&self) -> &Location {
        &self.store.location
    }

    /// Lists the snapshot numbers in ascending order.
    pub fn list_snapshot_numbers(&self) -> Result<Vec<u64>> {
        let objects = self.list_manifest_objects()?;
        Ok(objects.iter().filter_map(|object| parse_manifest_path(object.path())).collect())
    }

    pub(crate) fn list_manifest_objects(&self) -> Result<Vec<ObjectInfo>> {
        let mut objects = self.store.list("manifests")?;
        objects.retain(|object| parse_manifest_path(object.path()).is_some());
        Ok(objects)
    }

    /// Opens every snapshot, oldest first.
    pub fn list_snapshots(&self) -> Result<Vec<Snapshot>> {
        let mut snapshots = Vec::new();
        for number in self.list_snapshot_numbers()? {
            match self.open_snapshot(number) {
                // It was garbage-collected after the listing.
                Err(Error::Expired(_)) => {}
                result => snapshots.push(result?),
            }
        }
        Ok(snapshots)
    }

    /// Opens the latest snapshot, or returns `None` if there is none.
    pub fn try_latest(&self) -> Result<Option<Snapshot>> {
        loop {
            let Some(&number) = self.list_snapshot_numbers()?.last() else { return Ok(None) };
            match self.open_snapshot(number) {
                // It was replaced and garbage-collected after the listing.
                Err(Error::Expired(_)) => {}
                result => return result.map(Some),
            }
        }
    }

    /// Opens the latest snapshot, or fails with [`Error::NoSnapshot`].
    pub fn latest(&self) -> Result<Snapshot> {
        self.try_latest()?.ok_or_else(|| Error::NoSnapshot(self.location().to_string()))
    }

    /// Opens the snapshot `number`.
    pub fn open_snapshot(&self, number: u64) -> Result<Snapshot> {
        let path = format_manifest_path(number);
        let Some(json) = self.store.get(&path)? else {
            let latest_number = self.list_snapshot_numbers()?.pop().unwrap_or(0);
            if (1..latest_number).contains(&number) {
                return Err(Error::Expired(number));
            }
            return Err(Error::NoSuchSnapshot { lake: self.location().to_string(), number });
        };

        let mut manifest = Manifest::parse(&path, &json)?;
        let mut had_duplicate_files = false;
        for table in manifest.tables.values_mut() {
            had_duplicate_files |= table.remove_duplicate_files();
        }
        let mut reader = self.reader(manifest.tables.clone());
        reader.snapshot_number = Some(number);
        Ok(Snapshot { reader, manifest, had_duplicate_files })
    }

    /// Creates a reader of `tables`, which need not be published.
    pub fn reader(&self, tables: BTreeMap<String, TableFiles>) -> Reader {
        Reader { store: self.store.clone(), tables, snapshot_number: None }
    }
}
