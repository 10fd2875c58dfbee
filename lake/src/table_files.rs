//! A manifest's entry for one table: its columns and Parquet files.

use std::collections::{BTreeMap, HashSet};

use guru_schema::TableSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    layout::{is_data_file_name, is_table_name},
};

/// The files of a table, or of one stage's part of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableFiles {
    /// Each column's name and type.
    pub columns: Vec<(String, String)>,
    /// The total number of rows in `files`.
    #[serde(rename = "rows")]
    pub row_count: u64,
    /// The files. An empty table has one, with no rows.
    pub files: Vec<DataFile>,
    /// Whether the key ranges of `files` may overlap. Each file is sorted by key.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub interleaved: bool,
}

/// One Parquet file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    /// The path relative to the lake.
    pub path: String,
    /// The number of rows.
    #[serde(rename = "rows")]
    pub row_count: u64,
    /// The file size in bytes.
    #[serde(rename = "bytes")]
    pub size: u64,
    /// The BLAKE3 hash of the content, in hexadecimal.
    pub blake3: String,
    /// The least and the greatest value of the first key column, if that is a 32-bit integer. A
    /// lookup does not open a file whose range excludes its keys. Absent before lake format 3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_range: Option<[i32; 2]>,
}

impl DataFile {
    /// The last component of `path`.
    pub(crate) fn file_name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl TableFiles {
    pub(crate) fn new(table: &TableSchema, files: Vec<DataFile>) -> Self {
        let columns = (table.columns)()
            .iter()
            .map(|column| (column.name.into(), column.type_name()))
            .collect();
        Self {
            columns,
            row_count: files.iter().map(|file| file.row_count).sum(),
            files,
            interleaved: false,
        }
    }

    /// A hash of the table's content.
    pub fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for file in &self.files {
            hasher.update(file.blake3.as_bytes());
        }
        hasher.finalize().to_string()
    }

    /// Keeps the first entry of each file, and returns whether there were others.
    pub(crate) fn remove_duplicate_files(&mut self) -> bool {
        let entry_count = self.files.len();
        let mut paths = HashSet::new();
        self.files.retain(|file| paths.insert(file.path.clone()));
        let had_duplicates = self.files.len() < entry_count;
        if had_duplicates {
            self.row_count = self.files.iter().map(|file| file.row_count).sum();
        }
        had_duplicates
    }

    /// Returns the reason why this is not a valid entry for the table `name`, if there is one.
    pub(crate) fn find_violation(&self, name: &str) -> Option<String> {
        if !is_table_name(name) {
            return Some("has a name that is not made of letters, digits and `_`".into());
        }
        if self.files.is_empty() {
            return Some("has no file".into());
        }
        let mut file_names = HashSet::new();
        for DataFile { path, .. } in &self.files {
            let file_name = match path.split('/').collect::<Vec<_>>()[..] {
                ["tables" | "logs", table, file_name] if table == name => file_name,
                _ => return Some(format!("lists {path}, which is outside its directory")),
            };
            if !is_data_file_name(file_name) {
                return Some(format!("lists {path}, which is not named as a data file"));
            }
            if !file_names.insert(file_name) {
                return Some(format!("lists {path} twice"));
            }
        }
        let row_count: u64 = self.files.iter().map(|file| file.row_count).sum();
        if row_count != self.row_count {
            return Some(format!(
                "has `rows` = {}, but its files have {row_count}",
                self.row_count
            ));
        }
        None
    }

    /// Merges stages' `parts` into whole tables. Parts of one table must have the same columns,
    /// because DuckDB and Spark would silently drop those that differ. Files are content-addressed,
    /// so two stages that write the same rows produce the same file, which is listed once.
    pub fn merge_parts<'a>(
        parts: impl IntoIterator<Item = (&'a String, &'a Self)>,
    ) -> Result<BTreeMap<String, Self>> {
        let mut tables = BTreeMap::<String, Self>::new();
        for (name, part) in parts {
            match tables.get_mut(name) {
                Some(table) if table.columns != part.columns => {
                    return Err(Error::SchemaMismatch(name.clone()));
                }
                Some(_) if part.row_count == 0 => {}
                Some(table) if table.row_count > 0 => {
                    table.row_count += part.row_count;
                    table.interleaved |= part.interleaved;
                    table.files.extend_from_slice(&part.files);
                    table.remove_duplicate_files();
                }
                _ => {
                    tables.insert(name.clone(), part.clone());
                }
            }
        }
        Ok(tables)
    }
}
