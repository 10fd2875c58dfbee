//! The columns of a records file, and parsing the content of one row.

use guru_schema::{
    item_schema::{ItemSchema, TermKind},
    tables::Record,
    text::normalize_line,
};
use serde_json::Value;

use crate::{
    error::quote_value,
    interactions::ITEM_ID_ALIASES,
    merge::{FILM_FIELDS, compute_match_key},
    tabular::{Column, ListKind, Row, Syntax, TableReader, json_to_cell, parse_literal},
    values,
};

/// Each built-in column's name and its space-separated aliases. The custom fields follow these.
const COLUMNS: [(&str, &str); 20] = [
    ("item_id", ITEM_ID_ALIASES),
    ("imdb_id", "imdb tconst"),
    ("tmdb_id", "tmdb"),
    ("title", ""),
    ("year", "release_year publication_year year_of_publication published start_year"),
    ("genres", "genre"),
    ("source", ""),
    ("url", ""),
    ("licence", "license"),
    ("synopsis", "plot description summary overview blurb abstract"),
    ("outline", "premise"),
    ("mpaa", "mpaa_rating rated"),
    ("directors", "director"),
    ("writers", "writer"),
    ("stars", "cast actors"),
    ("countries", "country"),
    ("languages", "language"),
    ("keywords", ""),
    ("awards", ""),
    ("ids", ""),
];

// Indices into `COLUMNS`.
pub(crate) const ITEM: usize = 0;
pub(crate) const IMDB: usize = 1;
pub(crate) const TMDB: usize = 2;
pub(crate) const TITLE: usize = 3;
pub(crate) const YEAR: usize = 4;
pub(crate) const GENRES: usize = 5;
const SOURCE: usize = 6;
const URL: usize = 7;
const LICENCE: usize = 8;
const SYNOPSIS: usize = 9;
const OUTLINE: usize = 10;
const MPAA: usize = 11;
const DIRECTORS: usize = 12;
const WRITERS: usize = 13;
const STARS: usize = 14;
const COUNTRIES: usize = 15;
const LANGUAGES: usize = 16;
const KEYWORDS: usize = 17;
const AWARDS: usize = 18;
const IDS: usize = 19;

/// Returns the built-in columns followed by one for each of `custom_fields`.
pub(crate) fn build_record_columns(custom_fields: &[String]) -> Vec<Column> {
    let mut columns = Vec::new();
    for (index, (name, aliases)) in COLUMNS.iter().enumerate() {
        let column = Column::optional(name, aliases);
        columns.push(match index {
            GENRES | COUNTRIES | LANGUAGES | KEYWORDS => column.with_list(ListKind::Labels),
            DIRECTORS | WRITERS | STARS => column.with_list(ListKind::Names),
            _ => column,
        });
    }
    for field in custom_fields {
        let singular_name = field.strip_suffix('s').unwrap_or_default();
        columns.push(Column::optional(field, singular_name));
    }
    columns
}

/// Returns the names of the fields in `schema` that have no dedicated column in `records`.
pub fn list_custom_fields(schema: &ItemSchema) -> Vec<String> {
    let names = schema.fields().map(|(_, field)| field.name.clone());
    names.filter(|name| !FILM_FIELDS.contains(&&**name)).collect()
}

/// The parsed cells of one row, before it is assigned to items.
#[derive(Clone)]
pub(super) struct RowContent {
    pub record: Record,
    pub external_ids: Vec<ExternalId>,
    pub custom_values: Vec<FieldValues>,
}

/// An item's id on another site.
#[derive(Clone)]
pub(super) struct ExternalId {
    pub site: String,
    pub id: String,
}

/// The values of one custom field.
#[derive(Clone)]
pub(super) struct FieldValues {
    pub field: String,
    pub values: Vec<String>,
}

/// Parses rows according to an item schema.
pub(super) struct RecordParser<'a> {
    schema: &'a ItemSchema,
    /// The result of [`list_custom_fields`].
    pub custom_fields: Vec<String>,
}

impl<'a> RecordParser<'a> {
    pub(super) fn new(schema: &'a ItemSchema) -> Self {
        Self { schema, custom_fields: list_custom_fields(schema) }
    }

    /// Marks the custom `columns` whose field is a [`TermKind::Set`] as lists.
    pub(super) fn mark_list_columns(&self, mut columns: Vec<Column>) -> Vec<Column> {
        for column in &mut columns[COLUMNS.len()..] {
            let mut fields = self.schema.fields();
            if fields.any(|(term, field)| field.name == column.name && term.kind == TermKind::Set) {
                *column = column.clone().with_list(ListKind::Declared);
            }
        }
        columns
    }

    /// Parses `row`, given its `external_ids`. `default_source` applies if its `source` is empty.
    pub(super) fn parse_row(
        &self,
        row: &Row,
        external_ids: Vec<ExternalId>,
        reader: &TableReader,
        default_source: &str,
    ) -> Result<RowContent, String> {
        let record = Record {
            source: read_source(row, default_source),
            url: row.parse_text(URL)?,
            licence: row.parse_plain_text(LICENCE)?,
            title: row.parse_plain_text(TITLE)?,
            year: row.get_value(YEAR).map_or(Ok(None), values::parse_year)?,
            synopsis: row.parse_text(SYNOPSIS)?,
            outline: row.parse_text(OUTLINE)?,
            mpaa: row.parse_plain_text(MPAA)?,
            genres: reader.parse_list(row, GENRES)?,
            directors: reader.parse_list(row, DIRECTORS)?,
            writers: reader.parse_list(row, WRITERS)?,
            stars: reader.parse_list(row, STARS)?,
            countries: reader.parse_list(row, COUNTRIES)?,
            languages: reader.parse_list(row, LANGUAGES)?,
            keywords: reader.parse_list(row, KEYWORDS)?,
            awards: row.parse_text(AWARDS)?,
            ..Record::default()
        };
        let custom_values = self.parse_custom_fields(row, reader)?;
        Ok(RowContent { record, external_ids, custom_values })
    }

    fn parse_custom_fields(
        &self,
        row: &Row,
        reader: &TableReader,
    ) -> Result<Vec<FieldValues>, String> {
        let mut custom_values = Vec::new();
        for (term, field) in self.schema.fields() {
            let Some(index) = self.custom_fields.iter().position(|name| *name == field.name) else {
                continue;
            };
            let column = COLUMNS.len() + index;
            if row.get_value(column).is_none() {
                continue;
            }
            let values = match &term.kind {
                TermKind::Set => reader.parse_list(row, column)?,
                TermKind::Number { .. } => {
                    let Some(text) = &row.parse_plain_text(column)? else { continue };
                    vec![
                        values::parse_number(&field.name, text, reader.settings.decimal)?
                            .to_string(),
                    ]
                }
                TermKind::Ordered { labels } => {
                    let Some(text) = &row.parse_plain_text(column)? else { continue };
                    vec![resolve_label(&field.name, text, labels)?]
                }
            };
            custom_values.push(FieldValues { field: field.name.clone(), values });
        }
        Ok(custom_values)
    }
}

/// Returns the source name of `row`, which is `default_source` if its cell is empty.
pub(super) fn read_source(row: &Row, default_source: &str) -> String {
    normalize_line(row.get_value(SOURCE).unwrap_or(default_source)).to_lowercase()
}

/// Returns the one of `labels` that equals `text` ignoring case, or else has the same match key.
fn resolve_label(field_name: &str, text: &str, labels: &[String]) -> Result<String, String> {
    let label = labels.iter().find(|label| label.eq_ignore_ascii_case(text)).or_else(|| {
        labels.iter().find(|label| compute_match_key(label) == compute_match_key(text))
    });
    match label {
        Some(label) => Ok(label.clone()),
        None => {
            Err(format!("{field_name} {} is not one of {}", quote_value(text), labels.join(", ")))
        }
    }
}

/// Returns the external ids in `row`. The `imdb_id` and `tmdb_id` columns precede the `ids` object.
pub(super) fn parse_external_ids(row: &Row) -> Result<Vec<ExternalId>, String> {
    let mut ids = match row.get_value(IDS) {
        Some(text) => parse_ids_object(text)?,
        None => Vec::new(),
    };
    if let Some(text) = row.get_value(IMDB) {
        ids.insert(0, ExternalId { site: "imdb".into(), id: values::parse_imdb_id(text)? });
    }
    if let Some(text) = row.get_value(TMDB) {
        ids.insert(0, ExternalId { site: "tmdb".into(), id: values::parse_tmdb_id(text)? });
    }
    Ok(ids)
}

/// Returns the id on `site` from the `ids` cell, or `None` if that cell is invalid.
pub(crate) fn find_site_id(row: &Row, site: &str) -> Option<String> {
    let external_ids = parse_ids_object(row.get_value(IDS)?).ok()?;
    Some(external_ids.into_iter().find(|external_id| external_id.site == site)?.id)
}

fn parse_ids_object(text: &str) -> Result<Vec<ExternalId>, String> {
    let Ok(Value::Object(entries)) = parse_literal(text, Syntax::Strict) else {
        let text = quote_value(text);
        return Err(format!(
            "ids {text} is not an object such as {{\"wikipedia\": \"The Matrix\"}}"
        ));
    };
    let mut ids = Vec::new();
    for (site, value) in &entries {
        let site = site.to_lowercase();
        let cell = json_to_cell(value);
        let text = cell.trim();
        if text.is_empty() {
            continue;
        }
        let id = match &*site {
            "imdb" => values::parse_imdb_id(text)?,
            "tmdb" => values::parse_tmdb_id(text)?,
            _ => text.to_owned(),
        };
        ids.push(ExternalId { site, id });
    }
    Ok(ids)
}
