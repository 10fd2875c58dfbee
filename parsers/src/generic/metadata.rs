//! A page's OpenGraph tags, `<title>` and `<h1>`.

use guru_schema::tables::Record;
use scraper::Html;

use super::description;
use crate::{WorkKind, field::Field, html, normalize};

pub(super) struct Metadata {
    pub record: Record,
    /// `None` unless `og:type` is a film, a series or an episode.
    pub kind: Option<WorkKind>,
}

/// The name and content of each `<meta>` tag, in document order.
struct MetaTags<'a>(Vec<(&'a str, &'a str)>);

impl<'a> MetaTags<'a> {
    fn from_document(document: &'a Html) -> Self {
        let tags = document.select(css!("meta[content]")).filter_map(|tag| {
            let name = tag.attr("property").or(tag.attr("name"))?;
            Some((name, tag.attr("content")?))
        });
        Self(tags.collect())
    }

    fn get(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find(|(key, _)| *key == name).map(|(_, content)| *content)
    }
}

pub(super) fn parse_metadata(document: &Html) -> Metadata {
    let tags = MetaTags::from_document(document);
    let kind = match tags.get("og:type") {
        Some("video.movie" | "movie") => Some(WorkKind::Film),
        Some("video.tv_show" | "tv_show") => Some(WorkKind::Series),
        Some("video.episode") => Some(WorkKind::Episode),
        _ => None,
    };

    let mut record = Record::default();
    for candidate in list_title_candidates(document, &tags) {
        let (title, year) =
            split_title_and_year(strip_site_name(&candidate, tags.get("og:site_name")));
        Field::Title.merge_value(&mut record, title);
        record.year = record.year.or(year);
    }
    if record.year.is_none()
        && let Some(date) = tags.get("video:release_date")
    {
        record.year = normalize::find_years(date).next();
    }
    if kind.is_some() {
        record.synopsis = find_synopsis(&tags);
    }
    merge_video_tags(&mut record, &tags);
    Metadata { record, kind }
}

/// Returns the texts that may hold the work's title, in order of precedence.
fn list_title_candidates(document: &Html, tags: &MetaTags<'_>) -> Vec<String> {
    let heading =
        html::select_first_text(document, css!("h1")).as_deref().and_then(normalize::clean_line);
    let document_title = html::select_first_text(document, css!("title"));
    let og_title = tags.get("og:title");

    let mut candidates = Vec::new();
    // An `og:title` of the form "<heading> - <suffix>" ends with the site's name.
    if let Some(heading) = heading.as_deref()
        && let Some(suffix) = og_title.and_then(|title| title.strip_prefix(heading))
        && suffix.starts_with(" - ")
    {
        candidates.push(heading);
    }
    candidates.extend(og_title);
    candidates.extend(heading.as_deref());
    candidates.extend(document_title.as_deref());
    candidates.into_iter().filter_map(normalize::clean_line).collect()
}

/// Returns `og:description`, unless it promotes or mentions the site.
fn find_synopsis(tags: &MetaTags<'_>) -> Option<String> {
    let synopsis = description::to_synopsis(tags.get("og:description")?)?;
    let site_name = tags.get("og:site_name").unwrap_or_default().trim();
    let mentions_site = !site_name.is_empty()
        && (synopsis.contains(&format!(" on {site_name}"))
            || synopsis.contains(&format!(" at {site_name}")));
    if mentions_site {
        return None;
    }
    Some(synopsis)
}

/// Merges credits and keywords. OpenGraph specifies profile URLs for credits, but many sites give
/// names, so only values that contain `/` are skipped.
fn merge_video_tags(record: &mut Record, tags: &MetaTags<'_>) {
    for &(name, content) in &tags.0 {
        let field = match name {
            "video:director" => Field::Directors,
            "video:writer" => Field::Writers,
            "video:actor" => Field::Stars,
            "video:tag" => Field::Keywords,
            _ => continue,
        };
        if !content.contains('/') {
            field.merge_value(record, content);
        }
    }
}

/// Removes a suffix such as ` | Site`, ` - Full Cast` or ` - {site_name}` from `title`.
fn strip_site_name<'a>(title: &'a str, site_name: Option<&str>) -> &'a str {
    let suffix_pattern = regex!(
        r"(?i) \| | [-–—] (?:where to watch|full cast|movie reviews|overview|turner classic movies|tcm\b|tv ?guide|imdb)"
    );
    let title = suffix_pattern.split(title).next().unwrap_or(title);
    site_name
        .and_then(|site_name| title.strip_suffix(site_name))
        .and_then(|prefix| prefix.trim_end().strip_suffix(['-', '–', '—', ':']))
        .unwrap_or(title)
}

/// Splits `Low Tide (1971)` or `Low Tide (TV Movie 1971) - Plot` into a title and a year.
pub(super) fn split_title_and_year(text: &str) -> (&str, Option<i32>) {
    let suffix_pattern = regex!(
        r"\s*\((?:[A-Za-z][A-Za-z -]* )?[0-9]{4}(?:\s*[-–]\s*[0-9]*\s*)?\)(?:\s*$| [-–—⭐])"
    );
    if let Some(suffix) = suffix_pattern.find(text)
        && suffix.start() > 0
        && let Some(year) = normalize::find_years(suffix.as_str()).next()
    {
        return (&text[..suffix.start()], Some(year));
    }
    (text, None)
}
