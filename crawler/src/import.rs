//! Imports saved pages from the local files of the `held` setting into the archive.

use guru_schema::{TimestampMicros, tables::Outcome};
use rayon::prelude::*;
use url::Url;

use crate::{
    Error, Result,
    http::Response,
    local_files::{self, LocalFile, SavedPage},
    record::{FetchRecord, Identity, ResourceResult},
    resource::{ResourceKey, ResourceKind},
    source_api::{Recorder, SourceConfig},
};

/// The number of pages that are parsed in parallel.
const BATCH_SIZE: usize = 32;

/// Archives the film pages of each file that is new or has changed.
pub async fn import_saved_pages(
    recorder: Recorder<'_>,
    config: &SourceConfig,
    max_body_bytes: u64,
) -> Result<()> {
    let mut files = local_files::list_files(&config.import_paths)?;
    files
        .retain(|file| recorder.frontier().get_state(config).get_last_outcome(&file.key).is_none());
    for file in files {
        let rejection_reason = import_file(recorder, config, &file, max_body_bytes).await?;
        let mut outcome = Outcome::Imported;
        if let Some(reason) = &rejection_reason {
            tracing::warn!("{}: {reason}", file.path.display());
            outcome = Outcome::Rejected;
        }
        let record = FetchRecord {
            results: vec![ResourceResult::new(file.key, outcome)],
            detail: rejection_reason,
            ..FetchRecord::new(&local_files::to_file_url(&file.path), outcome)
        };
        recorder.append_record(config, record, None).await;
    }
    Ok(())
}

/// Archives the film pages of `file` up to its first read error. Returns the reason for logging the
/// file as rejected, if there is one.
async fn import_file(
    recorder: Recorder<'_>,
    config: &SourceConfig,
    file: &LocalFile,
    max_body_bytes: u64,
) -> Result<Option<String>> {
    let mut pages = local_files::read_pages(&file.path, max_body_bytes)
        .map_err(Error::with_path(&file.path))?;
    let mut has_film_page = false;
    let mut read_error = None;
    loop {
        let mut batch = Vec::new();
        while batch.len() < BATCH_SIZE && read_error.is_none() {
            match pages.next() {
                Some(Ok(page)) => batch.push(page),
                Some(Err(error)) => read_error = Some(error.to_string()),
                None => break,
            }
        }
        file.check_unchanged()?;
        if batch.is_empty() {
            break;
        }

        let entries: Vec<_> =
            batch.into_par_iter().filter_map(|page| build_entry(config, file, page)).collect();
        has_film_page |= !entries.is_empty();
        for (record, response) in entries {
            if is_newer_than_archive(recorder, config, &record) {
                recorder.append_record(config, record, Some(response)).await;
            }
        }
    }
    if read_error.is_none() && !has_film_page {
        return Ok(Some(format!("it holds no film page of {}", config.name())));
    }
    Ok(read_error)
}

fn is_newer_than_archive(recorder: Recorder, config: &SourceConfig, record: &FetchRecord) -> bool {
    let frontier = recorder.frontier();
    let stored = frontier.get_state(config).get_stored_response(&record.results[0].key);
    stored.is_none_or(|stored| {
        stored.fetched_at.is_in_future() || stored.fetched_at < record.fetched_at()
    })
}

/// Returns `None` if `page` is not a film page, or is past the source's storage limit.
fn build_entry(
    config: &SourceConfig,
    file: &LocalFile,
    page: SavedPage,
) -> Option<(FetchRecord, Response)> {
    // A file's date can be in the future, but a page cannot have been saved after its import.
    let now = TimestampMicros::now();
    let saved_at = page.fetched_at.unwrap_or(file.modified_at).min(now);
    if config.storage_limit.is_some_and(|limit| saved_at.saturating_add(limit) <= now) {
        return None;
    }
    let mut response = page.response;
    let identity = Identity::from_page(&config.parse_response(&response).ok()?);

    // The tool that saved the page may have recorded an API key in the URL.
    let mut url = Url::parse(&response.url).ok()?;
    if let Some(api_key) = config.strip_credentials(&mut url) {
        response.redact_api_key(&api_key);
    }
    response.url = url.into();

    let key = ResourceKey::new(ResourceKind::ImportedPage, &response.url);
    let mut result = ResourceResult::new(key, Outcome::Imported);
    result.identity = Some(Box::new(identity));
    let record = FetchRecord {
        results: vec![result],
        saved_at: Some(saved_at),
        ..FetchRecord::new(&response.url, Outcome::Imported)
    };
    Some((record, response))
}
