//! Selects the rows of a bulk file that the catalogue needs.

use std::{
    collections::BTreeSet,
    io::{self, BufRead},
    path::Path,
};

use guru_parsers::imdb::{BULK_FILES, BulkParser};
use guru_schema::tables::Outcome;

use crate::{
    local_files::open_decompressed,
    record::ResourceResult,
    resource::{ResourceKey, ResourceKind},
    source_api::{Frontier, SourceConfig},
    state::CrawlState,
    target::CrawlTarget,
};

/// The file that is keyed by person id. The others are keyed by title id.
const PEOPLE_FILE: &str = BULK_FILES[3];

pub fn list_file_keys() -> Vec<ResourceKey> {
    BULK_FILES.iter().map(|&name| ResourceKey::new(ResourceKind::BulkFile, name)).collect()
}

/// Selects the rows of one file by the id in their first column.
pub struct RowFilter {
    key: ResourceKey,
    row_ids: BTreeSet<String>,
    /// A hash of the file's version and `row_ids`.
    version: String,
}

impl RowFilter {
    /// Selects the titles of `targets`, or in the people file everyone that the other files credit.
    pub fn new(
        file_name: &str,
        file_version: &str,
        frontier: &Frontier,
        config: &SourceConfig,
        targets: &[CrawlTarget],
    ) -> Self {
        let row_ids: BTreeSet<String> = if file_name == PEOPLE_FILE {
            let state = frontier.get_state(config);
            list_file_keys()
                .iter()
                .filter_map(|key| state.get_stored_result(key))
                .flat_map(|result| result.outlinks.clone())
                .collect()
        } else {
            targets
                .iter()
                .filter_map(|target| frontier.resolve_target(config, target).ids.remove("imdb"))
                .collect()
        };
        let hash = blake3::hash(format!("{file_version} {row_ids:?}").as_bytes());
        Self {
            key: ResourceKey::new(ResourceKind::BulkFile, file_name),
            row_ids,
            version: hash.to_hex()[..16].into(),
        }
    }

    pub fn key(&self) -> &ResourceKey {
        &self.key
    }

    pub fn is_empty(&self) -> bool {
        self.row_ids.is_empty()
    }

    /// The stored result, if it was produced by an identical filter.
    pub fn find_matching_result<'a>(&self, state: &'a CrawlState) -> Option<&'a ResourceResult> {
        let result = state.get_stored_result(&self.key)?;
        (result.version.as_ref() == Some(&self.version)).then_some(result)
    }

    /// Returns a result with `outcome`, and the header and the selected rows of the file at `path`.
    pub fn read_rows(self, path: &Path, outcome: Outcome) -> io::Result<(ResourceResult, Vec<u8>)> {
        let mut stream = open_decompressed(path)?;
        let mut rows = Vec::new();
        stream.read_until(b'\n', &mut rows)?;
        // This validates the header.
        BulkParser::default().parse_file(&*rows).map_err(io::Error::other)?;

        let row_ids: foldhash::HashSet<&[u8]> = self.row_ids.iter().map(String::as_bytes).collect();
        let mut line = Vec::new();
        while stream.read_until(b'\n', &mut line)? > 0 {
            if line.split(|&byte| byte == b'\t').next().is_some_and(|id| row_ids.contains(id)) {
                rows.extend_from_slice(&line);
            }
            line.clear();
        }

        let outlinks =
            if self.key.name == PEOPLE_FILE { Vec::new() } else { find_person_ids(&rows) };
        let version = Some(self.version);
        Ok((ResourceResult { outlinks, version, ..ResourceResult::new(self.key, outcome) }, rows))
    }
}

/// Returns the distinct values in `rows` that have the prefix of a person id, sorted.
fn find_person_ids(rows: &[u8]) -> Vec<String> {
    let person_ids: BTreeSet<&str> = rows
        .split(|byte| b"\t,\r\n".contains(byte))
        .filter_map(|value| str::from_utf8(value).ok())
        .filter(|value| value.starts_with("nm"))
        .collect();
    person_ids.into_iter().map(str::to_owned).collect()
}
