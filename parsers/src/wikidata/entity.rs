//! A Wikidata item, and its conversion to a page.

use std::collections::{BTreeMap, BTreeSet};

use guru_schema::tables::Record;

use super::{ATTRIBUTION, SITE_ID_PROPERTIES, genres, items};
use crate::{ParseError, ParsedPage, WorkKind, normalize};

const INSTANCE_OF: &str = "P31";
const DIRECTOR: &str = "P57";
const SCREENWRITER: &str = "P58";
const GENRE: &str = "P136";
const AWARD_RECEIVED: &str = "P166";
const ORIGINAL_LANGUAGE: &str = "P364";
const COUNTRY_OF_ORIGIN: &str = "P495";
const PUBLICATION_DATE: &str = "P577";
const START_TIME: &str = "P580";
const NOMINATED_FOR: &str = "P1411";
const TITLE: &str = "P1476";
const MPAA_RATING: &str = "P1657";

/// English labels by item id.
pub type Labels = BTreeMap<String, String>;

/// One Wikidata item.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entity {
    /// The item id, such as `Q83495`.
    pub id: String,
    /// The requested id, if that item has been merged into this one.
    pub redirected_from: Option<String>,
    /// The English (`en`) label, or else the multilingual (`mul`) one.
    pub label: Option<String>,
    /// The `en` and `mul` aliases.
    pub aliases: Vec<String>,
    /// The title of the item's article in English Wikipedia.
    pub article_title: Option<String>,
    /// Item ids, strings and timestamps by property id. Values of preferred rank are first, and
    /// deprecated ones are omitted.
    pub claims: BTreeMap<String, Vec<String>>,
}

impl Entity {
    /// Returns the values of `property`.
    pub fn get_claim_values(&self, property: &str) -> impl Iterator<Item = &str> {
        self.claims.get(property).into_iter().flatten().map(String::as_str)
    }

    /// The ids of the items whose labels [`Entity::to_page`] needs in its `labels` argument.
    pub fn referenced_item_ids(&self) -> impl Iterator<Item = &str> {
        [GENRE, COUNTRY_OF_ORIGIN, ORIGINAL_LANGUAGE, DIRECTOR, SCREENWRITER]
            .into_iter()
            .flat_map(|property| self.get_claim_values(property))
            .filter(|id| items::get_label(id).is_none())
    }

    /// Converts the item to a page. A referenced item is omitted if its label is neither in
    /// `labels` nor built in.
    pub fn to_page(&self, labels: &Labels) -> Result<ParsedPage, ParseError> {
        let mut page = ParsedPage::default();
        page.add_id("wikidata", &self.id);
        if let Some(title) = &self.article_title {
            page.add_id("wikipedia", title);
        }
        for (site, property) in SITE_ID_PROPERTIES {
            for id in self.get_claim_values(property) {
                page.add_id(site, id);
            }
        }

        // Most of the hundreds of film classes are not built in, but only works have these ids.
        let has_title_id = page.get_id("imdb").is_some() || page.get_id("tmdb").is_some();
        page.kind = match self.get_claim_values(INSTANCE_OF).find_map(items::get_work_kind) {
            Some(kind) => kind,
            None if has_title_id => WorkKind::Film,
            None => return Err(ParseError::NotAWork),
        };

        page.other_titles = self
            .get_claim_values(TITLE)
            .map(str::to_owned)
            .chain(self.aliases.iter().cloned())
            .collect();
        page.record = self.build_record(labels);
        page.record.title = self.label.as_ref().or(page.other_titles.first()).cloned();
        Ok(page.finalize(ATTRIBUTION))
    }

    fn build_record(&self, labels: &Labels) -> Record {
        let mut record = Record {
            url: Some(format!("https://www.wikidata.org/wiki/{}", self.id)),
            year: self
                .find_earliest_year(PUBLICATION_DATE)
                .or_else(|| self.find_earliest_year(START_TIME)),
            mpaa: self
                .get_claim_values(MPAA_RATING)
                .find_map(items::get_mpaa_rating)
                .map(str::to_owned),
            directors: self.resolve_labels(DIRECTOR, labels),
            writers: self.resolve_labels(SCREENWRITER, labels),
            countries: self.resolve_labels(COUNTRY_OF_ORIGIN, labels),
            languages: self.resolve_labels(ORIGINAL_LANGUAGE, labels),
            awards: self.format_awards(),
            ..Record::default()
        };
        for label in self.resolve_labels(GENRE, labels) {
            genres::add_genre_label(&mut record, &label);
        }
        // Animation and Documentary are often stated only by the item's class.
        for class_label in self.resolve_labels(INSTANCE_OF, labels) {
            record.genres.extend(genres::find_broad_genres(&class_label));
        }
        record
    }

    /// Returns the label of each item in `property`, from `labels` or else the built-in table.
    fn resolve_labels(&self, property: &str, labels: &Labels) -> Vec<String> {
        self.get_claim_values(property)
            .filter_map(|id| labels.get(id).map(String::as_str).or_else(|| items::get_label(id)))
            .map(str::to_owned)
            .collect()
    }

    fn find_earliest_year(&self, property: &str) -> Option<i32> {
        self.get_claim_values(property)
            .filter_map(|timestamp| normalize::find_years(timestamp).next())
            .min()
    }

    fn format_awards(&self) -> Option<String> {
        let win_count = self.get_claim_values(AWARD_RECEIVED).count();
        // An award that was won is listed under both properties.
        let wins: BTreeSet<&str> = self.get_claim_values(AWARD_RECEIVED).collect();
        let nominations: BTreeSet<&str> = self.get_claim_values(NOMINATED_FOR).collect();
        let nomination_count = nominations.difference(&wins).count();
        normalize::format_awards(win_count as u64, nomination_count as u64)
    }
}
