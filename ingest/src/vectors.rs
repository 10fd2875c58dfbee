//! Reading a file of item embeddings.

use std::collections::{BTreeMap, btree_map::Entry};

use guru_schema::{
    ItemId,
    tables::{Factors, ItemIdRow, Key, Reject},
};

use crate::{
    Error, InputPart, Result,
    catalogue::build_key_column,
    error::quote_value,
    item_lookup::ItemLookup,
    key_column::KeyColumn,
    part::describe_input,
    rejects::{InvalidRow, Rejects},
    settings::IngestSettings,
    tabular::{Column, Row, TableReader},
};

const ITEM_ID: usize = 0;
const VECTOR: usize = 1;
const MIN_DIMENSION: usize = 2;

/// The contents of a file of embeddings.
#[derive(Debug)]
pub struct Embeddings {
    /// One vector of norm 1 per item, sorted by item. All have the same dimension.
    pub vectors: Vec<Factors>,
    /// The invalid rows.
    pub rejects: Vec<Reject>,
}

/// A row with a valid vector.
struct ParsedRow {
    line: i64,
    /// `None` if the item is not in the catalogue.
    item_id: Option<ItemId>,
    vector: Vec<f32>,
}

/// Reads the vectors of the items in `catalogue`. Rows with no vector are skipped. So are rows about
/// other items, since a file of embeddings outlives changes to the catalogue. A later part's
/// vector replaces an earlier part's.
pub fn read_embeddings(
    parts: &[InputPart],
    catalogue: &[ItemIdRow],
    keys: &[Key],
    settings: &IngestSettings,
) -> Result<Embeddings> {
    let vector_column = Column::required("vector", "vectors embedding embeddings");
    let columns = vec![build_key_column(), vector_column];
    let lookup = ItemLookup::new(catalogue.iter().map(|row| row.item_id), keys);
    let mut rejects = Rejects::new(settings.max_reject_share);
    let mut files = Vec::new();
    for part in parts {
        let reader = TableReader::open(part, columns.clone())?;
        let key_column = KeyColumn::new(&reader, ITEM_ID);
        let rows = reader.read_rows(&mut rejects, |row: &Row| {
            let Some(text) = row.get_value(VECTOR) else { return Ok(None) };
            let item_id = lookup.find_item(&key_column, row)?;
            Ok(Some(ParsedRow { line: row.line, item_id, vector: parse_unit_vector(text)? }))
        })?;
        files.push((reader.input, rows));
    }

    let all_rows = files.iter().flat_map(|(_, rows)| rows);
    let known_rows = all_rows.clone().filter(|row| row.item_id.is_some());
    let known_count = known_rows.clone().count();
    check_overlap(&describe_input(parts), all_rows.count(), known_count, catalogue.len())?;
    let dimension = find_common_dimension(known_rows);

    let mut rows_by_item = BTreeMap::new();
    for (input, rows) in files {
        let row_count = rows.len();
        let (valid_rows, invalid_rows) = select_consistent_rows(rows, dimension);
        rejects.add_rows(&input, row_count, invalid_rows)?;
        rows_by_item.extend(valid_rows);
    }
    let vectors =
        rows_by_item.into_iter().map(|(item_id, row)| Factors { item_id, vector: row.vector });
    Ok(Embeddings { vectors: vectors.collect(), rejects: rejects.rows })
}

/// Fails if the file covers less than half of the catalogue and most of its keys are unknown, which
/// means that its keys are of another kind.
fn check_overlap(
    input: &str,
    row_count: usize,
    known_count: usize,
    item_count: usize,
) -> Result<()> {
    let unknown_count = row_count - known_count;
    if row_count == 0 {
        return Err(Error::file(input, "it holds no vector. Add some, or remove the rationale"));
    }
    if unknown_count > known_count && 2 * known_count < item_count {
        let message = format!(
            "{unknown_count} of {row_count} rows name an item that is not in the catalogue. Check \
             that `item_id` holds the catalogue's keys"
        );
        return Err(Error::file(input, message));
    }
    if unknown_count > 0 {
        tracing::warn!("{input}: skipped {unknown_count} vectors of items outside the catalogue");
    }
    Ok(())
}

fn find_common_dimension<'a>(rows: impl Iterator<Item = &'a ParsedRow>) -> usize {
    let mut row_counts = BTreeMap::<usize, usize>::new();
    for row in rows {
        *row_counts.entry(row.vector.len()).or_default() += 1;
    }
    row_counts.into_iter().max_by_key(|&(_, count)| count).map_or(0, |(dimension, _)| dimension)
}

/// Keeps each item's first row that has `dimension`. Any other row is invalid, unless it is an exact
/// repeat.
fn select_consistent_rows(
    rows: Vec<ParsedRow>,
    dimension: usize,
) -> (BTreeMap<ItemId, ParsedRow>, Vec<InvalidRow>) {
    let mut rows_by_item = BTreeMap::<ItemId, ParsedRow>::new();
    let mut invalid_rows = Vec::new();
    for row in rows {
        let Some(item_id) = row.item_id else { continue };
        let reason = match rows_by_item.entry(item_id) {
            _ if row.vector.len() != dimension => {
                format!("vector has {} numbers, but most have {dimension}", row.vector.len())
            }
            Entry::Vacant(entry) => {
                entry.insert(row);
                continue;
            }
            Entry::Occupied(entry) if entry.get().vector == row.vector => continue,
            Entry::Occupied(entry) => {
                format!("the item has a different vector on line {}", entry.get().line)
            }
        };
        invalid_rows.push(InvalidRow { line: row.line, reason });
    }
    (rows_by_item, invalid_rows)
}

/// Parses a list of numbers as JSON, Python, NumPy or PostgreSQL write it, and scales it to norm 1.
fn parse_unit_vector(text: &str) -> Result<Vec<f32>, String> {
    if text.contains("...") {
        return Err(
            "vector is abbreviated with `...`, as NumPy prints long arrays; write it with \
                    `tolist()`, or as Parquet"
                .into(),
        );
    }
    let content = text.trim_matches(['[', ']', '{', '}']).trim();
    let cells: Vec<&str> = match [';', '|', ','].into_iter().find(|&mark| content.contains(mark)) {
        Some(separator) => content.split(separator).collect(),
        None => content.split_whitespace().collect(),
    };
    let mut vector: Vec<f32> = cells.into_iter().map(parse_element).collect::<Result<_, _>>()?;
    if vector.len() < MIN_DIMENSION {
        return Err(format!("vector {} is not a list of at least two numbers", quote_value(text)));
    }

    let norm = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
    if norm == 0.0 {
        return Err("vector is all zeros, so it has no direction".into());
    }
    for value in &mut vector {
        *value = (f64::from(*value) / norm) as f32;
    }
    Ok(vector)
}

fn parse_element(cell: &str) -> Result<f32, String> {
    let text = cell.trim().trim_matches('"');
    // NumPy 2 prints the scalars of a list as `np.float32(0.5)`.
    let call = text.strip_prefix("np.").and_then(|call| call.strip_suffix(')')?.split_once('('));
    let number = call.map_or(text, |(_, argument)| argument).parse::<f32>();
    number
        .ok()
        .filter(|number| number.is_finite())
        .ok_or_else(|| format!("vector holds {}, which is not a finite number", quote_value(text)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_list_notation_gives_the_same_unit_vector() {
        for text in [
            "[3, -4]",
            "[\"3\",\"-4\"]",
            "[ 3.0e+00\n -4.0e+00]",
            "[[3., -4.]]",
            "{3,-4}",
            "3;-4",
            "0.3|-0.4",
            "3e30 -4e30",
            "[np.float32(3.0), np.float32(-4.0)]",
        ] {
            let vector = parse_unit_vector(text).unwrap();
            assert!((vector[0] - 0.6).abs() + (vector[1] + 0.8).abs() < 1e-6, "{text}: {vector:?}");
        }
    }

    #[test]
    fn invalid_vectors_are_rejected_with_their_cause() {
        for (text, expected_cause) in [
            ("[0.1 0.2 ... 0.3]", "abbreviated"),
            ("[0.1, NaN]", "not a finite number"),
            ("[0.1,null]", "not a finite number"),
            ("0,1;0,2", "not a finite number"),
            ("[0, 0]", "all zeros"),
            ("[]", "at least two numbers"),
            ("0.5", "at least two numbers"),
        ] {
            let error = parse_unit_vector(text).unwrap_err();
            assert!(error.contains(expected_cause), "{text}: {error}");
        }
    }
}
