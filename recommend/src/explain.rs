//! What each source gave for one item, and why anything is missing.

use std::collections::{BTreeMap, BTreeSet};

use guru_lake::Result;
use guru_schema::{ItemId, Rationale, TimestampMicros, item_schema::ItemSchema, tables::*};
use serde::Serialize;

use crate::Recommender;

/// The result of [`Recommender::explain_item`].
#[derive(Debug, Serialize)]
pub struct Explanation {
    /// The item's id.
    pub item_id: ItemId,
    /// The title and year.
    pub title: String,
    /// The number of the snapshot.
    pub snapshot: u64,
    /// Whether the item may be recommended.
    #[serde(rename = "available")]
    pub is_available: bool,
    /// The item's ids, by site.
    pub ids: BTreeMap<&'static str, String>,
    /// The articles through which discovery found the item.
    pub discoveries: Vec<Discovery>,
    /// Every crawled source, and every source in the input files, by name.
    pub sources: Vec<SourceReport>,
    /// The number of ratings or events.
    pub ratings: i32,
    /// The length of the item's list in `similar`.
    pub similar_items: usize,
    /// The item's families in each graph.
    pub families: Vec<FamilyReport>,
    /// What the item lacks that is no single source's: its text features or its list.
    pub missing: Vec<MissingPart>,
}

/// What one source gave for an item.
#[derive(Debug, Serialize)]
pub struct SourceReport {
    /// The source's name.
    pub source: String,
    /// The source's records, before the merge.
    pub records: Vec<Record>,
    /// The source's texts that the merge kept.
    pub synopses: Vec<Synopsis>,
    /// The merged fields to which the source contributed a value.
    pub fields: BTreeSet<String>,
    /// The crawler's most recent request for the item.
    pub last_fetch: Option<FetchReport>,
    /// What the source did not give, or the merge left out.
    pub missing: Vec<MissingPart>,
}

/// One row of `fetches`.
#[derive(Debug, Serialize)]
#[allow(missing_docs, reason = "the fields are those of `Fetch`")]
pub struct FetchReport {
    pub fetched_at: TimestampMicros,
    pub outcome: Outcome,
    pub status: Option<i32>,
    pub subject: Option<String>,
    pub detail: Option<String>,
}

/// The families of one rationale that contain an item.
#[derive(Debug, Serialize)]
pub struct FamilyReport {
    /// The rationale.
    pub rationale: Rationale,
    /// The number of families.
    pub count: usize,
    /// Why there is none, if `count` is 0.
    pub message: Option<String>,
}

/// Something that an item lacks.
#[derive(Debug, Serialize)]
pub struct MissingPart {
    /// What is missing.
    pub part: OmittedPart,
    /// The reason, as in the `omissions` table.
    pub reason: OmissionReason,
    /// The reason and its detail, as a clause.
    pub message: String,
}

impl MissingPart {
    fn from_omission(row: &Omission, noun: &str) -> Self {
        let description = describe_reason(row.reason, noun);
        let message = match &row.detail {
            Some(detail) => format!("{description}: {detail}"),
            None => description,
        };
        Self { part: row.part, reason: row.reason, message }
    }
}

fn describe_reason(reason: OmissionReason, noun: &str) -> String {
    let template = match reason {
        OmissionReason::NoId => "the {} has no id on this source",
        OmissionReason::NotFetched => "the page has not been fetched yet",
        OmissionReason::Disallowed => "robots.txt disallows the page",
        OmissionReason::Blocked => "the site blocked or throttled the crawler",
        OmissionReason::FetchFailed => "the last request failed",
        OmissionReason::NotFound => "the source has no entry for the {}",
        OmissionReason::ParseError => "the source's entry cannot be parsed",
        OmissionReason::Namesake => "it describes another work",
        OmissionReason::NoText => "the record has no text",
        OmissionReason::Placeholder => "it is only a placeholder",
        OmissionReason::Duplicate => "it duplicates the {}'s other texts",
        OmissionReason::TooShort => "the text is too short to have a word that the model uses",
        OmissionReason::OutsideSubset => "the {} is outside the subset",
        OmissionReason::NoNeighbours => "no other {} is related to it",
    };
    template.replace("{}", noun)
}

impl Recommender {
    /// Reports what each source gave for `item`, and why a record, a text or a list is missing.
    pub fn explain_item(&self, item: ItemId) -> Result<Explanation> {
        let snapshot = &self.snapshot;
        let omissions = snapshot.lookup(OMISSIONS, "item_id", [item])?;
        let sources = self.report_sources(item, &omissions)?;
        let popularity = snapshot.lookup(POPULARITY, "item_id", [item])?.pop();
        let mut discoveries = snapshot.read(DISCOVERIES)?;
        discoveries.retain(|row| row.item_id == Some(item));

        let noun = &self.item_schema.noun;
        let item_omissions = omissions.iter().filter(|row| row.source.is_none());
        let mut explanation = Explanation {
            item_id: item,
            title: self.titles.format_item(item),
            snapshot: snapshot.manifest.snapshot,
            is_available: self.is_available(item),
            ids: snapshot.lookup(ITEMS, "item_id", [item])?.pop().map_or_default(collect_ids),
            discoveries,
            sources,
            ratings: popularity.map_or(0, |row| row.ratings),
            similar_items: snapshot.lookup(SIMILAR, "item_id", [item])?.len(),
            families: Vec::new(),
            missing: item_omissions.map(|row| MissingPart::from_omission(row, noun)).collect(),
        };

        let memberships = self.as_reader().read_memberships(item)?;
        for rationale in list_rationales(snapshot.table_names()) {
            let count = memberships.iter().filter(|row| row.rationale == rationale).count();
            let message = (count == 0)
                .then(|| explanation.explain_missing_family(rationale, &self.item_schema));
            explanation.families.push(FamilyReport { rationale, count, message });
        }
        Ok(explanation)
    }

    fn report_sources(&self, item: ItemId, omissions: &[Omission]) -> Result<Vec<SourceReport>> {
        let snapshot = &self.snapshot;
        let noun = &self.item_schema.noun;
        let crawled_names = snapshot.manifest.settings.pointer("/pipeline/sources");
        let crawled_names = crawled_names.and_then(|names| names.as_array()).into_iter().flatten();
        let crawled_names: BTreeSet<&str> =
            crawled_names.filter_map(|name| name.as_str()).collect();
        let mut names: BTreeSet<String> = crawled_names.iter().map(|&name| name.into()).collect();
        names.extend(snapshot.read_unordered(RECORD_SOURCES)?.into_iter().map(|row| row.source));
        names.extend(omissions.iter().filter_map(|row| row.source.clone()));
        let facts = snapshot.lookup(FACTS, "item_id", [item])?;
        names.extend(facts.iter().flat_map(|fact| fact.sources.clone()));

        let mut records = snapshot.lookup(RECORDS, "item_id", [item])?;
        let mut synopses = self.read_synopses(item)?;
        let fetches = snapshot.lookup(FETCHES, "item_id", [item])?;
        let mut reports = Vec::new();
        for source in names {
            let source_facts = facts.iter().filter(|fact| fact.sources.contains(&source));
            let source_fetches = fetches
                .iter()
                .filter(|fetch| fetch.source == source && fetch.item_id == Some(item));
            let source_omissions =
                omissions.iter().filter(|row| row.source.as_ref() == Some(&source));
            let mut report = SourceReport {
                records: records.extract_if(.., |row| row.source == source).collect(),
                synopses: synopses.extract_if(.., |row| row.source == source).collect(),
                fields: source_facts.map(|fact| fact.field.clone()).collect(),
                last_fetch: source_fetches.max_by_key(|fetch| fetch.fetched_at).map(Into::into),
                missing: source_omissions
                    .map(|row| MissingPart::from_omission(row, noun))
                    .collect(),
                source,
            };
            // The table has no row for each item that a file does not mention.
            if !crawled_names.contains(report.source.as_str()) && report.is_empty() {
                report.missing.push(MissingPart {
                    part: OmittedPart::Record,
                    reason: OmissionReason::NotFound,
                    message: format!("the input files have no row for the {noun} from this source"),
                });
            }
            reports.push(report);
        }
        Ok(reports)
    }
}

impl SourceReport {
    /// Whether it has neither data nor a reason for its absence. For a crawled source that happens
    /// only in a snapshot that predates the `omissions` table.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
            && self.synopses.is_empty()
            && self.fields.is_empty()
            && self.missing.is_empty()
    }
}

impl From<&Fetch> for FetchReport {
    fn from(fetch: &Fetch) -> Self {
        let Fetch { fetched_at, outcome, status, subject, detail, .. } = fetch.clone();
        Self { fetched_at, outcome, status, subject, detail }
    }
}

impl Explanation {
    fn explain_missing_family(&self, rationale: Rationale, item_schema: &ItemSchema) -> String {
        let noun = &item_schema.noun;
        let has_reason = |reason| self.missing.iter().any(|part| part.reason == reason);
        let has_synopsis = self.sources.iter().any(|source| !source.synopses.is_empty());
        match rationale {
            _ if has_reason(OmissionReason::OutsideSubset) => {
                describe_reason(OmissionReason::OutsideSubset, noun)
            }
            Rationale::Text if !has_synopsis => format!("the {noun} has no synopsis"),
            Rationale::Text if has_reason(OmissionReason::TooShort) => {
                describe_reason(OmissionReason::TooShort, noun)
            }
            Rationale::Ratings if self.ratings == 0 => {
                format!(
                    "nobody has {} the {noun}",
                    item_schema.interaction_verb.as_deref().unwrap_or("rated")
                )
            }
            _ => format!("no other {noun} is close enough"),
        }
    }
}

fn collect_ids(item: Item) -> BTreeMap<&'static str, String> {
    let ids = [
        ("imdb", item.imdb_id),
        ("tmdb", item.tmdb_id),
        ("wikidata", item.wikidata_id),
        ("wikipedia", item.wikipedia_title),
        ("rottentomatoes", item.rottentomatoes_id),
        ("tcm", item.tcm_id),
        ("tvguide", item.tvguide_id),
    ];
    ids.into_iter().filter_map(|(site, id)| Some((site, id?))).collect()
}
