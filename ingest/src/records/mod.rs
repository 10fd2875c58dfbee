//! Reading records files, in which each row is one source's data about one item.

mod content;
mod duplicates;
mod item_matcher;
#[cfg(test)]
mod tests;

use std::{mem, sync::Mutex};

use foldhash::{HashMap, HashSet};
use guru_schema::{
    Change, ItemId, ItemIndex, Row as _,
    item_schema::ItemSchema,
    tables::{
        CatalogueRow, GivenFact, Key, Omission, OmissionReason, OmittedPart, Record, RecordDigests,
        Reject, SiteId,
    },
};

pub use self::content::list_custom_fields;
pub(crate) use self::content::{
    GENRES, IMDB, ITEM, TITLE, TMDB, YEAR, build_record_columns, find_site_id,
};
use self::{
    content::{ExternalId, FieldValues, RecordParser, RowContent, parse_external_ids, read_source},
    duplicates::{merge_duplicate_record, sort_and_deduplicate},
    item_matcher::ItemMatcher,
};
use crate::{
    Error, InputPart, Result, catalogue,
    error::quote_value,
    hash::hash_text,
    key_column::KeyColumn,
    merge::CATALOGUE_SOURCE,
    part::describe_input,
    rejects::{InvalidRow, Rejects},
    settings::{IngestSettings, InputFile},
    tabular::{Row, TableReader},
};

/// The table rows parsed from records files.
#[derive(Debug, Default)]
pub struct Records {
    /// The items whose digests differ from the previous ones.
    pub changed_items: ItemIndex,
    /// The records of the changed items.
    pub records: Vec<Record>,
    /// The external ids of the changed items.
    pub ids: Vec<SiteId>,
    /// The custom field values of the changed items.
    pub facts: Vec<GivenFact>,
    /// The row digests of every item.
    pub digests: Vec<RecordDigests>,
    /// The rejected rows.
    pub rejects: Vec<Reject>,
    /// The first rejected row of each item and source.
    pub omissions: Vec<Omission>,
}

/// Joins records to the catalogue's items.
pub struct RecordJoiner<'a> {
    parser: RecordParser<'a>,
    matcher: ItemMatcher<'a>,
    /// The rejected rows that name an item, each with its line number.
    omissions: Mutex<Vec<(i64, Omission)>>,
}

/// One row, and the items that it describes.
struct JoinedRow {
    item_ids: Vec<ItemId>,
    digest: i64,
    /// `None` if the [`RowFilter`] skipped the row.
    content: Option<Box<RowContent>>,
}

/// Given an item and a row's digest, returns whether the row's content must be parsed.
type RowFilter<'a> = &'a (dyn Fn(ItemId, i64) -> bool + Sync);

impl<'a> RecordJoiner<'a> {
    /// Indexes `catalogue` by id, by text key and by external id.
    pub fn new(catalogue: &'a [CatalogueRow], keys: &'a [Key], schema: &'a ItemSchema) -> Self {
        Self {
            parser: RecordParser::new(schema),
            matcher: ItemMatcher::new(catalogue, keys),
            omissions: Mutex::default(),
        }
    }

    /// Reads `record_inputs`, and `item_parts`, whose rows are records too. Skips the records of
    /// items that are not in the catalogue, or whose digests equal their `previous_digests`.
    pub fn read_records(
        &self,
        item_parts: &[InputPart],
        record_inputs: &[Vec<InputPart>],
        settings: &IngestSettings,
        previous_digests: &[RecordDigests],
    ) -> Result<Records> {
        let mut rejects = Rejects::new(settings.max_reject_share);
        let previous_items =
            ItemIndex::from_ordered_ids(previous_digests.iter().map(|row| row.item_id).collect());
        let is_new_row = |item_id, digest| match previous_items.position(item_id) {
            Some(index) => !previous_digests[index].digests.contains(&digest),
            None => true,
        };
        let mut rows = self.read_all_files(item_parts, record_inputs, &mut rejects, &is_new_row)?;

        let digests = collect_digests(&rows);
        let changes = Change::diff_sorted(
            [previous_digests.to_vec(), digests.clone()],
            RecordDigests::compare,
        );
        let changed_items: ItemIndex = changes.map(|change| change.into_row().item_id).collect();

        // An item's rows are merged together, so a changed item needs its unchanged rows too.
        let has_changed_item =
            |row: &JoinedRow| row.item_ids.iter().any(|&item_id| changed_items.contains(item_id));
        if rows.iter().any(|row| row.content.is_none() && has_changed_item(row)) {
            let is_changed = |item_id, _| changed_items.contains(item_id);
            rows = self.read_all_files(
                item_parts,
                record_inputs,
                &mut Rejects::unlimited(),
                &is_changed,
            )?;
        }

        let omissions = self.take_omissions();
        let mut output = Records {
            changed_items,
            digests,
            rejects: rejects.rows,
            omissions,
            records: Vec::with_capacity(rows.iter().flat_map(|row| &row.content).count()),
            ..Records::default()
        };
        for row in rows {
            output.add_row(row);
        }
        output.deduplicate_rows();
        Ok(output)
    }

    /// Returns the rows of all files that describe an item in the catalogue.
    fn read_all_files(
        &self,
        item_parts: &[InputPart],
        record_inputs: &[Vec<InputPart>],
        rejects: &mut Rejects,
        row_filter: RowFilter,
    ) -> Result<Vec<JoinedRow>> {
        let mut rows = self.read_item_parts(item_parts, rejects)?;
        for parts in record_inputs {
            rows.extend(self.read_record_parts(parts, rejects, row_filter)?);
        }
        Ok(rows)
    }

    fn read_item_parts(
        &self,
        parts: &[InputPart],
        rejects: &mut Rejects,
    ) -> Result<Vec<JoinedRow>> {
        let columns = catalogue::build_item_columns(&self.parser.custom_fields);
        let columns = self.parser.mark_list_columns(columns);
        let mut reported_lines = None;
        let mut rows = Vec::new();
        for part in parts {
            let reader = TableReader::open(part, columns.clone())?;
            let default_source = part.settings.source.as_deref().unwrap_or(CATALOGUE_SOURCE);
            let join_row = self.build_row_joiner(&reader, default_source, &|_, _| true);
            let item_keys = KeyColumn::new(&reader, ITEM);
            let mut part_rejects = Rejects::unlimited();
            let part_rows = reader.read_rows(&mut part_rejects, |row| {
                if self.matcher.has_catalogue_key(&item_keys, row) {
                    join_row(row)
                } else {
                    Ok(None)
                }
            })?;

            let mut invalid_rows = Vec::new();
            for Reject { file, line, reason } in part_rejects.rows {
                let reported_lines = match &reported_lines {
                    Some(lines) => lines,
                    None => reported_lines.insert(self.list_catalogue_rejects(parts)?),
                };
                if !reported_lines.contains(&(file, line)) {
                    invalid_rows.push(InvalidRow { line, reason });
                }
            }
            rejects.add_rows(&reader.input, part_rows.len() + invalid_rows.len(), invalid_rows)?;
            warn_about_unsplit_commas(&reader, &part_rows);
            rows.extend(part_rows);
        }

        // Of the rows with one id, keep those that have the first row's title.
        let mut first_titles = HashMap::default();
        rows.retain(|row| {
            let title = row.content.as_ref().and_then(|content| content.record.title.clone());
            *first_titles.entry(row.item_ids[0]).or_insert_with(|| title.clone()) == title
        });
        Ok(rows)
    }

    /// Returns the files and lines that the catalogue, which reads the same `parts`, has reported.
    fn list_catalogue_rejects(&self, parts: &[InputPart]) -> Result<HashSet<(String, i64)>> {
        let mut rejects = Rejects::unlimited();
        catalogue::read_items(parts, &self.parser.custom_fields, &[], &mut rejects)?;
        Ok(rejects.rows.into_iter().map(|reject| (reject.file, reject.line)).collect())
    }

    fn read_record_parts(
        &self,
        parts: &[InputPart],
        rejects: &mut Rejects,
        row_filter: RowFilter,
    ) -> Result<Vec<JoinedRow>> {
        let columns = build_record_columns(&self.parser.custom_fields);
        let columns = self.parser.mark_list_columns(columns);
        let mut rows = Vec::new();
        let mut needs_imdb_ids = false;
        for part in parts {
            let reader = TableReader::open(part, columns.clone())?;
            reader.log_unread_columns();
            needs_imdb_ids |= reader.has_column(IMDB) && !reader.has_column(ITEM);
            let default_source =
                part.settings.source.clone().unwrap_or_else(|| part.get_input_stem());
            let join_row = self.build_row_joiner(&reader, &default_source, row_filter);
            let part_rows = reader.read_rows(rejects, join_row)?;
            warn_about_unsplit_commas(&reader, &part_rows);
            rows.extend(part_rows);
        }
        if rows.is_empty() {
            return Err(self.build_empty_join_error(parts, needs_imdb_ids));
        }
        Ok(rows)
    }

    fn build_empty_join_error(&self, parts: &[InputPart], needs_imdb_ids: bool) -> Error {
        let message = if needs_imdb_ids && !self.matcher.has_imdb_ids() {
            "no record joins the catalogue, because the records are keyed by `imdb_id` and the \
             catalogue has no IMDb ids. ml-100k, ml-1m and ml-10m have no links.csv: add one \
             (movieId,imdbId,tmdbId) to the dataset's directory, or give each record an `item_id`"
        } else {
            "no record joins the catalogue. Check that the file is not empty, and that its \
             `item_id`, `imdb_id` or `tmdb_id` are those of this catalogue"
        };
        Error::file(describe_input(parts), message)
    }

    /// Returns the row parser for `reader`. `default_source` applies to rows with an empty
    /// `source`.
    fn build_row_joiner(
        &self,
        reader: &TableReader,
        default_source: &str,
        row_filter: RowFilter,
    ) -> impl Fn(&Row) -> Result<Option<JoinedRow>, String> + Sync {
        let InputFile { list_separator, decimal, .. } = &reader.settings;
        let settings_digest =
            hash_text(&format!("{:?}", (default_source, list_separator, decimal)));
        let item_keys = KeyColumn::new(reader, ITEM);
        let join_row = move |row: &Row, item_keys: &KeyColumn| {
            let external_ids = parse_external_ids(row)?;
            let item_ids = self.matcher.find_items(item_keys, row, &external_ids)?;
            if item_ids.is_empty() {
                return Ok(None);
            }
            let digest = row.compute_digest(settings_digest ^ reader.get_separator_digest());
            let content = if item_ids.iter().any(|&item_id| row_filter(item_id, digest)) {
                Some(self.parser.parse_row(row, external_ids, reader, default_source)?.into())
            } else {
                None
            };
            Ok(Some(JoinedRow { item_ids, digest, content }))
        };
        move |row| {
            join_row(row, &item_keys).inspect_err(|reason: &String| {
                let detail =
                    format!("{}, line {}: {reason}", reader.input.get_stored_name(), row.line);
                self.add_omissions(row, &item_keys, &read_source(row, default_source), &detail);
            })
        }
    }

    /// Records that the rejected `row` of `source` gives no record to the items that it names.
    fn add_omissions(&self, row: &Row, item_keys: &KeyColumn, source: &str, detail: &str) {
        let find_items = |ids: &[ExternalId]| self.matcher.find_items(item_keys, row, ids);
        let item_ids = find_items(&[]).or_else(|_| find_items(&parse_external_ids(row)?));
        let mut omissions = self.omissions.lock().expect("the lock is not poisoned");
        for item_id in item_ids.unwrap_or_default() {
            let omission =
                Omission::new(item_id, OmittedPart::Record, source, OmissionReason::ParseError);
            omissions.push((row.line, Omission { detail: Some(detail.into()), ..omission }));
        }
    }

    fn take_omissions(&self) -> Vec<Omission> {
        let mut rows = mem::take(&mut *self.omissions.lock().expect("the lock is not poisoned"));
        // Threads add them in any order.
        rows.sort_by_cached_key(|(line, row)| (*line, row.detail.clone()));
        let mut omissions: Vec<_> = rows.into_iter().map(|(_, row)| row).collect();
        omissions.sort_by(Omission::compare);
        omissions.dedup_by(|row, first_row| row.compare(first_row).is_eq());
        omissions
    }
}

impl Records {
    /// Adds the content of `row` for each of its items that has changed.
    fn add_row(&mut self, row: JoinedRow) {
        let JoinedRow { mut item_ids, content: Some(content), .. } = row else { return };
        item_ids.retain(|&item_id| self.changed_items.contains(item_id));
        let contents = std::iter::repeat_n(*content, item_ids.len());
        for (item_id, content) in item_ids.into_iter().zip(contents) {
            let RowContent { record, external_ids, custom_values } = content;
            for ExternalId { site, id } in external_ids {
                self.ids.push(SiteId { item_id, site, id, source: record.source.clone() });
            }
            for FieldValues { field, values } in custom_values {
                self.facts.push(GivenFact {
                    item_id,
                    field,
                    source: record.source.clone(),
                    values,
                });
            }
            self.records.push(Record { item_id, ..record });
        }
    }

    /// Sorts `ids`, `facts` and `records`, and merges the rows that have the same key.
    fn deduplicate_rows(&mut self) {
        sort_and_deduplicate(&mut self.ids, |_, _| {});
        sort_and_deduplicate(&mut self.facts, |fact, duplicate| {
            fact.values.append(&mut duplicate.values)
        });
        sort_and_deduplicate(&mut self.records, merge_duplicate_record);
    }
}

/// Returns each item's row digests in file order, sorted by item.
fn collect_digests(rows: &[JoinedRow]) -> Vec<RecordDigests> {
    let mut pairs: Vec<(ItemId, i64)> = rows
        .iter()
        .flat_map(|row| row.item_ids.iter().map(|&item_id| (item_id, row.digest)))
        .collect();
    pairs.sort_by_key(|&(item_id, _)| item_id);
    let build_row = |pairs: &[(ItemId, i64)]| RecordDigests {
        item_id: pairs[0].0,
        digests: pairs.iter().map(|&(_, digest)| digest).collect(),
    };
    pairs.chunk_by(|a, b| a.0 == b.0).map(build_row).collect()
}

/// Logs the first custom field value that contains a comma, unless `list_separator` is set. It may
/// be one value, as `Le Guin, Ursula` is, or two, as `Poetry, Travel` is.
fn warn_about_unsplit_commas(reader: &TableReader, rows: &[JoinedRow]) {
    if reader.settings.list_separator.is_some() {
        return;
    }
    let contents = rows.iter().flat_map(|row| &row.content);
    for FieldValues { field, values } in contents.flat_map(|content| &content.custom_values) {
        if let [value] = &values[..]
            && value.contains(',')
        {
            tracing::warn!(
                "{}: {field} {} is read as one value. Set `list_separator` to \",\" if commas \
                 separate values, or else to \"|\"",
                reader.input,
                quote_value(value)
            );
            return;
        }
    }
}
