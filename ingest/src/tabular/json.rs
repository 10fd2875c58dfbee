//! Parsing JSON Lines, including lines that Python wrote with `NaN` or as dict literals.

use std::{borrow::Cow, fmt};

use foldhash::HashMap;
use memchr::{memchr, memchr_iter};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use super::{
    CellType, Row, RowSink, Syntax,
    blocks::Block,
    columns::{self, Column},
    json_to_cell, parse_literal,
};

/// Returns the sorted, distinct keys in the first 1000 lines of `sample`, the start of a file.
pub(super) fn list_column_names(sample: &str, newline: u8) -> Result<Vec<String>, String> {
    let content = sample.trim_start();
    if content.lines().next().map(str::trim) == Some("{") || content.starts_with('[') {
        return Err("this is one JSON document, not JSON Lines. Put each object on a line of its \
                    own, as `jq -c '.[]'` does"
            .into());
    }
    let objects = sample.split(newline as char).take(1000).flat_map(parse_object);
    let mut column_names: Vec<String> =
        objects.flat_map(|object| object.keys).map(String::from).collect();
    column_names.sort_unstable();
    column_names.dedup();
    Ok(column_names)
}

/// The keys and values of one line. Strings without escapes are borrowed from the line.
#[derive(Default)]
struct JsonRow<'a> {
    keys: Vec<Cow<'a, str>>,
    cells: Vec<Cow<'a, str>>,
    cell_types: Vec<CellType>,
}

#[derive(Deserialize)]
struct BorrowedString<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Visitor<'a> for JsonRow<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'a>>(mut self, mut map: M) -> Result<Self, M::Error> {
        while let Some((BorrowedString(key), value)) = map.next_entry::<_, &RawValue>()? {
            let cell = match value.get() {
                "null" => "".into(),
                text if text.starts_with('"') && memchr(b'\\', text.as_bytes()).is_none() => {
                    text[1..text.len() - 1].into()
                }
                text if text.starts_with('"') => {
                    serde_json::from_str::<BorrowedString>(text)
                        .map_err(serde::de::Error::custom)?
                        .0
                }
                other => other.into(),
            };
            self.keys.push(key);
            self.cells.push(cell);
            let is_string = value.get().starts_with('"');
            self.cell_types.push(if is_string { CellType::String } else { CellType::Number });
        }
        // Lookups return the first match, and the last value of a duplicate key must win.
        self.keys.reverse();
        self.cells.reverse();
        self.cell_types.reverse();
        Ok(self)
    }
}

impl<'a> Deserialize<'a> for JsonRow<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

fn parse_object(line: &str) -> Result<JsonRow<'_>, String> {
    let json_error = match serde_json::from_str(line) {
        Ok(object) => return Ok(object),
        Err(error) => error.to_string(),
    };
    match parse_literal(line, Syntax::Strict) {
        Ok(Value::Object(entries)) => {
            let cells =
                entries.values().map(|value| json_to_cell(value).into_owned().into()).collect();
            let get_cell_type = |value: &Value| {
                if value.is_string() { CellType::String } else { CellType::Number }
            };
            let cell_types = entries.values().map(get_cell_type).collect();
            let keys = entries.into_iter().map(|(key, _)| key.into()).collect();
            Ok(JsonRow { keys, cells, cell_types })
        }
        Err(cause) if line.starts_with("{'") => Err(format!("not a Python dict literal: {cause}")),
        _ => {
            let cause = json_error.split([':', '`']).next().unwrap_or_default();
            Err(format!("not a JSON object: {}", cause.replace("line 1 ", "").trim()))
        }
    }
}

/// Passes the rows of `block` to `sink`.
pub(super) fn parse_block(block: &Block, newline: u8, columns: &[Column], sink: &mut impl RowSink) {
    // Lines often omit keys, so cell indices are cached for each distinct sequence of keys.
    let mut indices_by_keys = HashMap::default();
    let line_ends = memchr_iter(newline, block.text.as_bytes()).chain([block.text.len()]);
    let mut line_start = 0;
    for (line, line_end) in (block.first_line..).zip(line_ends) {
        // Concatenated files keep their byte-order marks.
        let text = block.text[line_start..line_end].trim_start_matches('\u{feff}').trim();
        line_start = line_end + 1;
        if text.is_empty() {
            continue;
        }
        match parse_object(text) {
            Ok(JsonRow { keys, cells, cell_types }) => {
                let cell_indices = indices_by_keys.entry(keys).or_insert_with_key(|keys| {
                    let names = Vec::from_iter(keys.iter().map(|key| columns::normalize_name(key)));
                    columns::locate_columns(columns, &names)
                });
                sink.add_row(&Row::new(line, &cells, &cell_types, cell_indices));
            }
            Err(reason) => sink.reject_row(line, reason),
        }
    }
}
