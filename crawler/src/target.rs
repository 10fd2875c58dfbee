//! A film to crawl for, and the test of whether a page describes it.

use std::collections::BTreeMap;

use guru_parsers::{ParsedPage, WorkKind};
use guru_schema::{ItemId, tables::Record};

use crate::record::Identity;

/// The detail in the fetch log for a page that fails [`CrawlTarget::matches`].
pub const IDENTITY_MISMATCH: &str = "it is about another work";

/// Decides whether `new_id` replaces `current_id` as a film's id on `site`.
pub type IdReplacementRule = fn(site: &str, current_id: &str, new_id: &str) -> bool;

/// A film of the catalogue. Items that have the same IMDb id share one target.
#[derive(Clone, Debug, Default)]
pub struct CrawlTarget {
    pub(crate) items: Vec<ItemId>,
    pub(crate) titles: Vec<String>,
    pub(crate) years: Vec<i32>,
    /// The ids, by site name.
    pub(crate) ids: BTreeMap<String, String>,
    /// The IMDb id that an identity provider gives instead of the one in `ids`.
    pub(crate) alternate_imdb_id: Option<String>,
}

impl CrawlTarget {
    pub(crate) fn get_id(&self, site: &str) -> Option<&str> {
        self.ids.get(site).map(String::as_str)
    }

    /// Adds the titles, year and ids of `identity`. An existing id is overwritten only if
    /// `should_replace_id` returns `true`.
    pub(crate) fn merge_identity(
        &mut self,
        identity: &Identity,
        should_replace_id: IdReplacementRule,
    ) {
        let new_titles = identity.titles.iter().filter(|title| !self.titles.contains(title));
        self.titles.extend(new_titles.cloned().collect::<Vec<_>>());
        self.years.extend(identity.year.filter(|year| !self.years.contains(year)));
        if let (Some(current_id), Some(new_id)) = (self.ids.get("imdb"), identity.ids.get("imdb"))
            && current_id != new_id
        {
            self.alternate_imdb_id.get_or_insert_with(|| new_id.clone());
        }
        for (site, new_id) in &identity.ids {
            let current_id = self.ids.entry(site.clone()).or_insert_with(|| new_id.clone());
            if current_id != new_id && should_replace_id(site, current_id, new_id) {
                current_id.clone_from(new_id);
            }
        }
    }

    /// Whether `identity` is this film and not another with the same title. If both have an IMDb
    /// id, only the ids are compared, because a catalogue may list a series. If `is_found_by_id`,
    /// `identity` needs no year.
    pub(crate) fn matches(&self, identity: &Identity, is_found_by_id: bool) -> bool {
        if let Some(expected_id) = self.get_id("imdb")
            && identity.ids.contains_key("imdb")
        {
            let alternate_id = self.alternate_imdb_id.as_ref();
            return identity.imdb_ids().any(|id| id == expected_id || Some(id) == alternate_id);
        }
        if self.years.is_empty() || (is_found_by_id && identity.year.is_none()) {
            return to_page(identity).matches_title_and_year(&self.titles, None);
        }
        self.matches_title_and_year(identity)
    }

    /// Whether `identity` has a title and the year of this film, whatever its ids.
    pub(crate) fn matches_title_and_year(&self, identity: &Identity) -> bool {
        let page = to_page(identity);
        self.years.iter().any(|&year| page.matches_title_and_year(&self.titles, Some(year)))
    }
}

fn to_page(identity: &Identity) -> ParsedPage {
    ParsedPage {
        record: Record { year: identity.year, ..Record::default() },
        kind: if identity.is_film { WorkKind::Film } else { WorkKind::Series },
        other_titles: identity.titles.clone(),
        ..ParsedPage::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_ids(imdb_id: &str) -> BTreeMap<String, String> {
        BTreeMap::from([("imdb".into(), imdb_id.into())])
    }

    fn build_target(imdb_id: &str, title: &str, year: i32) -> CrawlTarget {
        CrawlTarget {
            titles: vec![title.into()],
            years: vec![year],
            ids: build_ids(imdb_id),
            ..CrawlTarget::default()
        }
    }

    #[test]
    fn imdb_id_takes_precedence_over_title_and_kind() {
        let series = Identity {
            titles: vec!["Harbour".into()],
            year: Some(1990),
            ids: build_ids("tt0012345"),
            ..Identity::default()
        };
        assert!(build_target("tt0012345", "Port", 2001).matches(&series, false));
        assert!(!build_target("tt0012346", "Harbour", 1990).matches(&series, false));
        let series_without_id = Identity { ids: BTreeMap::new(), ..series };
        assert!(build_target("tt0012346", "Harbour", 1990).matches(&series_without_id, false));
    }
}
