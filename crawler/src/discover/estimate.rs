//! What the archive tells of the cost of the next discovery.

use guru_lake::Lake;
use guru_schema::{TimestampMicros, tables::CatalogueRow};
use serde::Serialize;

use super::{
    DiscoveredFilms, Discoverer,
    candidates::{PreviousFilms, Subject},
    session::list_wikidata_targets,
};
use crate::{Result, sources::common::mediawiki::MAX_BATCH_SIZE, target::CrawlTarget};

/// The known cost of the next discovery. Members that no listing has shown yet add to it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct DiscoveryEstimate {
    /// The number of requests for the known listings and articles that are due, ignoring the budget.
    pub requests: u64,
    /// The least duration of those requests.
    pub minutes: f64,
    /// How many of them are for listings and title lookups.
    pub listing_requests: u64,
    /// The number of films that the archive already describes.
    pub known_films: usize,
    /// The number of listed articles that have not been fetched.
    pub pending_articles: usize,
    /// Whether every listing is in the archive, so that only new members can add to the cost.
    pub is_listing_complete: bool,
    /// The value of `discover.max_films`.
    pub max_films: usize,
    /// The least duration of the requests for 1,000 new films.
    pub minutes_per_thousand_films: f64,
}

impl Discoverer {
    /// Estimates the next discovery from the archive. It does not write to `lake`.
    pub fn estimate(&self, lake: &Lake, previous: &DiscoveredFilms) -> Result<DiscoveryEstimate> {
        let frontier = self.wikipedia.load_frontier(Some(lake))?;
        let stale_before = TimestampMicros::ago(self.get_max_age());
        let selection =
            self.select_candidates(&frontier, &PreviousFilms::new(previous), stale_before);
        let count_subjects = |is_counted: fn(&Subject) -> bool| {
            selection.candidates.iter().filter(|candidate| is_counted(&candidate.subject)).count()
        };

        let walk = &selection.walk;
        let mut listing_requests = 0;
        if self.wikipedia.iter_online_sources().next().is_some() {
            listing_requests =
                walk.due_response_count + walk.due_titles.len().div_ceil(MAX_BATCH_SIZE);
        }
        let articles = self.wikipedia.estimate(Some(lake), &selection.list_article_targets())?;
        let entities = self
            .wikidata
            .estimate(Some(lake), &list_wikidata_targets(&selection.candidates, &[]))?;
        let minutes_per_request = self.source().config.site.min_interval.as_secs_f64() / 60.0;
        let mut estimate = DiscoveryEstimate {
            requests: listing_requests as u64,
            minutes: listing_requests as f64 * minutes_per_request,
            listing_requests: listing_requests as u64,
            known_films: count_subjects(|subject| matches!(subject, Subject::Film(_))),
            pending_articles: count_subjects(|subject| matches!(subject, Subject::Unknown)),
            is_listing_complete: !walk.has_gaps,
            max_films: self.settings.max_films,
            minutes_per_thousand_films: self.estimate_thousand_films()?,
        };
        for source in articles.sources.iter().chain(&entities.sources) {
            estimate.requests += source.requests;
            estimate.minutes += source.minutes;
        }
        Ok(estimate)
    }

    /// The minutes for 1,000 films of which only the article title is known.
    fn estimate_thousand_films(&self) -> Result<f64> {
        let build_target = |number: i32| {
            let title = number.to_string();
            let wikipedia_title = Some(title.clone());
            CrawlTarget::from_row(CatalogueRow {
                title,
                wikipedia_title,
                ..CatalogueRow::default()
            })
        };
        let targets: Vec<_> = (0..1000).map(build_target).collect();
        let estimate = self.wikimedia.estimate(None, &targets)?;
        Ok(estimate.sources.iter().map(|source| source.minutes).sum())
    }
}
