//! Reading the items of a custom catalogue.

use std::ops::Range;

use foldhash::HashMap;
use guru_schema::{
    ItemId,
    tables::{CatalogueRow, Key, KeyKind, Rating, Reject, Tag},
    text::parse_isbn,
};

use crate::{
    Error, InputPart, Result,
    input::Input,
    interactions::ITEM_ID_ALIASES,
    key_column::KeyColumn,
    key_interner::{KeyInterner, KeyRegistry},
    keys::RawKey,
    part::describe_input,
    records,
    rejects::{InvalidRow, Rejects},
    settings::IngestSettings,
    tabular::{Column, Row, TableReader},
    title::{self, Title},
    values,
};

/// The last columns of an items file, each with its aliases. The first that holds an ISBN counts.
const ISBN_COLUMNS: [(&str, &str); 2] = [("isbn10", "isbn"), ("isbn13", "ean")];

/// The items of one file, each with its line.
type ItemRows = Vec<(i64, CatalogueRow)>;

/// The table rows parsed from a catalogue's files.
#[derive(Debug, Default, PartialEq)]
pub struct Catalogue {
    /// The items, sorted by id.
    pub items: Vec<CatalogueRow>,
    /// One rating for each `(user_id, item_id)`, sorted by that key.
    pub ratings: Vec<Rating>,
    /// The distinct tags, sorted by key.
    pub tags: Vec<Tag>,
    /// The ids assigned to text keys.
    pub keys: Vec<Key>,
    /// The rejected rows.
    pub rejects: Vec<Reject>,
}

/// Reads the `parts` of `items`. `previous_keys` is the `keys` table of the previous snapshot, and
/// `custom_fields` are the additional columns that a part may have.
pub fn read_catalogue(
    parts: &[InputPart],
    custom_fields: &[String],
    previous_keys: &[Key],
    settings: &IngestSettings,
) -> Result<Catalogue> {
    let mut rejects = Rejects::new(settings.max_reject_share);
    let (items, keys) = read_items(parts, custom_fields, previous_keys, &mut rejects)?;
    Ok(Catalogue { items, keys, rejects: rejects.rows, ..Catalogue::default() })
}

/// Returns the items of `parts` sorted by id, and their rows for the `keys` table. A removed item's
/// key is retained from `previous_keys`, so that no other item inherits its labels and events.
pub(crate) fn read_items(
    parts: &[InputPart],
    custom_fields: &[String],
    previous_keys: &[Key],
    rejects: &mut Rejects,
) -> Result<(Vec<CatalogueRow>, Vec<Key>)> {
    let previous_item_keys = previous_keys.iter().filter(|key| key.kind == KeyKind::Item);
    let mut registry = KeyRegistry::new(KeyKind::Item, previous_item_keys.cloned());
    let mut files = Vec::new();
    for part in parts {
        let columns = build_item_columns(custom_fields);
        let isbn_columns = columns.len() - ISBN_COLUMNS.len()..columns.len();
        let reader = TableReader::open(part, columns)?;
        reader.log_unread_columns();
        let rows = read_item_rows(&reader, isbn_columns, &mut registry, rejects)?;
        files.push((reader.input, rows));
    }
    Ok((deduplicate_items(&describe_input(parts), files, rejects)?, registry.into_keys()))
}

fn read_item_rows(
    reader: &TableReader,
    isbn_columns: Range<usize>,
    registry: &mut KeyRegistry,
    rejects: &mut Rejects,
) -> Result<ItemRows> {
    let interner = KeyInterner::default();
    let item_keys = KeyColumn::new(reader, records::ITEM);
    let mut rows = reader.read_rows(rejects, |row| {
        let key = item_keys.read_key(row, registry)?;
        let title = parse_item_title(reader, row)?;
        let item = CatalogueRow {
            title: title.name,
            year: row.get_value(records::YEAR).map_or(Ok(title.year), values::parse_year)?,
            aliases: title.aliases,
            genres: reader.parse_list(row, records::GENRES)?,
            imdb_id: match row.get_value(records::IMDB) {
                Some(text) => Some(values::parse_imdb_id(text)?),
                None => parse_imdb_key(key),
            },
            tmdb_id: row.get_value(records::TMDB).map(values::parse_tmdb_id).transpose()?,
            wikidata_id: records::find_site_id(row, "wikidata"),
            wikipedia_title: records::find_site_id(row, "wikipedia"),
            isbn: isbn_columns.clone().find_map(|column| parse_isbn(row.get_value(column)?)),
            item_id: ItemId(interner.intern_key(key)),
        };
        Ok(Some((row.line, item)))
    })?;
    registry.register_keys(interner, &mut rows, |(_, item)| Some(&mut item.item_id.0));
    Ok(rows)
}

/// Parses the `title` cell. A year and aliases are extracted only if the title ends in a year and
/// the file has no `year` column.
fn parse_item_title(reader: &TableReader, row: &Row) -> Result<Title, String> {
    let text = row.parse_title(records::TITLE)?;
    if text.is_empty() {
        return Err("the title is missing".into());
    }
    let title = title::parse_title(&text);
    if title.year.is_some() && !reader.has_column(records::YEAR) {
        return Ok(title);
    }
    Ok(Title { name: title::move_article_to_front(&text), ..Title::default() })
}

/// Returns the normalized IMDb id if `key` is one, such as `tt0133093`.
fn parse_imdb_key(key: RawKey) -> Option<String> {
    let RawKey::Text(text) = key else { return None };
    let number = text.strip_prefix("tt")?;
    if number.len() < 7 || values::parse_digits(number).is_none() {
        return None;
    }
    values::parse_imdb_id(text).ok()
}

/// Returns the columns of an items file: those of a records file, with the key and title required,
/// and [`ISBN_COLUMNS`].
pub(crate) fn build_item_columns(custom_fields: &[String]) -> Vec<Column> {
    let mut columns = records::build_record_columns(custom_fields);
    columns[records::ITEM] = build_key_column();
    columns[records::TITLE] =
        Column::required("title", "name book_title movie_title primary_title");
    columns.extend(ISBN_COLUMNS.map(|(name, aliases)| Column::optional(name, aliases)));
    columns
}

/// Returns the `item_id` column of a file that has one row per item.
pub(crate) fn build_key_column() -> Column {
    Column::required("item_id", &format!("id key {ITEM_ID_ALIASES}"))
}

/// Returns the first row for each id in the `files` of `input_name`, sorted by id. A later row with
/// the same id is rejected unless it is identical, apart from the ISBN of another edition.
pub(crate) fn deduplicate_items(
    input_name: &str,
    files: Vec<(Input, ItemRows)>,
    rejects: &mut Rejects,
) -> Result<Vec<CatalogueRow>> {
    let (inputs, files): (Vec<Input>, Vec<ItemRows>) = files.into_iter().unzip();
    let mut rows_by_id = HashMap::<ItemId, (&Input, i64, CatalogueRow)>::default();
    for (input, rows) in inputs.iter().zip(files) {
        let row_count = rows.len();
        let mut invalid_rows = Vec::new();
        for (line, item) in rows {
            let Some((first_input, first_line, first_item)) = rows_by_id.get(&item.item_id) else {
                rows_by_id.insert(item.item_id, (input, line, item));
                continue;
            };
            if *first_item != (CatalogueRow { isbn: first_item.isbn, ..item }) {
                let reason = if std::ptr::eq(*first_input, input) {
                    format!("line {first_line} has the same id")
                } else {
                    format!(
                        "line {first_line} of {} has the same id",
                        first_input.get_stored_name()
                    )
                };
                invalid_rows.push(InvalidRow { line, reason });
            }
        }
        rejects.add_rows(input, row_count, invalid_rows)?;
    }
    if rows_by_id.is_empty() {
        return Err(Error::file(input_name, "it lists nothing. Check that the export is complete"));
    }

    let mut items: Vec<CatalogueRow> = rows_by_id.into_values().map(|(.., item)| item).collect();
    items.sort_unstable_by_key(|item| item.item_id);
    Ok(items)
}
