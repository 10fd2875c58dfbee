//! TMDB's JSON responses: a film's details with any `append_to_response` sections, one such section
//! alone, or the result of `/find`.

use guru_schema::tables::Record;
use serde_json::Value;

use crate::{
    ParseError, ParsedPage, Selectors, WorkKind, json, normalize,
    page::{Attribution, MAX_STARS},
    response::parse_response,
};

const ATTRIBUTION: Attribution =
    Attribution::new("tmdb", "TMDB API Terms of Use; non-commercial, kept six months at most");

/// The JSON paths of ids on other sites, by source name.
const EXTERNAL_ID_PATHS: [(&str, &str); 3] = [
    ("imdb", "imdb_id"),
    ("imdb", "external_ids.imdb_id"),
    ("wikidata", "external_ids.wikidata_id"),
];

/// Parses one TMDB response. See [`ParseFn`](crate::ParseFn).
pub fn parse(
    body: &[u8],
    content_type: Option<&str>,
    selectors: &Selectors,
) -> Result<ParsedPage, ParseError> {
    parse_response(body, content_type, selectors, parse_text, ATTRIBUTION)
}

fn parse_text(text: &str) -> Result<ParsedPage, ParseError> {
    let response: Value = serde_json::from_str(text)?;
    if let Some(error) = find_api_error(&response) {
        return Err(error);
    }

    let work = select_work(&response).ok_or(ParseError::NotFound)?;
    let Some(tmdb_id) = json::find_string(work, "id") else {
        return Err(ParseError::malformed("the object has neither `id` nor an error"));
    };
    let kind = infer_kind(work).ok_or(ParseError::NotAWork)?;
    let other_titles = collect_strings(
        work,
        &["original_title", "original_name", "alternative_titles.titles.title"],
    );
    let mut page = ParsedPage { kind, other_titles, ..ParsedPage::from_record(build_record(work)) };

    // Series and episodes have separate id spaces, which overlap with that of films.
    if kind == WorkKind::Film {
        page.add_id("tmdb", &tmdb_id);
        page.record.url =
            page.get_id("tmdb").map(|id| format!("https://www.themoviedb.org/movie/{id}"));
    }
    for (site, path) in EXTERNAL_ID_PATHS {
        page.add_id(site, &json::find_string(work, path).unwrap_or_default());
    }
    Ok(page)
}

/// Returns the first result of a `/find` response, or any other `response` unchanged.
fn select_work(response: &Value) -> Option<&Value> {
    if response.get("movie_results").is_none() {
        return Some(response);
    }
    ["movie_results", "tv_results", "tv_episode_results"]
        .iter()
        .find_map(|key| response[key].get(0))
}

fn infer_kind(work: &Value) -> Option<WorkKind> {
    if work.get("episode_number").is_some() {
        Some(WorkKind::Episode)
    } else if work.get("first_air_date").is_some() {
        Some(WorkKind::Series)
    } else if work.get("name").is_some() {
        // People, companies and collections have a `name` where films have a `title`.
        None
    } else {
        Some(WorkKind::Film)
    }
}

fn build_record(work: &Value) -> Record {
    // A section that was requested alone is the top-level object.
    let credits = work.get("credits").unwrap_or(work);
    let releases = work.get("release_dates").unwrap_or(work);
    let release_date = find_first_string(work, &["release_date", "first_air_date", "air_date"]);
    let languages = json::select_values(work, "spoken_languages")
        .into_iter()
        .filter_map(|language| find_first_string(language, &["english_name", "name"]));

    Record {
        title: find_first_string(work, &["title", "name"]),
        year: release_date.and_then(|date| normalize::find_years(&date).next()),
        synopsis: json::find_string(work, "overview"),
        mpaa: find_mpaa_rating(releases),
        genres: json::select_strings(work, "genres.name"),
        directors: list_crew(credits, "job", "Director"),
        writers: list_crew(credits, "department", "Writing"),
        stars: list_stars(credits),
        countries: json::select_strings(work, "production_countries.name"),
        languages: languages.collect(),
        keywords: collect_strings(
            work,
            &["keywords.keywords.name", "keywords.results.name", "keywords.name"],
        ),
        ..Record::default()
    }
}

fn find_first_string(root: &Value, paths: &[&str]) -> Option<String> {
    paths.iter().find_map(|path| json::find_string(root, path))
}

fn collect_strings(root: &Value, paths: &[&str]) -> Vec<String> {
    paths.iter().flat_map(|path| json::select_strings(root, path)).collect()
}

/// Returns the names of the crew members whose `key` equals `value`.
fn list_crew(credits: &Value, key: &str, value: &str) -> Vec<String> {
    json::select_values(credits, "crew")
        .into_iter()
        .filter(|member| member[key] == value)
        .filter_map(|member| json::find_string(member, "name"))
        .collect()
}

/// Returns the names of the first `MAX_STARS` actors in billing order.
fn list_stars(credits: &Value) -> Vec<String> {
    let mut cast = json::select_values(credits, "cast");
    cast.sort_by_key(|actor| actor["order"].as_u64().unwrap_or(u64::MAX));
    cast.iter().take(MAX_STARS).filter_map(|actor| json::find_string(actor, "name")).collect()
}

/// Returns the rating of a US release, preferring a theatrical one.
fn find_mpaa_rating(releases: &Value) -> Option<String> {
    const THEATRICAL_TYPE: u8 = 3;
    let countries = json::select_values(releases, "results");
    let united_states = countries.into_iter().find(|country| country["iso_3166_1"] == "US")?;
    let mut us_releases = json::select_values(united_states, "release_dates");
    us_releases.sort_by_key(|release| release["type"] != THEATRICAL_TYPE);
    us_releases.iter().find_map(|release| normalize::parse_mpaa(release["certification"].as_str()?))
}

fn find_api_error(response: &Value) -> Option<ParseError> {
    let Some(code) = response["status_code"].as_u64() else {
        let info = json::find_string(response, "errors")?;
        return Some(ParseError::Api { code: "errors".into(), info });
    };
    Some(match code {
        3 | 7 | 10 | 14 | 35 => ParseError::InvalidKey,
        6 | 34 | 44 => ParseError::NotFound,
        9 | 25 | 46 => ParseError::Throttled,
        _ => ParseError::Api {
            code: code.to_string(),
            info: json::find_string(response, "status_message").unwrap_or_default(),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_details_with_appended_sections() {
        let body = br#"{"id": 5, "imdb_id": "tt0012345", "title": "Low Tide", "original_title": "Ebbe",
            "release_date": "1971-02-03", "overview": "A ferry sinks.", "genres": [{"name": "Drama"}],
            "credits": {"cast": [{"name": "Tom Vale", "order": 1}, {"name": "Eve Lam", "order": 0}],
                "crew": [{"name": "Ada Roe", "job": "Director"}, {"name": "Ian Orr", "department": "Writing"}]},
            "keywords": {"keywords": [{"name": "ferry"}]},
            "release_dates": {"results": [
                {"iso_3166_1": "GB", "release_dates": [{"certification": "PG", "type": 3}]},
                {"iso_3166_1": "US", "release_dates": [{"certification": "", "type": 1},
                    {"certification": "G", "type": 5}, {"certification": "R", "type": 3}]}]}}"#;
        let page = parse(body, None, &Selectors::default()).unwrap();
        assert_eq!((page.get_id("tmdb"), page.get_id("imdb")), (Some("5"), Some("tt0012345")));
        assert_eq!(page.other_titles, ["Ebbe"]);
        let record = page.record;
        assert_eq!((record.year, record.mpaa.as_deref()), (Some(1971), Some("R")));
        assert_eq!(record.stars, ["Eve Lam", "Tom Vale"]);
        assert_eq!(
            [record.directors, record.writers, record.keywords],
            [["Ada Roe"], ["Ian Orr"], ["ferry"]]
        );
    }

    #[test]
    fn series_id_is_not_recorded_as_a_film_id() {
        let page = parse_text(r#"{"movie_results": [], "tv_results": [{"id": 5, "name": "Port", "first_air_date": ""}]}"#).unwrap();
        assert_eq!((page.kind, page.get_id("tmdb")), (WorkKind::Series, None));
    }

    #[test]
    fn classifies_errors_by_status_code() {
        assert_eq!(parse_text(r#"{"status_code": 7}"#), Err(ParseError::InvalidKey));
        assert_eq!(parse_text(r#"{"status_code": 25}"#), Err(ParseError::Throttled));
        assert_eq!(parse_text(r#"{"status_code": 34}"#), Err(ParseError::NotFound));
        assert_eq!(
            parse_text(r#"{"movie_results": [], "tv_results": []}"#),
            Err(ParseError::NotFound)
        );
    }
}
