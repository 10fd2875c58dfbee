//! Parses an article's HTML, as rendered by the site or by Parsoid.

use memchr::memmem;
use scraper::{ElementRef, node::Element};

use super::article::{Article, Infobox, rank_plot_heading};
use crate::{ParseError, ParsedPage, WorkKind, field::Field, html, normalize};

/// The number of paragraphs that are searched for a non-empty lead.
const MAX_LEAD_PARAGRAPHS: usize = 5;

const DISAMBIGUATION_MARKERS: [&str; 3] =
    ["id=\"disambigbox\"", "mw:PageProp/disambiguation", "dmbox-disambig"];

/// The CSS classes of footnotes, images, navigation and other elements that are not prose.
const EXCLUDED_CLASSES: &[&str] = &[
    "reference",
    "mw-ref",
    "references",
    "reflist",
    "noprint",
    "hatnote",
    "dablink",
    "rellink",
    "thumb",
    "gallery",
    "quotebox",
    "side-box",
    "navbox",
    "toc",
    "mw-editsection",
    "mw-heading",
    "error",
    "printfooter",
    "catlinks",
];

/// A top-level (`<h2>`) section.
struct Section<'a> {
    heading: String,
    /// The byte offset of the heading in the article body.
    start: usize,
    /// The HTML after the heading.
    content: &'a str,
}

pub(super) fn parse_article(title: Option<&str>, text: &str) -> Result<ParsedPage, ParseError> {
    let head = &text[..html::find_offset(text, "</head>").unwrap_or(0)];
    let body = &text[html::find_offset(text, "id=\"mw-content-text\"").unwrap_or(head.len())..];
    let sections = find_sections(body);

    let mut lead_html = &body[..sections.first().map_or(body.len(), |section| section.start)];
    let mut infobox = None;
    if let Some(infobox_html) = html::find_elements(lead_html, "class=\"infobox").next() {
        infobox = parse_infobox(infobox_html);
        let infobox_end = html::find_offset(lead_html, infobox_html)
            .map_or(0, |start| start + infobox_html.len());
        lead_html = &lead_html[infobox_end..];
    }
    if infobox.is_none() {
        if DISAMBIGUATION_MARKERS.iter().any(|marker| html::find_offset(text, marker).is_some()) {
            return Err(ParseError::Disambiguation);
        }
        if html::find_offset(text, "class=\"noarticletext").is_some() {
            return Err(ParseError::NotFound);
        }
    }

    let article = Article {
        title: title.map(str::to_owned).or_else(|| find_title(head)),
        infobox,
        lead: find_first_paragraph(lead_html).unwrap_or_default(),
        plot: find_plot(&sections),
    };
    let mut page = article.into_page()?;

    if let Some(captures) = regex!(r#""wgWikibaseItemId":\s*"(Q[0-9]+)""#).captures(head) {
        page.add_id("wikidata", &captures[1]);
    }
    if let Some(section) =
        sections.iter().find(|section| section.heading.starts_with("External link"))
    {
        add_external_ids(&mut page, section.content);
    }
    Ok(page)
}

fn find_sections(body: &str) -> Vec<Section<'_>> {
    let boundaries: Vec<usize> =
        memmem::find_iter(body.as_bytes(), "<h2").chain([body.len()]).collect();
    boundaries
        .array_windows()
        .filter_map(|&[start, end]| parse_section(&body[start..end], start))
        .collect()
}

fn parse_section(section_html: &str, start: usize) -> Option<Section<'_>> {
    let (heading_html, content) = section_html.split_once("</h2>")?;
    let heading_text = regex!(r"<[^<>]*>").replace_all(heading_html, "");
    let heading = heading_text.split('[').next()?.trim();
    // In older skins the table of contents has an `<h2>`, but is part of the lead.
    if heading == "Contents" {
        return None;
    }
    Some(Section { heading: heading.to_owned(), start, content })
}

fn find_title(head: &str) -> Option<String> {
    let document = html::parse_document(html::find_elements(head, "<title").next()?);
    let title = html::select_first_text(&document, css!("title"))?;
    // Parsoid's title can contain literal `<i>` tags.
    let title =
        regex!(r" [-–] Wikipedia(?:, the free encyclopedia)?\s*$|</?i>").replace_all(&title, "");
    normalize::clean_line(&title.replace('_', " "))
}

fn find_first_paragraph(lead_html: &str) -> Option<String> {
    html::find_elements(lead_html, "<p")
        .filter(|element| regex!(r"^<p[ >]").is_match(element))
        .take(MAX_LEAD_PARAGRAPHS)
        .find_map(|paragraph| normalize::clean_line(&parse_prose(paragraph)))
}

/// Returns the text of the first section whose heading has the lowest plot rank.
fn find_plot(sections: &[Section<'_>]) -> Option<String> {
    let (_, section) = sections
        .iter()
        .filter_map(|section| Some((rank_plot_heading(&section.heading)?, section)))
        .min_by_key(|&(rank, _)| rank)?;
    Some(parse_prose(section.content))
}

fn add_external_ids(page: &mut ParsedPage, section_html: &str) {
    // The navigation boxes after the list link to other works.
    let list_end = html::find_offset(section_html, "class=\"navbox").unwrap_or(section_html.len());
    for captures in
        regex!(r#"href="((?:https?:)?//[^"]+)""#).captures_iter(&section_html[..list_end])
    {
        page.add_id_from_url(&captures[1]);
    }
}

/// Returns `None` unless the row labels in `infobox_html` are those of a work.
fn parse_infobox(infobox_html: &str) -> Option<Infobox> {
    // Links with only a space between them are items of a list.
    let document = html::parse_document(&infobox_html.replace("</a> <a ", "</a><br><a "));
    let rows: Vec<_> = document
        .select(css!("body > table > tbody > tr > th + td"))
        .filter_map(parse_infobox_row)
        .collect();
    let kind = infer_infobox_kind(&rows)?;
    let name = document.select(css!("th.summary, th.infobox-above")).next().map(extract_prose);
    Some(Infobox { kind, name, rows })
}

fn parse_infobox_row(value_cell: ElementRef<'_>) -> Option<(String, String)> {
    let label_cell = value_cell.prev_siblings().find_map(ElementRef::wrap)?;
    let label = normalize::clean_line(&extract_prose(label_cell))?;
    Some((label, extract_prose(value_cell)))
}

fn infer_infobox_kind(rows: &[(String, String)]) -> Option<WorkKind> {
    let has_any_label =
        |labels: &[&str]| rows.iter().any(|(label, _)| labels.contains(&label.as_str()));
    if has_any_label(&["Episode no.", "Episode nos."]) {
        return Some(WorkKind::Episode);
    }
    if has_any_label(&["No. of episodes", "No. of seasons", "No. of series"]) {
        return Some(WorkKind::Series);
    }

    let has_director_or_cast = rows.iter().any(|(label, _)| {
        matches!(Field::from_label(label), Some(Field::Directors | Field::Stars))
    });
    let has_film_credits =
        has_director_or_cast && has_any_label(&["Directed by", "Starring", "Produced by"]);
    let is_stage_play = has_any_label(&["Date premiered"]);
    let has_film_release =
        has_any_label(&["Running time"]) && has_any_label(&["Release date", "Release dates"]);
    let is_film = (has_film_credits && !is_stage_play) || has_film_release;
    is_film.then_some(WorkKind::Film)
}

fn parse_prose(fragment_html: &str) -> String {
    extract_prose(html::parse_document(fragment_html).root_element())
}

/// Returns the text of `element` without footnotes, images, tables and headings.
fn extract_prose(element: ElementRef<'_>) -> String {
    html::extract_text_excluding(element, is_non_prose)
}

fn is_non_prose(element: &Element) -> bool {
    matches!(element.name(), "table" | "figure" | "dt" | "footer")
        || html::is_heading(element.name())
        || element.classes().any(|class| EXCLUDED_CLASSES.contains(&class))
}
