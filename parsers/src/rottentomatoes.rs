//! Rotten Tomatoes' film pages, in the layouts used since 2020.

use guru_schema::tables::Record;
use serde_json::Value;

use crate::{
    ParseError, ParsedPage, Selectors,
    field::Field,
    generic::{canonical_url, schema_org},
    html, json, normalize,
    page::{Attribution, MAX_STARS},
    response::parse_response,
};

const ATTRIBUTION: Attribution =
    Attribution::new("rottentomatoes", "Fandango Terms of Use; all rights reserved");

/// The number of photos whose captions are searched for a year.
const MAX_PHOTOS: usize = 20;

/// Parses a film page. See [`ParseFn`](crate::ParseFn).
pub fn parse(
    body: &[u8],
    content_type: Option<&str>,
    selectors: &Selectors,
) -> Result<ParsedPage, ParseError> {
    parse_response(body, content_type, selectors, parse_text, ATTRIBUTION)
}

fn parse_text(text: &str) -> Result<ParsedPage, ParseError> {
    if !text.starts_with('<') {
        return Err(ParseError::not_html());
    }

    let header_page = ParsedPage::from_record(parse_header(text));
    let info_page = ParsedPage::from_record(parse_movie_info(text));
    let info_year = info_page.record.year;
    let mut page = header_page.with_fallback(info_page);
    page.record.stars = parse_cast(text, &["data-qa=\"cast-crew-item\"", "class=\"cast-item"]);
    let mut years = Vec::from_iter(info_year);
    if let Some(mut json_ld_page) = schema_org::parse_json_ld(text) {
        // The JSON-LD description is an advertisement for the site.
        json_ld_page.record.synopsis = None;
        years.extend(json_ld_page.record.year);
        page.kind = json_ld_page.kind;
        page = page.with_fallback(json_ld_page);
    }

    // Review and photo pages name the film only in their `<meta>` tags, so they have no title here.
    let Some(title) = &page.record.title else { return Err(ParseError::NotAWork) };

    // The header gives the year of the release in the United States, which can be decades late.
    years.extend(find_other_years(text, title));
    page.record.year = years.into_iter().chain(page.record.year).min();
    // The JSON-LD omits voice actors and the subjects of documentaries.
    if page.record.stars.is_empty() {
        page.record.stars = parse_cast(text, &["data-qa=\"person-item\""]);
    }
    page.record.synopsis = find_synopsis(text);
    canonical_url::set_url_and_id(&mut page, text);
    Ok(page)
}

/// Parses the title, year, rating and genres at the top of the page.
fn parse_header(text: &str) -> Record {
    let mut record = Record::default();
    let hero_json = html::find_scripts(text, "id=\"media-hero-json\"")
        .find_map(|script| serde_json::from_str::<Value>(script).ok());
    let details = if let Some(hero_json) = hero_json {
        record.title =
            json::find_string(&hero_json, "content.title").map(|title| html::strip_tags(&title));
        record.genres = json::select_strings(&hero_json, "content.metadataGenres");
        json::select_strings(&hero_json, "content.metadataProps")
    } else {
        record.title = html::find_element_text(text, "scoreboard__title");
        Vec::from_iter(html::find_element_text(text, "scoreboard__info"))
    };

    for detail in details {
        // Only a leading year counts: "In Theaters <date>" may refer to a re-release.
        if regex!(r"^\s*[0-9]{4}\b").is_match(&detail) {
            Field::Year.merge_value(&mut record, &detail);
        }
        Field::Mpaa.merge_value(&mut record, &detail);
    }
    record
}

/// Parses the labelled rows under "Movie Info".
fn parse_movie_info(text: &str) -> Record {
    const ROW_MARKERS: [&str; 3] =
        ["data-qa=\"item\"", "data-qa=\"movie-info-item\"", "class=\"meta-row"];
    let rows_html = ROW_MARKERS
        .into_iter()
        .map(|marker| html::find_elements(text, marker).collect::<String>())
        .find(|rows_html| !rows_html.is_empty());
    let document = html::parse_document(&rows_html.unwrap_or_default());
    let label_selector = css!("[data-qa$=item-label], .meta-label");
    let cell_selector =
        css!("[data-qa$=item-label], .meta-label, [data-qa$=item-value], .meta-value");

    let mut record = Record::default();
    let mut current_field = None;
    for cell in document.select(cell_selector) {
        if label_selector.matches(&cell) {
            current_field = Field::from_label(&html::extract_text(cell));
        } else if let Some(field) = current_field {
            field.merge_value(&mut record, &html::extract_text(cell));
        }
    }
    record
}

/// Returns the years in the streaming offers, and those that follow `title` in the `<title>` element
/// and in the captions of photos.
fn find_other_years(text: &str, title: &str) -> Vec<i32> {
    let mut years = Vec::new();
    for script in html::find_scripts(text, "id=\"where-to-watch-json\"") {
        if let Ok(offers) = serde_json::from_str::<Value>(script)
            && let Some(year) = json::find_string(&offers, "releaseYear")
        {
            years.extend(normalize::find_years(&year));
        }
    }

    let photos = html::find_elements(text, "<tile-photo").take(MAX_PHOTOS);
    for element in html::find_elements(text, "<title").take(1).chain(photos) {
        for captures in regex!(r">([^<>]+) \(([0-9]{4})\)").captures_iter(element) {
            if html::strip_tags(&captures[1]).trim() == title {
                years.extend(normalize::find_years(&captures[2]));
            }
        }
    }
    years
}

/// Parses the cast-and-crew entries whose start tag contains one of `markers`, in billing order.
fn parse_cast(text: &str, markers: &[&str]) -> Vec<String> {
    markers
        .iter()
        .flat_map(|marker| html::find_elements(text, marker))
        .take(MAX_STARS)
        .filter_map(parse_actor_name)
        .collect()
}

/// Returns the name in one cast-and-crew entry, or `None` if the entry has only crew roles.
fn parse_actor_name(entry_html: &str) -> Option<String> {
    let crew_role = regex!(
        r"(?x)^(?:(?:Executive\ |Associate\ |Line\ |Co-|Co-Executive\ )?(?:Producer|Director|Writer)
        | Screenwriter | Cinematograph(?:er|y) | (?:Film\ )?Edit(?:or|ing) | (?:Original\ )?Music
        | Composer | Casting(?:\ Director)? | (?:Production|Costume)\ Design(?:er)?
        | Art\ Direct(?:or|ion) | Set\ Decorat(?:or|ion))$"
    );
    let text = html::extract_text(html::parse_document(entry_html).root_element());
    let mut lines = text.lines().filter_map(normalize::clean_line);
    let name = lines.next()?;
    let is_crew = lines.any(|roles| roles.split(", ").all(|role| crew_role.is_match(role)));
    (!is_crew).then_some(name)
}

fn find_synopsis(text: &str) -> Option<String> {
    let layouts = [
        ("data-qa=\"synopsis-value\"", css!("body")),
        ("id=\"movieSynopsis\"", css!("body")),
        ("data-qa=\"movie-info-synopsis\"", css!("body")),
        ("<media-scorecard", css!("[slot=description] rt-text[slot=content]")),
    ];
    layouts.into_iter().find_map(|(marker, selector)| {
        html::find_elements(text, marker)
            .find_map(|element| html::select_first_text(&html::parse_document(element), selector))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAD_HTML: &str = r#"<link rel="canonical" href="https://www.rottentomatoes.com/m/low_tide">
        <script type="application/ld+json">{"@type": "Movie", "name": "Low Tide (1971)", "dateCreated": "2022-02-25",
            "description": "A fine place for trailers.", "actor": [{"name": "Eve Lam"}]}</script>"#;

    fn parse_record(body: &str) -> Record {
        let page =
            parse(format!("{HEAD_HTML}{body}").as_bytes(), None, &Selectors::default()).unwrap();
        assert_eq!(page.get_id("rottentomatoes"), Some("m/low_tide"));
        page.record
    }

    #[test]
    fn parses_current_layout() {
        let record = parse_record(
            r#"<script id="media-hero-json">{"content": {"title": "Low Tide", "metadataGenres": ["Mystery & Thriller"],
                "metadataProps": ["R", "In Theaters Jun 12, 2026"]}}</script>
            <div id="critics-consensus">A triumph.</div>
            <rt-text data-qa="synopsis-value">The ferry won&#39;t float.</rt-text>
            <div data-qa="item"><dt><rt-text data-qa="item-label">Screenwriter</rt-text></dt>
                <dd><rt-link data-qa="item-value">Ada Roe</rt-link>, <rt-link data-qa="item-value">Ian Orr</rt-link></dd></div>
            <div data-qa="item"><b data-qa="item-label">Producer</b><i data-qa="item-value">Tom Vale</i></div>
            <div data-qa="item"><b data-qa="item-label">Release Date (Theaters)</b><i data-qa="item-value">Mar 1, 1970, Wide</i></div>"#,
        );
        assert_eq!((record.year, record.mpaa.as_deref()), (Some(1970), Some("R")));
        assert_eq!(record.synopsis.as_deref(), Some("The ferry won't float."));
        assert_eq!(record.writers, ["Ada Roe", "Ian Orr"]);
        assert_eq!([record.genres, record.stars], [["Mystery & Thriller"], ["Eve Lam"]]);
    }

    #[test]
    fn parses_scoreboard_layout() {
        let record = parse_record(
            r#"<p class="scoreboard__info">1969, Drama, 1h 2m</p><div id="movieSynopsis"> A ferry
            sinks. </div><li data-qa="movie-info-item"><div data-qa="movie-info-item-label">Rating:</div>
            <div data-qa="movie-info-item-value">PG (Peril)</div></li>
            <div data-qa="cast-crew-item"><span>Tom Vale</span><span><br>Purser</span></div>
            <div data-qa="cast-crew-item"><span>Ada Roe</span><span><br>Director</span></div>"#,
        );
        assert_eq!(record.stars, ["Tom Vale"]);
        assert_eq!((record.year, record.mpaa.as_deref()), (Some(1969), Some("PG")));
        assert_eq!(record.synopsis.as_deref(), Some("A ferry sinks."));
    }

    #[test]
    fn year_is_the_earliest_that_the_page_gives_for_the_film() {
        let header = r#"<script id="media-hero-json">{"content": {"title": "Low Tide", "metadataProps": ["1999"]}}</script>"#;
        for (body, expected_year) in [
            ("", 1971),
            (r#"<script id="where-to-watch-json">{"releaseYear": "1969"}</script>"#, 1969),
            ("<title>Low Tide (1968) | Rotten Tomatoes</title>", 1968),
            ("<tile-photo><span>Low Tide (1967)</span></tile-photo>", 1967),
            ("<tile-photo><span>Ada Roe in High Tide (1950)</span></tile-photo>", 1971),
            ("<tile-poster><span>Low Tide (1930)</span></tile-poster>", 1971),
        ] {
            assert_eq!(
                parse_record(&format!("{header}{body}")).year,
                Some(expected_year),
                "{body}"
            );
        }
    }

    #[test]
    fn cast_that_the_json_ld_omits_is_read_from_the_people_list() {
        let mut html = r#"<p class="scoreboard__title">Low Tide</p>"#.to_owned();
        for (name, role) in [
            ("Ada Roe", "Director, Screenwriter"),
            ("Tom Vale", "Casting Agent"),
            ("Eve Lam", "Self"),
            ("Ian Orr", "Production Design"),
        ] {
            html += &format!(r#"<a data-qa="person-item"><p>{name}</p><p>{role}</p></a>"#);
        }
        assert_eq!(parse_text(&html).unwrap().record.stars, ["Tom Vale", "Eve Lam"]);
    }

    #[test]
    fn ignores_json_ld_description_and_creation_date() {
        let record = parse_record("");
        assert_eq!(
            (record.title.as_deref(), record.year, record.synopsis),
            (Some("Low Tide"), Some(1971), None)
        );
        assert_eq!(
            parse_text(
                "<meta property=og:type content=video.movie><meta property=og:title content=Port>"
            ),
            Err(ParseError::NotAWork)
        );
    }
}
