//! The services that a source uses to parse its archived responses.

use std::sync::atomic::{AtomicBool, Ordering};

use guru_parsers::{ParseError, ParsedPage};
use guru_schema::{ItemId, ProgressTask, tables::Page};
use rayon::prelude::*;

use super::SourceConfig;
use crate::{
    Error, Result,
    archive::ResponseReader,
    http::Response,
    record::Identity,
    resource::{ResourceKey, ResourceKind},
    target::CrawlTarget,
};

pub type ParseResult = Result<(ParsedPage, Identity), ParseError>;

/// The result of parsing one page for one item, before its identity is checked.
pub struct ParsedItem<'p> {
    pub item_id: ItemId,
    pub page: &'p Page,
    pub result: ParseResult,
}

/// The arguments of one call to `Source::parse_pages`.
pub struct ParseTask<'a> {
    pub config: &'a SourceConfig,
    pub targets: &'a [CrawlTarget],
    pub reader: &'a ResponseReader<'a>,
    pub cancel_flag: &'a AtomicBool,
    pub progress: &'a dyn ProgressTask,
}

impl ParseTask<'_> {
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancel_flag.load(Ordering::Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Parses responses that each describe one film.
    pub fn parse_film_pages<'p>(&self, pages: &[&'p Page]) -> Result<Vec<ParsedItem<'p>>> {
        self.map_responses(pages, |group| {
            let record_id = &group[0].record_id;
            let result = match self.config.parse_cache.remove(record_id) {
                Some(result) => result,
                None => self.config.parse_film_page(&self.reader.read_response(record_id)?),
            };
            Ok(vec![result; group.len()])
        })
    }

    /// Parses responses that each contain many resources of `kind`. `parse_batch` returns one
    /// result per resource name. Imported pages are parsed as single film pages.
    pub fn parse_batch_responses<'p>(
        &self,
        pages: &[&'p Page],
        kind: ResourceKind,
        parse_batch: impl Fn(&Response, &[String]) -> Result<Vec<ParseResult>, ParseError> + Sync,
    ) -> Result<Vec<ParsedItem<'p>>> {
        self.map_responses(pages, |group| {
            let response = self.reader.read_response(&group[0].record_id)?;
            Ok(match parse_resource_names(group, kind) {
                Some(names) => parse_batch(&response, &names)
                    .unwrap_or_else(|error| vec![Err(error); group.len()]),
                None => vec![self.config.parse_film_page(&response); group.len()],
            })
        })
    }

    /// Calls `parse_group` in parallel, once for each response with the rows that reference it.
    /// Rows without an `item_id` are skipped.
    fn map_responses<'p>(
        &self,
        pages: &[&'p Page],
        parse_group: impl Fn(&[&Page]) -> Result<Vec<ParseResult>> + Sync,
    ) -> Result<Vec<ParsedItem<'p>>> {
        let item_pages: Vec<&Page> =
            pages.iter().copied().filter(|page| page.item_id.is_some()).collect();
        self.progress.advance(pages.len() - item_pages.len());

        let groups = item_pages.par_chunk_by(|a, b| a.record_id == b.record_id).map(|group| {
            self.check_cancelled()?;
            let mut items = Vec::with_capacity(group.len());
            for (&page, result) in group.iter().zip(parse_group(group)?) {
                items.extend(page.item_id.map(|item_id| ParsedItem { item_id, page, result }));
            }
            self.progress.advance(group.len());
            Ok(items)
        });
        Ok(groups.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

/// Returns the resource name of each of `pages`, or `None` if any is not of `kind`.
fn parse_resource_names(pages: &[&Page], kind: ResourceKind) -> Option<Vec<String>> {
    let mut names = Vec::with_capacity(pages.len());
    for page in pages {
        let key = page.subject.parse::<ResourceKey>().ok().filter(|key| key.kind == kind)?;
        names.push(key.name);
    }
    Some(names)
}

pub fn attach_identity(page: ParsedPage) -> (ParsedPage, Identity) {
    let identity = Identity::from_page(&page);
    (page, identity)
}
