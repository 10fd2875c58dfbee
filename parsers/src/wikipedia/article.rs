//! An article's format-independent parts, and their conversion to a page.

use guru_schema::tables::Record;
use url::Url;

use super::lead;
use crate::{ParseError, ParsedPage, WorkKind, field::Field, normalize};

/// The parts of an article, as plain text.
pub(super) struct Article {
    /// The article title, including any parenthesized qualifier.
    pub title: Option<String>,
    /// `None` unless the article has the infobox of a work.
    pub infobox: Option<Infobox>,
    /// The text before the first heading.
    pub lead: String,
    /// The text of the plot section.
    pub plot: Option<String>,
}

/// The infobox of a film, a series or an episode.
pub(super) struct Infobox {
    pub kind: WorkKind,
    /// The heading, which is the title of the work.
    pub name: Option<String>,
    /// The label and the value of each row.
    pub rows: Vec<(String, String)>,
}

/// Ranks a section as the plot by its `heading`: 0 is the most likely, and `None` is not a plot.
pub(super) fn rank_plot_heading(heading: &str) -> Option<usize> {
    let heading = normalize::clean_line(heading)?.to_lowercase();
    let patterns = [
        regex!(r"^(?:the |film )?plots?(?: summary| synopsis| outline| overview| and .*| \(.*)?$"),
        regex!(r"^(?:the |film )?(?:synopsis|story|storyline|stories|summary)$"),
        regex!(r"^(?:premise|segments|vignettes|sketches|narrative|contents?)$"),
    ];
    patterns.iter().position(|pattern| pattern.is_match(&heading))
}

impl Article {
    pub fn into_page(self) -> Result<ParsedPage, ParseError> {
        let lead_prefix = lead::extract_prefix(&self.lead);
        let definition = lead::find_definition(&lead_prefix);
        let infobox_kind = self.infobox.as_ref().map(|infobox| infobox.kind);
        let kind = match (infobox_kind, definition.and_then(lead::infer_kind)) {
            // Television films use the infobox of series.
            (Some(WorkKind::Series), Some(WorkKind::Film)) => WorkKind::Film,
            (Some(WorkKind::Film), None) if self.is_franchise(&lead_prefix) => {
                return Err(ParseError::NotAWork);
            }
            (Some(kind), _) | (None, Some(kind)) => kind,
            (None, None) => return Err(ParseError::NotAWork),
        };

        let mut record = self.infobox.map_or_default(Infobox::into_record);
        record.year = record.year.or_else(|| normalize::find_years(definition?).next());
        record.synopsis = self.plot;

        let mut page = ParsedPage { kind, ..ParsedPage::from_record(record) };
        if let Some(title) = &self.title {
            let unqualified_title = regex!(r" \([^()]*\)$").replace(title, "").into_owned();
            page.record.title.get_or_insert_with(|| unqualified_title.clone());
            page.other_titles.push(unqualified_title);
            page.record.url = build_article_url(title);
            page.add_id("wikipedia", title);
        }
        Ok(page)
    }

    fn is_franchise(&self, lead_prefix: &str) -> bool {
        let title = self.title.as_deref().unwrap_or_default();
        regex!(r"\((?:film series|franchise)\)$").is_match(title) || lead::is_franchise(lead_prefix)
    }
}

impl Infobox {
    fn into_record(self) -> Record {
        let title = self.name.as_deref().and_then(normalize::clean_line);
        let mut record = Record { title, ..Record::default() };
        for (label, value) in &self.rows {
            match Field::from_label(label) {
                // An infobox's "rating" is an audience share, and the synopsis is the plot section.
                None | Some(Field::Mpaa | Field::Synopsis) => {}
                Some(field) => field.merge_value(&mut record, value),
            }
        }

        if record.writers.is_empty() {
            for (label, value) in &self.rows {
                if regex!(r"(?i)^\s*story(?: by)?\s*$").is_match(label) {
                    record.writers.extend(normalize::split_names(value));
                }
            }
        }
        record
    }
}

fn build_article_url(title: &str) -> Option<String> {
    let mut url = Url::parse("https://en.wikipedia.org/wiki").ok()?;
    url.path_segments_mut().ok()?.extend(title.replace(' ', "_").split('/'));
    Some(url.into())
}
