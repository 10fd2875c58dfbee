//! The `__NEXT_DATA__` JSON that IMDb's pages have embedded since 2021.
//!
//! Most of it is images, reviews and translations. The structs declare only the fields that are
//! used, so that the deserializer skips the rest without allocating.

use guru_schema::tables::Record;
use serde::Deserialize;
use serde_json::Value;

use super::{create_page, parse_kind, plots};
use crate::{
    ParseError, ParsedPage, html,
    json::{Entries, as_slice, find_string, select_strings, select_values},
    normalize,
};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NextData {
    props: Props,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Props {
    page_props: PageProps,
    urql_state: Option<Entries<ContentData>>,
    request_context: RequestContext,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageProps {
    tconst: Option<String>,
    above_the_fold_data: Option<Title>,
    main_column_data: Option<Title>,
    content_data: Option<ContentData>,
    request_context: RequestContext,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContentData {
    entity_metadata: Option<Title>,
    categories: Value,
    data: Option<QueryData>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct QueryData {
    title: Option<Title>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct RequestContext {
    sidecar: Option<Sidecar>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sidecar {
    localization_response: Value,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Title {
    id: Value,
    title_text: Value,
    original_title_text: Value,
    title_type: Value,
    release_year: Value,
    certificate: Value,
    certificates: Value,
    genres: Value,
    title_genres: Value,
    plot: Value,
    outlines: Value,
    summaries: Value,
    synopses: Value,
    principal_credits: Value,
    principal_credits_v2: Value,
    directors: Value,
    writers: Value,
    keywords: Value,
    storyline_keywords: Value,
    countries_of_origin: Value,
    countries_details: Value,
    spoken_languages: Value,
    wins: Value,
    nominations: Value,
    nominations_exclude_wins: Value,
}

/// The identifiers of one group of principal credits. `label` is localized; the ids are not.
struct CreditCategory {
    id: &'static str,
    grouping_id: &'static str,
    label: &'static str,
}

const DIRECTORS: CreditCategory = CreditCategory {
    id: "director",
    grouping_id: "ace5cb4c-8708-4238-9542-04641e7c8171",
    label: "Director",
};
const WRITERS: CreditCategory = CreditCategory {
    id: "writer",
    grouping_id: "c84ecaff-add5-4f2e-81db-102a41881fe3",
    label: "Writer",
};
const STARS: CreditCategory = CreditCategory {
    id: "cast",
    grouping_id: "7510356e-fde9-438e-b3ad-0099ba6bc8ce",
    label: "Star",
};

impl CreditCategory {
    fn matches(&self, group: &Value) -> bool {
        let category = group.get("category").unwrap_or(&group["grouping"]);
        category["id"] == self.id
            || category["groupingId"].as_str().is_some_and(|id| id.ends_with(self.grouping_id))
            || category["text"]
                .as_str()
                .is_some_and(|text| text.trim_end_matches('s') == self.label)
    }
}

pub(super) fn parse_json(json: &str) -> Result<ParsedPage, ParseError> {
    let props = serde_json::from_str::<NextData>(json)?.props;
    let is_us_locale = props.is_us_locale();
    let section_plots = props.list_section_plots();
    let titles = props.into_titles();

    // Several objects each hold some fields of the page's title.
    let main_title = titles
        .iter()
        .find(|title| title.title_text["text"].is_string())
        .ok_or(ParseError::NotAWork)?;
    let fragments: Vec<&Title> =
        titles.iter().filter(|title| title.id == main_title.id || title.id.is_null()).collect();

    let mut page = create_page(main_title.id.as_str().unwrap_or_default());
    for fragment in &fragments {
        page = page.with_fallback(fragment.to_page(is_us_locale));
    }
    let title_type = fragments.iter().find_map(|fragment| find_string(&fragment.title_type, "id"));
    page.kind = parse_kind(&title_type.unwrap_or_default());

    let plot_texts: Vec<String> = fragments
        .iter()
        .flat_map(|fragment| fragment.list_plots())
        .chain(section_plots)
        .map(|plot_html| html::strip_tags(&plots::strip_bylines(&plot_html)))
        .collect();
    plots::merge_plots(&mut page.record, &plot_texts);
    Ok(page)
}

impl Props {
    /// Whether the page was localized for the US, or does not state a country.
    fn is_us_locale(&self) -> bool {
        let page_sidecar = self.page_props.request_context.sidecar.as_ref();
        let sidecar = page_sidecar.or(self.request_context.sidecar.as_ref());
        let country = sidecar
            .and_then(|sidecar| find_string(&sidecar.localization_response, "userCountryCode"));
        country.is_none_or(|country| country == "US")
    }

    /// Returns the HTML of each entry in the sections of a plot summary page.
    fn list_section_plots(&self) -> Vec<String> {
        let Some(content) = &self.page_props.content_data else { return Vec::new() };
        as_slice(&content.categories)
            .iter()
            .filter(|category| category["id"] == "summaries" || category["id"] == "synopsis")
            .flat_map(|category| select_strings(category, "section.items.htmlContent"))
            .collect()
    }

    /// Returns every title object, in order of precedence.
    fn into_titles(self) -> Vec<Title> {
        let page_props = self.page_props;
        let content = page_props.content_data.unwrap_or_default();
        let mut titles = Vec::new();
        titles.extend(page_props.above_the_fold_data);
        titles.extend(page_props.main_column_data);
        titles.extend(content.entity_metadata);
        titles.extend(content.data.and_then(|data| data.title));

        // The query cache can contain titles from other visitors' pages.
        let cached_titles =
            self.urql_state.unwrap_or_default().into_values().filter_map(|query| query.data?.title);
        titles.extend(
            cached_titles.filter(|title| title.id.as_str() == page_props.tconst.as_deref()),
        );
        titles
    }
}

impl Title {
    fn to_page(&self, is_us_locale: bool) -> ParsedPage {
        let outline = find_string(&self.plot, "plotText.plainText")
            .and_then(|plot| normalize::clean_synopsis(&plot));
        let record = Record {
            title: find_string(&self.title_text, "text"),
            year: find_string(&self.release_year, "year").and_then(|year| year.parse().ok()),
            synopsis: outline.clone(),
            outline,
            mpaa: self.find_mpaa_rating(is_us_locale),
            genres: [
                select_strings(&self.genres, "genres.text"),
                select_strings(&self.title_genres, "genres.genre.text"),
            ]
            .concat(),
            directors: [self.list_principals(&DIRECTORS), list_names(&self.directors)].concat(),
            writers: [self.list_principals(&WRITERS), list_names(&self.writers)].concat(),
            stars: self.list_principals(&STARS),
            keywords: [
                select_strings(&self.keywords, "edges.node.text"),
                select_strings(&self.storyline_keywords, "edges.node.text"),
            ]
            .concat(),
            countries: [
                select_strings(&self.countries_details, "countries.text"),
                select_strings(&self.countries_of_origin, "countries.text"),
            ]
            .concat(),
            languages: select_strings(&self.spoken_languages, "spokenLanguages.text"),
            awards: self.format_awards(),
            ..Record::default()
        };
        let other_titles = select_strings(&self.original_title_text, "text");
        ParsedPage { record, other_titles, ..ParsedPage::default() }
    }

    fn find_mpaa_rating(&self, is_us_locale: bool) -> Option<String> {
        // `certificate` is localized, and G, PG and R have other meanings outside the US.
        if is_us_locale && let Some(rating) = parse_certificate(&self.certificate) {
            return Some(rating);
        }
        select_values(&self.certificates, "edges.node")
            .into_iter()
            .filter(|certificate| certificate["ratingsBody"]["id"] == "MPAA")
            .find_map(parse_certificate)
    }

    fn format_awards(&self) -> Option<String> {
        let win_count = self.wins["total"].as_u64();
        let nomination_count =
            self.nominations_exclude_wins["total"].as_u64().or(self.nominations["total"].as_u64());
        normalize::format_awards(win_count.unwrap_or(0), nomination_count.unwrap_or(0))
    }

    /// Returns the names in the principal credits of `category`.
    fn list_principals(&self, category: &CreditCategory) -> Vec<String> {
        as_slice(&self.principal_credits)
            .iter()
            .chain(as_slice(&self.principal_credits_v2))
            .filter(|group| category.matches(group))
            .flat_map(list_names)
            .collect()
    }

    /// Returns the HTML of each outline, summary and synopsis.
    fn list_plots(&self) -> impl Iterator<Item = String> {
        [&self.outlines, &self.summaries, &self.synopses]
            .into_iter()
            .flat_map(|plots| select_strings(plots, "edges.node.plotText.plaidHtml"))
    }
}

fn parse_certificate(certificate: &Value) -> Option<String> {
    normalize::parse_mpaa(certificate["rating"].as_str()?)
}

fn list_names(credit_groups: &Value) -> Vec<String> {
    select_strings(credit_groups, "credits.name.nameText.text")
}
