//! The output of every parser.

use std::collections::{BTreeMap, HashSet};

use guru_schema::tables::Record;
use serde::{Serialize, Serializer, ser::Error};

use crate::{field, ids, normalize, title};

/// The maximum number of names that a full cast list contributes to `Record::stars`.
pub(crate) const MAX_STARS: usize = 10;

/// One source's data about one work (a film or a programme). It serializes as a flat object, with
/// the record's fields first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ParsedPage {
    /// The content, source and licence. `url` is the page's canonical URL, if it declares one. The
    /// caller sets `item_id` and `fetched_at`.
    pub record: Record,
    /// The type of the work.
    pub kind: WorkKind,
    /// The original title and aliases.
    pub other_titles: Vec<String>,
    /// The work's ids by source name: `tt0133093`, `Q83495`, `The Matrix`, `m/matrix`, and numbers
    /// for `tcm`, `tvguide` and `tmdb`.
    pub ids: BTreeMap<String, String>,
}

/// The type of a work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkKind {
    /// A film of any length, made for cinema, television or video.
    #[default]
    Film,
    /// A series, a miniseries or a season.
    Series,
    /// One episode of a series.
    Episode,
    /// Any other type that film databases list, such as a game or a podcast.
    Other,
}

/// The source name and licence that a parser writes to its records.
#[derive(Clone, Copy, Default)]
pub(crate) struct Attribution {
    source: &'static str,
    licence: Option<&'static str>,
}

impl Attribution {
    pub const fn new(source: &'static str, licence: &'static str) -> Self {
        Self { source, licence: Some(licence) }
    }
}

impl ParsedPage {
    pub(crate) fn from_record(record: Record) -> Self {
        Self { record, ..Self::default() }
    }

    /// Whether one of the page's titles matches one of `titles`, and its year matches `year` if
    /// that is `Some`.
    ///
    /// A film's year may differ by 1, as festival and general releases often do. The year must be
    /// equal for a series, since spin-offs follow closely, and for a title that matches only
    /// without its subtitle.
    pub fn matches_title_and_year(&self, titles: &[impl AsRef<str>], year: Option<i32>) -> bool {
        let year_difference =
            year.zip(self.record.year).map(|(expected, actual)| expected.abs_diff(actual));
        let tolerance = if self.kind == WorkKind::Film { 1 } else { 0 };
        let is_within_tolerance =
            year.is_none() || year_difference.is_some_and(|difference| difference <= tolerance);
        let is_same_year = year_difference == Some(0);

        for actual in self.record.title.iter().chain(&self.other_titles) {
            for expected in titles.iter().map(AsRef::as_ref) {
                if is_within_tolerance && title::is_full_match(expected, actual) {
                    return true;
                }
                if is_same_year && title::is_partial_match(expected, actual) {
                    return true;
                }
            }
        }
        false
    }

    /// Returns the work's id on `site`.
    pub fn get_id(&self, site: &str) -> Option<&str> {
        self.ids.get(site).map(String::as_str)
    }

    /// Records `id` for `site`, unless it is invalid or `site` already has an id.
    pub(crate) fn add_id(&mut self, site: &str, id: &str) {
        if let Some(id) = ids::normalize_id(site, id) {
            self.ids.entry(site.to_owned()).or_insert(id);
        }
    }

    /// Records the id in `url`, if it links to a supported site.
    pub(crate) fn add_id_from_url(&mut self, url: &str) {
        if let Some((site, id)) = ids::parse_site_id(url) {
            self.add_id(site, &id);
        }
    }

    /// Fills missing fields and ids from `fallback`, and appends its other titles.
    pub(crate) fn with_fallback(mut self, fallback: Self) -> Self {
        field::fill_missing_fields(&mut self.record, fallback.record);
        self.other_titles.extend(fallback.other_titles);
        for (site, id) in fallback.ids {
            self.ids.entry(site).or_insert(id);
        }
        self
    }

    /// The last step of every parser. Sets the source and, if it is `None`, the licence. Normalizes
    /// the text fields, and removes blank values, placeholders and duplicates.
    pub(crate) fn finalize(mut self, attribution: Attribution) -> Self {
        let record = &mut self.record;
        record.source = attribution.source.to_owned();
        if record.licence.is_none() {
            record.licence = attribution.licence.map(str::to_owned);
        }

        record.title = record.title.as_deref().and_then(normalize::clean_line);
        record.awards = record.awards.as_deref().and_then(normalize::clean_line);
        record.mpaa = record.mpaa.as_deref().and_then(normalize::parse_mpaa);

        let synopsis = record.synopsis.as_deref().and_then(normalize::clean_synopsis);
        let outline = record.outline.as_deref().and_then(normalize::clean_synopsis);
        record.synopsis = synopsis.or_else(|| outline.clone());
        record.outline = outline.filter(|outline| Some(outline) != record.synopsis.as_ref());

        self.other_titles.retain(|title| normalize::clean_line(title) != record.title);
        for list in [
            &mut record.genres,
            &mut record.directors,
            &mut record.writers,
            &mut record.stars,
            &mut record.countries,
            &mut record.languages,
            &mut record.keywords,
            &mut self.other_titles,
        ] {
            *list = clean_and_deduplicate(list);
        }
        self
    }
}

fn clean_and_deduplicate(values: &[String]) -> Vec<String> {
    let mut seen_values = HashSet::new();
    values
        .iter()
        .filter_map(|value| normalize::clean_line(value))
        .filter(|value| seen_values.insert(value.clone()))
        .collect()
}

impl Serialize for ParsedPage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serde_json::to_value(&self.record).map_err(S::Error::custom)?;
        if let Some(fields) = object.as_object_mut() {
            // The crawler sets these fields; a parser has no values for them.
            fields.retain(|name, _| name != "item_id" && name != "fetched_at");
        }
        object["kind"] = serde_json::json!(self.kind);
        object["other_titles"] = serde_json::json!(self.other_titles);
        object["ids"] = serde_json::json!(self.ids);
        object.serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_page(title: &str, year: Option<i32>, kind: WorkKind) -> ParsedPage {
        let record = Record { title: Some(title.into()), year, ..Record::default() };
        ParsedPage { record, kind, ..ParsedPage::default() }
    }

    #[test]
    fn year_distinguishes_works_with_the_same_title() {
        let film = create_page("The 12 Ferries", Some(1990), WorkKind::Film);
        assert!(film.matches_title_and_year(&["Twelve Ferries"], Some(1991)));
        assert!(film.matches_title_and_year(&["Twelve Ferries"], None));
        assert!(!film.matches_title_and_year(&["Twelve Ferries"], Some(1992)));
        assert!(!film.matches_title_and_year(&["Twelve Ferries II"], Some(1990)));
        assert!(
            !create_page("Port", Some(1991), WorkKind::Series)
                .matches_title_and_year(&["Port"], Some(1990))
        );
        assert!(
            !create_page("Port", None, WorkKind::Film)
                .matches_title_and_year(&["Port"], Some(1990))
        );
    }

    #[test]
    fn match_without_subtitle_requires_the_same_year() {
        let film = create_page("Harbour: The Return", Some(1990), WorkKind::Film);
        assert!(film.matches_title_and_year(&["Harbour"], Some(1990)));
        assert!(!film.matches_title_and_year(&["Harbour"], Some(1989)));
    }

    #[test]
    fn serializes_as_a_flat_object() {
        let json = serde_json::json!(
            create_page("Port", Some(1990), WorkKind::Film).finalize(crate::omdb::ATTRIBUTION)
        );
        assert_eq!(json["title"], "Port");
        assert_eq!(json["kind"], "film");
        assert_eq!(json["licence"], "CC BY-NC 4.0");
        assert!(json.get("item_id").is_none());
    }
}
