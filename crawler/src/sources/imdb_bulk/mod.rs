//! IMDb's bulk TSV files. They are gigabytes in size, so each is streamed, and only the rows for
//! the catalogue are archived.

mod row_filter;

use std::collections::HashSet;

use futures::future::LocalBoxFuture;
use guru_parsers::{
    ParseError,
    imdb::{BULK_FILES, BulkParser},
};
use guru_schema::tables::{Outcome, Page};

use self::row_filter::{RowFilter, list_file_keys};
use super::common::conditional::{add_conditional_headers, copy_validators};
use crate::{
    Error, Result,
    http::{AccessPolicy, Request, Response},
    local_files::{self, LocalFile},
    record::{FetchRecord, ResourceResult},
    resource::ResourceKey,
    runtime::run_in_thread_pool,
    source_api::{
        FetchResult, FetchTask, Frontier, LocalFileType, ParseTask, ParsedItem, Recorder, Source,
        SourceConfig, SourceDefaults, attach_identity,
    },
    state::CrawlState,
    target::CrawlTarget,
};

/// The `file_version` of a download, whose changes are detected by a conditional request instead.
const DOWNLOAD_VERSION: &str = "";

const DEFAULTS: SourceDefaults = SourceDefaults {
    name: "imdb_bulk",
    base_url: "https://datasets.imdbws.com",
    policy: AccessPolicy::DOWNLOAD,
    // The files average 350 MB.
    slow_request_seconds: 300.0,
    max_age_days: 30.0,
    path_templates: None,
    local_file_type: LocalFileType::BulkFiles,
    provides_synopses: false,
    ..SourceDefaults::WEBSITE
};

pub struct ImdbBulk;

impl Source for ImdbBulk {
    fn defaults(&self) -> &SourceDefaults {
        &DEFAULTS
    }

    fn list_required_resources(
        &self,
        _: &SourceConfig,
        _: &Frontier,
        _: &CrawlTarget,
    ) -> Vec<ResourceKey> {
        list_file_keys()
    }

    fn list_record_resources(
        &self,
        _: &SourceConfig,
        _: &CrawlState,
        _: &CrawlTarget,
    ) -> Vec<ResourceKey> {
        list_file_keys()
    }

    fn fetch_resources<'a>(&'a self, task: FetchTask<'a>) -> LocalBoxFuture<'a, FetchResult> {
        Box::pin(async move {
            task.context.wait_until_resolved(task.targets.len()).await;
            let result = download_files(task).await;
            task.progress.advance(task.targets.len());
            result
        })
    }

    fn import_bulk_files<'a>(
        &'a self,
        recorder: Recorder<'a>,
        config: &'a SourceConfig,
        targets: &'a [CrawlTarget],
    ) -> LocalBoxFuture<'a, Result<()>> {
        Box::pin(import_files(recorder, config, targets))
    }

    /// Joins the archived rows of all files into one page per target.
    fn parse_pages<'p>(&self, task: &ParseTask, pages: &[&'p Page]) -> Result<Vec<ParsedItem<'p>>> {
        let mut file_pages = Vec::new();
        for key in list_file_keys() {
            let subject = key.to_page_subject();
            file_pages.extend(pages.iter().copied().find(|page| page.subject == subject));
        }
        let Some(&first_page) = file_pages.first() else { return Ok(Vec::new()) };

        let mut parser =
            BulkParser::new(task.targets.iter().filter_map(|target| target.get_id("imdb")));
        let mut first_error = None;
        for page in file_pages {
            let response = task.reader.read_response(&page.record_id)?;
            if let Err(error) = parser.parse_file(&*response.body) {
                first_error.get_or_insert(ParseError::Malformed(error.to_string()));
            }
        }
        let pages_by_imdb_id = parser.into_pages();

        let mut items = Vec::new();
        for target in task.targets {
            let parsed_page = pages_by_imdb_id.get(target.get_id("imdb").unwrap_or_default());
            for &item_id in &target.items {
                let result = match (&first_error, parsed_page) {
                    (Some(error), _) => Err(error.clone()),
                    (None, None) => Err(ParseError::NotFound),
                    (None, Some(page)) => {
                        Ok(attach_identity(task.config.add_attribution(page.clone())))
                    }
                };
                items.push(ParsedItem { item_id, page: first_page, result });
            }
        }
        Ok(items)
    }

    fn estimate_request_count(
        &self,
        _config: &SourceConfig,
        due_keys: &HashSet<ResourceKey>,
        _unresolved_count: usize,
    ) -> usize {
        due_keys.len()
    }
}

async fn import_files(
    recorder: Recorder<'_>,
    config: &SourceConfig,
    targets: &[CrawlTarget],
) -> Result<()> {
    let files = local_files::list_files(&config.import_paths)?;
    for file_name in BULK_FILES {
        let Some(file) = find_local_file(&files, file_name) else { continue };
        let file_version = file.key.to_string();
        let filter =
            RowFilter::new(file_name, &file_version, &recorder.frontier(), config, targets);
        if filter.find_matching_result(recorder.frontier().get_state(config)).is_some() {
            continue;
        }
        let filter_result = filter.read_rows(&file.path, Outcome::Imported);
        file.check_unchanged()?;
        let (result, rows) = filter_result.map_err(Error::with_path(&file.path))?;

        let mut record = FetchRecord::new(&local_files::to_file_url(&file.path), Outcome::Imported);
        record.saved_at = Some(file.modified_at.min(record.attempted_at));
        record.results.push(result);
        let response = Response::from_file_content(record.url.clone(), rows.into());
        recorder.append_record(config, record, Some(response)).await;
    }
    Ok(())
}

/// Finds the file called `file_name`, with or without its `.gz` extension.
fn find_local_file<'a>(files: &'a [LocalFile], file_name: &str) -> Option<&'a LocalFile> {
    let uncompressed_name = file_name.trim_end_matches(".gz");
    files.iter().find(|file| {
        file.path.file_name().is_some_and(|name| name == file_name || name == uncompressed_name)
    })
}

async fn download_files(task: FetchTask<'_>) -> FetchResult {
    for file_name in BULK_FILES {
        download_file_if_due(task, file_name).await?;
    }
    Ok(())
}

async fn download_file_if_due(task: FetchTask<'_>, file_name: &str) -> FetchResult {
    let context = task.context;
    let config = &task.source.config;
    let filter =
        RowFilter::new(file_name, DOWNLOAD_VERSION, &context.frontier(), config, task.targets);
    let stored_result = filter.find_matching_result(context.frontier().get_state(config)).cloned();
    let is_fresh = stored_result.is_some() && !context.frontier().is_due(config, filter.key());
    if is_fresh || filter.is_empty() {
        return Ok(());
    }

    let temp_file =
        tempfile::NamedTempFile::new().map_err(Error::with_path(std::env::temp_dir()))?;
    let mut request = Request::new(config.build_url(&format!("/{file_name}")));
    request.output_path = Some(temp_file.path().into());
    // Under a storage limit the stored copy must be replaced, not revalidated.
    if config.storage_limit.is_none()
        && let Some(stored_result) = &stored_result
    {
        request = add_conditional_headers(request, stored_result);
    }
    let mut attempt = context.send_request(config, &request).await?;

    // The selected rows are archived instead of the HTTP response.
    let http_response = attempt.response.take();
    let mut result = ResourceResult::new(filter.key().clone(), attempt.record.outcome);
    if attempt.record.outcome == Outcome::Fetched {
        match run_in_thread_pool(move || filter.read_rows(temp_file.path(), Outcome::Fetched)).await
        {
            Ok((filter_result, rows)) => {
                result = filter_result;
                let url = attempt.record.url.clone();
                attempt.response = Some(Response::from_file_content(url, rows.into()));
            }
            Err(error) => result = result.with_error(Outcome::Failed, error),
        }
    }
    if let Some(response) = &http_response {
        copy_validators(response, &mut result);
    }
    attempt.record.results.push(result);
    context.record_attempt(config, attempt).await;
    Ok(())
}
