//! Parses an article's wikitext.

use super::{
    article::{Article, Infobox, rank_plot_heading},
    markup::{
        LineMode, Node, Template, parse_nodes, render_nodes, strip_formatting, strip_non_prose,
    },
};
use crate::{ParseError, ParsedPage, WorkKind};

/// The level of `== Heading ==`. Subsections have higher levels.
const TOP_LEVEL: usize = 2;

struct Heading {
    /// The number of leading `=` characters.
    level: usize,
    text: String,
    /// The byte offset of the start of the heading's line.
    start: usize,
    /// The byte offset of the end of the heading's line.
    end: usize,
}

pub(super) fn parse_article(title: Option<&str>, text: &str) -> Result<ParsedPage, ParseError> {
    if let Some(captures) = regex!(r"(?i)^\s*#redirect\s*:?\s*\[\[([^\]|#]+)").captures(text) {
        return Err(ParseError::Redirect(captures[1].trim().to_owned()));
    }

    let text = strip_non_prose(text);
    let headings = find_headings(&text);
    let lead_length = headings.first().map_or(text.len(), |heading| heading.start);
    let lead_nodes = parse_nodes(&text[..lead_length]);
    let infobox = lead_nodes.iter().filter_map(Node::as_template).find_map(parse_infobox);
    if infobox.is_none() && is_disambiguation(&text) {
        return Err(ParseError::Disambiguation);
    }

    let plot_nodes =
        find_plot_heading(&headings).map(|index| parse_nodes(get_section(&text, &headings, index)));
    let article = Article {
        title: title.map(str::to_owned),
        infobox,
        lead: to_plain_text(&lead_nodes, LineMode::Prose),
        plot: plot_nodes.map(|nodes| to_plain_text(&nodes, LineMode::Prose)),
    };
    let mut page = article.into_page()?;

    let links_index = headings
        .iter()
        .position(|heading| heading.text.to_lowercase().starts_with("external link"));
    if let Some(index) = links_index {
        add_external_ids(&mut page, get_section(&text, &headings, index));
    }
    Ok(page)
}

fn to_plain_text(nodes: &[Node<'_>], line_mode: LineMode) -> String {
    strip_formatting(&render_nodes(nodes), line_mode)
}

fn find_headings(text: &str) -> Vec<Heading> {
    regex!(r"(?m)^==[^\n]+==[ \t\r]*$").find_iter(text).map(parse_heading).collect()
}

fn parse_heading(line: regex::Match<'_>) -> Heading {
    let markup = line.as_str().trim();
    let nodes = parse_nodes(markup.trim_matches('='));
    Heading {
        level: markup.len() - markup.trim_start_matches('=').len(),
        text: to_plain_text(&nodes, LineMode::List).trim().to_owned(),
        start: line.start(),
        end: line.end(),
    }
}

/// Returns the wikitext under `headings[index]`, including its subsections.
fn get_section<'a>(text: &'a str, headings: &[Heading], index: usize) -> &'a str {
    let heading = &headings[index];
    let next_heading = headings[index + 1..].iter().find(|next| next.level <= heading.level);
    &text[heading.end..next_heading.map_or(text.len(), |next| next.start)]
}

/// Returns the index of the plot section's heading. Top-level sections take precedence, then the
/// lowest rank, then the first in the article.
fn find_plot_heading(headings: &[Heading]) -> Option<usize> {
    let candidates = headings.iter().enumerate().filter_map(|(index, heading)| {
        let rank = rank_plot_heading(&heading.text)?;
        let is_subsection = heading.level > TOP_LEVEL;
        // A subsection needs rank 0: "Story" under "Production" is not the plot.
        if is_subsection && rank > 0 {
            return None;
        }
        Some((is_subsection, rank, index))
    });
    candidates.min().map(|(.., index)| index)
}

/// Returns `None` unless `template` is the infobox of a work.
fn parse_infobox(template: &Template<'_>) -> Option<Infobox> {
    let kind = parse_infobox_kind(&template.name)?;
    let name_key = if kind == WorkKind::Episode { "title" } else { "name" };
    let name = template
        .render_argument(name_key)
        .or_else(|| template.render_argument("show_name"))
        .map(|name| strip_formatting(&name, LineMode::List));

    let mut rows = Vec::new();
    for argument in &template.arguments {
        if let Some(label) = argument.name {
            rows.push((label.to_owned(), to_plain_text(&argument.value, LineMode::List)));
        }
    }
    Some(Infobox { kind, name, rows })
}

fn parse_infobox_kind(template_name: &str) -> Option<WorkKind> {
    match template_name.trim_start_matches("template:").strip_prefix("infobox")? {
        "film" | "movie" | "televisionfilm" | "hollywoodcartoon" | "japanesefilm"
        | "koreanfilm" | "chinesefilm" => Some(WorkKind::Film),
        "television" | "tv" | "tvseries" | "televisionseason" => Some(WorkKind::Series),
        suffix => suffix.ends_with("episode").then_some(WorkKind::Episode),
    }
}

fn is_disambiguation(text: &str) -> bool {
    let pattern = regex!(
        r"(?i)\{\{\s*(?:(?:[a-z ]+ )?disambiguation|disambig|disamb|dab|hndis|geodis|set index(?: article)?)\s*[|}]|__DISAMBIG__"
    );
    pattern.is_match(text)
}

/// Records the ids in the "External links" `section`. The first link to each site is retained, as
/// later ones are about other works.
fn add_external_ids(page: &mut ParsedPage, section: &str) {
    for node in parse_nodes(section) {
        match node {
            Node::Template(template) => add_template_id(page, &template),
            Node::Text(text) => {
                for url in regex!(r"https?://[^\s\]]+").find_iter(text) {
                    page.add_id_from_url(url.as_str());
                }
            }
            Node::Link(_) => {}
        }
    }
}

fn add_template_id(page: &mut ParsedPage, template: &Template<'_>) {
    let site = match template.name.as_str() {
        "imdbtitle" | "imdbepisode" | "imdbmovie" | "imdbfilm" | "imdb" => "imdb",
        "rottentomatoes" | "rottentomatoesmovie" => "rottentomatoes",
        "tcmdbtitle" | "tcmdb" | "tcmtitle" => "tcm",
        "tvguide" | "tvguidemovie" => "tvguide",
        "tmdbtitle" | "tmdbmovie" => "tmdb",
        _ => return,
    };
    // A template without an id argument takes the id from Wikidata, which is a separate source.
    let id =
        template.render_argument("id").or_else(|| template.render_positional_arguments().next());
    if let Some(id) = id {
        page.add_id(site, &id);
    }
}
