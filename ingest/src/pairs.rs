//! Reading files of item pairs, for scoring or as training labels, and lists of items.

use guru_schema::{ItemId, tables::Key};

use crate::{
    Error, InputPart, Result,
    catalogue::build_key_column,
    error::quote_value,
    interactions::ITEM_ID_ALIASES,
    item_lookup::TextKeyIndex,
    key_column::KeyColumn,
    keys::RawKey,
    rejects::Rejects,
    settings::InputFile,
    tabular::{Column, Row, TableReader},
    unmapped_ratings::is_rating_column_name,
    values,
};

/// One row of a file of pairs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The 1-based line number.
    pub line: i64,
    /// The query item.
    pub item_id: ItemId,
    /// The candidate item.
    pub other_id: ItemId,
    /// Whether the items are similar. `None` if the label is missing or is "not sure".
    pub label: Option<bool>,
}

/// The rows of a file of pairs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pairs {
    /// The rows, in the file's order.
    pub rows: Vec<Pair>,
    /// Whether the file has a `label` or `score` column. If not, every pair counts as similar.
    pub has_labels: bool,
}

// Column indices, after the two of `build_id_columns`.
const LABEL: usize = 2;
const SCORE: usize = 3;

/// Reads pairs of ids or of text keys in `keys`, ignoring other columns. Fails on any invalid row.
pub fn read_pairs(file: &InputPart, keys: &[Key]) -> Result<Vec<Pair>> {
    read_pair_rows(&TableReader::open(file, build_id_columns())?, keys, |_| Ok(None))
}

/// Reads pairs with their labels. Fails on any invalid row.
pub fn read_labelled_pairs(file: &InputPart, keys: &[Key]) -> Result<Pairs> {
    let mut columns = build_id_columns();
    columns.push(Column::optional("label", "similar is_similar verdict judgement judgment"));
    columns.push(Column::optional("score", ""));
    let reader = TableReader::open(file, columns)?;
    let rows = read_pair_rows(&reader, keys, |row| parse_row_label(&reader, row))?;

    let input = &reader.input;
    let has_labels = reader.has_column(LABEL) || reader.has_column(SCORE);
    if rows.iter().all(|row| has_labels && row.label.is_none()) {
        if !input.is_quiet {
            tracing::warn!("{input} holds no label");
        }
    } else if !has_labels && !reader.unread_column_names.is_empty() {
        check_unread_columns(file, &reader)?;
        tracing::warn!(
            "{input}: with no `label` column, every pair counts as similar; {}",
            reader.describe_unread_columns()
        );
    }
    Ok(Pairs { rows, has_labels })
}

/// Parses the `label` cell, or the `score` cell if the file has no `label` column.
fn parse_row_label(reader: &TableReader, row: &Row) -> Result<Option<bool>, String> {
    if let Some(text) = row.get_value(LABEL) {
        return parse_label(text);
    }
    match row.get_value(SCORE) {
        Some(text) if !reader.has_column(LABEL) => parse_score(text, &reader.settings).map(Some),
        _ => Ok(None),
    }
}

/// Fails if an unread column holds labels or scores, because its negative pairs would count as
/// similar.
fn check_unread_columns(file: &InputPart, reader: &TableReader) -> Result<()> {
    for column_name in &reader.unread_column_names {
        let target_column = if has_negative_labels(file, column_name) {
            "label"
        } else if is_rating_column_name(column_name) {
            "score"
        } else {
            continue;
        };
        let message = format!(
            "the unread column {} appears to hold labels, so not every pair is similar. Set \
             `columns = {{ {target_column} = {column_name:?} }}`, or rename or remove the column",
            quote_value(column_name)
        );
        return Err(Error::file(&reader.input, message));
    }
    Ok(())
}

/// Whether every value of the column `column_name` parses as a label, and at least one is negative.
fn has_negative_labels(file: &InputPart, column_name: &str) -> bool {
    let mut columns = build_id_columns();
    columns.push(Column::optional(column_name, ""));
    let labels = TableReader::open(file, columns).and_then(|reader| {
        read_rows_strictly(&reader, |row| row.get_value(LABEL).map_or(Ok(None), parse_label))
    });
    labels.is_ok_and(|labels| labels.contains(&Some(false)))
}

/// Reads the `item_id` column, and returns each item with its line. Fails on any invalid row.
pub fn read_items(file: &InputPart, keys: &[Key]) -> Result<Vec<(i64, ItemId)>> {
    let reader = TableReader::open(file, vec![build_key_column()])?;
    let text_keys = TextKeyIndex::new(keys);
    let item_keys = KeyColumn::new(&reader, 0);
    read_rows_strictly(&reader, |row| Ok((row.line, resolve_item(&text_keys, &item_keys, row)?)))
}

fn build_id_columns() -> Vec<Column> {
    vec![
        Column::required("item_id", &format!("liked_movie_id base_movie_id {ITEM_ID_ALIASES}")),
        Column::required(
            "other_id",
            "suggested_movie_id recommended_movie_id other_movie_id similar_id other_isbn other",
        ),
    ]
}

fn read_pair_rows(
    reader: &TableReader,
    keys: &[Key],
    parse_label: impl Fn(&Row) -> Result<Option<bool>, String> + Sync,
) -> Result<Vec<Pair>> {
    let text_keys = TextKeyIndex::new(keys);
    let item_keys = KeyColumn::new(reader, 0);
    let other_keys = KeyColumn::new(reader, 1);
    read_rows_strictly(reader, |row| {
        let item_id = resolve_item(&text_keys, &item_keys, row)?;
        let other_id = resolve_item(&text_keys, &other_keys, row)?;
        Ok(Pair { line: row.line, item_id, other_id, label: parse_label(row)? })
    })
}

/// Reads a cell as an id, or as a text key in `text_keys`.
fn resolve_item(text_keys: &TextKeyIndex, column: &KeyColumn, row: &Row) -> Result<ItemId, String> {
    let name = column.name();
    match text_keys.resolve_key(column, row)? {
        RawKey::Id(id) => Ok(ItemId(id)),
        RawKey::Text(key) => match values::parse_id(name, key) {
            Ok(id) => Ok(ItemId(id)),
            Err(message) if text_keys.is_empty() => Err(message),
            Err(_) => Err(format!("{name} {} is not in the catalogue", quote_value(key))),
        },
    }
}

/// Reads all rows, or fails with the line and reason of the first invalid one.
fn read_rows_strictly<T: Send>(
    reader: &TableReader,
    parse: impl Fn(&Row) -> Result<T, String> + Sync,
) -> Result<Vec<T>> {
    let mut rejects = Rejects::unlimited();
    let rows = reader.read_rows(&mut rejects, |row| parse(row).map(Some))?;
    let Some(reject) = rejects.rows.first() else { return Ok(rows) };
    Err(Error::line(
        &reader.input,
        reject.line,
        format!("{}. Fix or remove the row", reject.reason),
    ))
}

fn parse_label(text: &str) -> Result<Option<bool>, String> {
    if text.starts_with("-1") && values::parse_integer(&text[1..]) == Some(1) {
        return Ok(Some(false));
    }
    match values::strip_zero_fraction(&text.to_lowercase().replace(['_', '-'], " ")) {
        "1" | "yes" | "y" | "true" | "t" | "similar" => Ok(Some(true)),
        "0" | "no" | "n" | "false" | "f" | "not similar" | "dissimilar" => Ok(Some(false)),
        "not sure" | "unsure" | "?" => Ok(None),
        _ => Err(format!(
            "the label {} is not yes, no, 1 or 0; scores from 1 to 10 go in a column named `score`",
            quote_value(text)
        )),
    }
}

fn parse_score(text: &str, file: &InputFile) -> Result<bool, String> {
    match values::parse_number("the score", text, file.decimal)? {
        score @ 1.0..=10.0 => Ok(score > 5.0),
        _ => Err(format!(
            "the score {} is not from 1 to 10; yes and no go in a column named `label`",
            quote_value(text)
        )),
    }
}

#[cfg(test)]
mod tests {
    use guru_schema::tables::KeyKind;

    use super::*;
    use crate::testing::TempDirectory;

    fn read_labels(text: &str) -> Result<Vec<Option<bool>>> {
        let pairs =
            read_labelled_pairs(&TempDirectory::new().write("pairs.csv", text).into(), &[])?;
        Ok(pairs.rows.iter().map(|pair| pair.label).collect())
    }

    #[test]
    fn parses_word_numeric_and_score_labels() {
        let yes = Some(true);
        let no = Some(false);
        let labels_csv = "item_id,other_id,label\n1,2,Yes\n1,3,0.0\n1,4,not sure\n1,5,\n1,6,-1\n";
        assert_eq!(read_labels(labels_csv).unwrap(), [yes, no, None, None, no]);
        let scores_tsv =
            "rater\tbase_movieId\trecommended_movieId\tscore\n1\t1\t2\t6\n1\t1\t3\t5\n";
        assert_eq!(read_labels("item_id,other_id,verdict\n1,2,not_similar\n").unwrap(), [no]);
        assert_eq!(read_labels(scores_tsv).unwrap(), [yes, no]);
        assert_eq!(
            read_labels("liked_movieId\tsuggested_movieId\tdialogues\n1\t2\t9\n").unwrap(),
            [None]
        );
    }

    #[test]
    fn rejects_labels_in_an_unmapped_column() {
        let error =
            read_labels("item_id,other_id,Match?\n1,2,yes\n1,3,no\n").unwrap_err().to_string();
        assert!(error.contains(r#"`columns = { label = "Match?" }`"#), "{error}");
        let error = read_labels("item_id,other_id,my_rating\n1,2,9\n").unwrap_err().to_string();
        assert!(error.contains(r#"`columns = { score = "my_rating" }`"#), "{error}");
        assert_eq!(
            read_labels("item_id,other_id,note\n1,2,no\n1,3,sequel\n").unwrap(),
            [None, None]
        );
    }

    #[test]
    fn invalid_row_error_names_the_line() {
        let error =
            read_labels("item_id,other_id,label\n1,2,yes\n\n1,3,7\n").unwrap_err().to_string();
        assert!(error.contains("pairs.csv, line 4: the label `7`"), "{error}");
    }

    #[test]
    fn unlabelled_read_ignores_a_score_column() {
        let directory = TempDirectory::new();
        let file = directory.write("pairs.csv", "item_id,other_id,score\n1,2,-1.05\n").into();
        let pair = Pair { line: 2, item_id: ItemId(1), other_id: ItemId(2), label: None };
        assert_eq!(read_pairs(&file, &[]).unwrap(), [pair]);
    }

    #[test]
    fn single_column_accepts_quoted_grouped_and_nfd_keys() {
        let directory = TempDirectory::new();
        let text = "\"id\"\r\n\"1\"\r\n1,500\r\ne\u{301}te\u{301}\r\n";
        let keys = [Key { kind: KeyKind::Item, id: 1 << 30, key: "été".into() }];
        assert_eq!(
            read_items(&directory.write("shelf.csv", text).into(), &keys).unwrap(),
            [(2, ItemId(1)), (3, ItemId(1500)), (4, ItemId(1 << 30))]
        );
    }

    #[test]
    fn resolves_text_keys() {
        let directory = TempDirectory::new();
        let file = directory.write("pairs.csv", "Other ID;Item ID\n0306406152;7\n").into();
        let keys = [Key { kind: KeyKind::Item, id: 1 << 30, key: "0306406152".into() }];
        let pair = Pair { line: 2, item_id: ItemId(7), other_id: ItemId(1 << 30), label: None };
        assert_eq!(
            read_labelled_pairs(&file, &keys).unwrap(),
            Pairs { rows: vec![pair], has_labels: false }
        );
    }
}
