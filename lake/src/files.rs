//! Access to a table's files as a whole, for external query engines and existence checks.

use std::collections::BTreeMap;

use bytes::Bytes;
use rayon::prelude::*;

use crate::{DataFile, Error, Lake, Location, Result, TableFiles};

impl Lake {
    /// Returns the absolute path or the URL of `file`, whose content is immutable.
    pub fn resolve_file_location(&self, file: &DataFile) -> Result<String> {
        match self.location() {
            Location::Local(root) => {
                let root = root.canonicalize().map_err(Error::from_io(root))?;
                Ok(root.join(&file.path).display().to_string())
            }
            location @ Location::Remote(_) => {
                Ok(format!("{}/{}", location.to_string().trim_end_matches('/'), file.path))
            }
        }
    }

    /// Whether every file of `tables` exists. Garbage collection deletes unreferenced files.
    pub fn contains_all_files(&self, tables: &BTreeMap<String, TableFiles>) -> Result<bool> {
        Ok(self.find_missing_file(tables)?.is_none())
    }

    /// Returns the path of the first file of `tables` that does not exist.
    pub(crate) fn find_missing_file(
        &self,
        tables: &BTreeMap<String, TableFiles>,
    ) -> Result<Option<String>> {
        let files: Vec<_> = tables.values().flat_map(|table| &table.files).collect();
        let first_failure =
            files.par_iter().find_map_first(|file| match self.store.exists(&file.path) {
                Ok(true) => None,
                Ok(false) => Some(Ok(file.path.clone())),
                Err(error) => Some(Err(error)),
            });
        first_failure.transpose()
    }

    /// Reads all bytes of `file`.
    pub fn read_file(&self, file: &DataFile) -> Result<Bytes> {
        self.store.get_range(&file.path, 0..file.size)
    }
}
