//! Exporting every item's list of similar items to one file.

mod destination;
mod writers;

use std::{borrow::Cow, io, path::Path};

use guru_recommend::{Recommender, SimilarQuery};
use guru_schema::ItemId;
use serde::Serialize;

use self::{destination::Destination, writers::create_writer};

/// The number of lists that are in memory at once.
const BATCH_ITEM_COUNT: usize = 2048;

/// A failure to export.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error("cannot tell the format of {0}; its name must end in .parquet, .csv or .jsonl")]
    UnknownFormat(String),
    #[error("cannot write to {0}; give a path, or an s3://, gs:// or az:// URL")]
    UnsupportedUrl(String),
    #[error("cannot write {location}")]
    Write { location: String, source: io::Error },
    // Not transparent, so that the cause chain shows whether the error is retryable.
    #[error("cannot export")]
    Lake(#[from] guru_lake::Error),
}

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Format {
    Parquet,
    Csv,
    JsonLines,
}

impl Format {
    fn from_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "parquet" => Some(Self::Parquet),
            "csv" => Some(Self::Csv),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            _ => None,
        }
    }
}

/// One entry of one item's list.
#[derive(Serialize)]
struct ExportRow<'a> {
    key: Cow<'a, str>,
    rank: i32,
    similar_key: Cow<'a, str>,
    score: f32,
    reason: String,
}

/// What [`SimilarExport::write`] wrote.
#[derive(Debug, Default, Serialize)]
pub struct ExportReport {
    /// The number of the snapshot.
    pub snapshot: u64,
    /// The number of rows.
    pub row_count: usize,
    /// The number of items that have at least one row.
    pub list_count: usize,
    /// The number of items with fewer rows than were requested, including those with none.
    pub short_list_count: usize,
}

/// An export to a local file or an object, which it replaces atomically.
pub struct SimilarExport {
    format: Format,
    destination: Destination,
}

impl SimilarExport {
    /// Checks that `location`, a path or an object store's URL, has a known extension, and that a
    /// local directory is writable.
    pub fn create(location: &str) -> Result<Self, Error> {
        let destination = Destination::create(location)?;
        let format = Format::from_path(Path::new(location))
            .ok_or_else(|| Error::UnknownFormat(location.into()))?;
        Ok(Self { format, destination })
    }

    /// Writes the result of `query` for every item, in order of item id and rank. `recommender`
    /// should be [preloaded](Recommender::preload).
    pub fn write(
        self,
        recommender: &Recommender,
        query: &SimilarQuery,
    ) -> Result<ExportReport, Error> {
        let Self { format, destination } = self;
        let to_error = |source| destination.wrap_error(source);
        let mut writer = create_writer(format, destination.as_file()).map_err(to_error)?;
        let mut report =
            ExportReport { snapshot: recommender.snapshot.manifest.snapshot, ..Default::default() };

        let search = recommender.prepare_batch_search(query)?;
        for titles in recommender.titles.as_slice().chunks(BATCH_ITEM_COUNT) {
            let items: Vec<ItemId> = titles.iter().map(|title| title.item_id).collect();
            let mut rows = Vec::new();
            for (&item, suggestions) in items.iter().zip(search.find_suggestions(&items)?) {
                report.list_count += usize::from(!suggestions.is_empty());
                report.short_list_count += usize::from(suggestions.len() < query.count);
                rows.extend(suggestions.into_iter().zip(1..).map(|(suggestion, rank)| ExportRow {
                    key: recommender.keys.get_key(item),
                    rank,
                    similar_key: recommender.keys.get_key(suggestion.item_id),
                    score: suggestion.score,
                    reason: suggestion.reason,
                }));
            }
            report.row_count += rows.len();
            writer.write_rows(rows).map_err(to_error)?;
        }

        writer.finish().map_err(to_error)?;
        destination.commit()?;
        Ok(report)
    }
}
