//! The errors, warnings and summary of a discovery.

use guru_schema::{
    redact::{redact_message, redact_url},
    tables::{Discovery, DiscoveryStatus},
};

use super::{
    DISCOVERY_SOURCE, DiscoveredFilms, Discoverer, Selection, build_setting_error,
    candidates::{Subject, is_title},
};
use crate::{Error, IncompleteSource, Result, source_api::Frontier, target::CrawlTarget};

const NOT_ARCHIVED: &str = "no requests are sent to Wikipedia, and the archive lacks the pages";

impl Discoverer {
    /// Counts the listings and articles that failed, or that `stop_reason` left unrequested.
    pub(super) fn describe_incomplete(
        &self,
        frontier: &Frontier,
        selection: &Selection,
        stop_reason: Option<String>,
    ) -> Option<IncompleteSource> {
        let walk = &selection.walk;
        let is_online = self.wikipedia.iter_online_sources().next().is_some();
        let candidates = selection.candidates.iter();
        let mut pending_pages =
            candidates.filter(|candidate| matches!(candidate.subject, Subject::Unknown)).count();
        if stop_reason.is_some() || (walk.has_gaps && !is_online) {
            let due_count = walk.due_response_count + walk.due_titles.len();
            pending_pages += due_count.saturating_sub(walk.failure_count);
        }
        if pending_pages == 0 && !walk.has_gaps {
            return None;
        }

        let last_failure = frontier.get_state(&self.source().config).last_failure();
        let reason = match stop_reason.as_deref().or(last_failure) {
            _ if !is_online => NOT_ARCHIVED,
            Some(reason) => reason,
            None => "a category's listing does not end",
        };
        Some(IncompleteSource {
            source: DISCOVERY_SOURCE.into(),
            failed_pages: walk.failure_count,
            pending_pages,
            lost_synopses: None,
            reason: redact_message(reason),
        })
    }

    /// Fails if a setting names a page that the wiki has never had, or the catalogue would be empty.
    pub(super) fn check_result(
        &self,
        selection: &Selection,
        films: &DiscoveredFilms,
        listed: &[CrawlTarget],
        incomplete: Option<&IncompleteSource>,
    ) -> Result<()> {
        let url = redact_url(self.source().config.site.base_url.as_str());
        if let Some((setting, name)) = &selection.walk.unknown_page {
            let finding = if *setting == "titles" { "does not exist" } else { "has no members" };
            let problem = format!(
                "has {name:?}, which {finding} at {url}; correct its spelling, capitals included, \
                 or remove it"
            );
            return Err(build_setting_error(setting, problem));
        }
        if !listed.is_empty() || !films.catalogue.is_empty() {
            return Ok(());
        }
        Err(match incomplete {
            Some(IncompleteSource { reason, .. }) => Error::Download {
                url: format!("a first film from {url}"),
                reason: reason.clone(),
                status: None,
                is_retryable: reason != NOT_ARCHIVED,
            },
            None => build_setting_error(
                self.settings.get_main_setting(),
                format!(
                    "leads to {} articles at {url}, and none describes a film; name other pages, or \
                     raise `discover.depth` = {}",
                    films.discoveries.len(),
                    self.settings.depth
                ),
            ),
        })
    }

    pub(super) fn log_result(&self, selection: &Selection, films: &DiscoveredFilms) {
        for Discovery { origin, status, .. } in &films.discoveries {
            if is_title(origin) && *status == DiscoveryStatus::NotFilm {
                tracing::warn!("`discover.titles` has {origin:?}, which describes no film");
            }
        }
        if selection.is_capped {
            tracing::warn!(
                "discovery stopped at `discover.max_films` = {}; raise it to add the other members",
                self.settings.max_films
            );
        }
        let format_count = |&status: &DiscoveryStatus| {
            let count = films.discoveries.iter().filter(|row| row.status == status).count();
            (count > 0).then(|| format!("{count} {status}"))
        };
        let counts: Vec<_> = DiscoveryStatus::ALL.iter().filter_map(format_count).collect();
        tracing::info!("{DISCOVERY_SOURCE}: {}", counts.join(", "));
    }
}
