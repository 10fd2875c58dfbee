//! Reading a column of keys, where a cell's meaning can depend on its type and on the other cells.
//!
//! `2.000` is 2000 next to `7` and `1.999`, and 2 next to `1999.000`.

use std::{sync::OnceLock, thread};

use foldhash::HashSet;

use crate::{
    error::quote_value,
    key_interner::KeyRegistry,
    keys::RawKey,
    rejects::Rejects,
    settings::Decimal,
    tabular::{CellType, Row, TableReader},
    values::{self, parse_digits, strip_text_escape},
};

/// A column whose numbers all end in `.000` has three decimal places if it has this many distinct
/// numbers. Fewer could be round thousands.
const MIN_DISTINCT_FIXED_POINT_IDS: usize = 20;

/// One column of item or user keys.
pub(crate) struct KeyColumn<'a> {
    reader: &'a TableReader,
    index: usize,
    /// Computed by an extra pass over the file, only if a cell needs it.
    point_role: OnceLock<SeparatorRole>,
    comma_role: OnceLock<SeparatorRole>,
}

/// What a point or a comma before three digits means in one column.
#[derive(Clone, Copy, Debug, PartialEq)]
enum SeparatorRole {
    Thousands,
    Decimal,
    /// Part of a text key, such as the class number `823.914`.
    Text,
    Ambiguous,
}

/// How a numeric cell uses one separator.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum NumberFormat {
    /// `7`
    Integer,
    /// `1.999`
    Grouped,
    /// `2.000`, with the digits before the separator.
    GroupedOrFixedPoint(i64),
    /// `1999.000`
    FixedPoint,
    /// `823.9`
    Fractional,
}

impl<'a> KeyColumn<'a> {
    pub(crate) fn new(reader: &'a TableReader, index: usize) -> Self {
        Self { reader, index, point_role: OnceLock::new(), comma_role: OnceLock::new() }
    }

    pub(crate) fn name(&self) -> &str {
        &self.reader.columns[self.index].name
    }

    #[inline]
    pub(crate) fn get_text<'r>(&self, row: &'r Row) -> &'r str {
        row.get_text(self.index)
    }

    pub(crate) fn is_string(&self, row: &Row) -> bool {
        row.get_cell_type(self.index) == CellType::String
    }

    /// Reads a key that defines an item or a user. A string of Parquet or JSON keeps its spelling,
    /// and so does a member of `previous_keys`, so that its id does not change.
    #[inline]
    pub(crate) fn read_key<'r>(
        &self,
        row: &'r Row,
        previous_keys: &KeyRegistry,
    ) -> Result<RawKey<'r>, String> {
        let text = self.get_text(row);
        if let Some(key) = RawKey::from_digits(text) {
            return Ok(key);
        }
        if self.is_string(row) {
            return RawKey::parse_verbatim(self.name(), text);
        }
        let spelling = strip_text_escape(text);
        let key = self.read_normalized(row);
        if key != Ok(RawKey::Text(spelling)) && previous_keys.get_id(spelling).is_some() {
            return Ok(RawKey::Text(spelling));
        }
        key
    }

    /// Reads a key, and undoes number formatting such as `14788.0` and `14,788`.
    pub(crate) fn read_normalized<'r>(&self, row: &'r Row) -> Result<RawKey<'r>, String> {
        let text = self.get_text(row);
        let spelling = strip_text_escape(text);
        let Some((number, separator)) = values::parse_grouped(spelling) else {
            return RawKey::parse(self.name(), text);
        };
        match self.get_role(row, separator) {
            SeparatorRole::Thousands => {
                Ok(RawKey::from_number(number).unwrap_or(RawKey::Text(spelling)))
            }
            SeparatorRole::Decimal => RawKey::parse(self.name(), text),
            SeparatorRole::Text => Ok(RawKey::Text(spelling)),
            SeparatorRole::Ambiguous => Err(format!(
                "{} {} may have a thousands separator or a decimal mark; remove it, or set \
                 `decimal` to \".\" or \",\"",
                self.name(),
                quote_value(text),
            )),
        }
    }

    /// Reads an id in a format that has no text keys. `name` is the column's name in errors.
    #[inline]
    pub(crate) fn read_id(&self, name: &str, row: &Row) -> Result<i32, String> {
        let text = self.get_text(row);
        values::parse_id(name, text).or_else(|error| match self.read_normalized(row) {
            Ok(RawKey::Id(id)) => Ok(id),
            Ok(RawKey::Text(text)) => values::parse_grouped(text)
                .and_then(|(number, _)| number.try_into().ok())
                .ok_or(error),
            Err(_) => Err(error),
        })
    }

    fn get_role(&self, row: &Row, separator: char) -> SeparatorRole {
        if row.get_cell_type(self.index) == CellType::Number {
            return SeparatorRole::Decimal;
        }
        match (separator, self.reader.settings.decimal) {
            ('.', Some(Decimal::Point)) | (',', Some(Decimal::Comma)) => SeparatorRole::Decimal,
            ('.', None | Some(Decimal::Either)) => {
                *self.point_role.get_or_init(|| self.infer_role('.'))
            }
            (',', None | Some(Decimal::Either)) if self.get_text(row).ends_with(",000") => {
                *self.comma_role.get_or_init(|| self.infer_role(','))
            }
            _ => SeparatorRole::Thousands,
        }
    }

    #[cold]
    fn infer_role(&self, separator: char) -> SeparatorRole {
        let formats = self.scan_formats(separator);
        let has_format = |format| formats.contains(&format);
        let is_decimal_comma_file = self.reader.settings.decimal == Some(Decimal::Either);
        let is_likely_decimal = separator == '.' || is_decimal_comma_file;
        let is_uniform =
            formats.iter().all(|format| matches!(format, NumberFormat::GroupedOrFixedPoint(_)));
        let is_fixed_point = has_format(NumberFormat::FixedPoint)
            || is_likely_decimal && is_uniform && formats.len() >= MIN_DISTINCT_FIXED_POINT_IDS;

        if is_fixed_point && !has_format(NumberFormat::Grouped) {
            SeparatorRole::Decimal
        } else if is_uniform && is_likely_decimal {
            SeparatorRole::Ambiguous
        } else if separator == ',' {
            SeparatorRole::Thousands
        } else if has_format(NumberFormat::Fractional) {
            SeparatorRole::Text
        } else if has_format(NumberFormat::Integer) || is_decimal_comma_file {
            SeparatorRole::Thousands
        } else {
            SeparatorRole::Text
        }
    }

    /// The number formats that occur in the column. I/O errors are left to the caller's own pass.
    fn scan_formats(&self, separator: char) -> HashSet<NumberFormat> {
        let scan = || {
            let parse =
                |row: &Row| Ok(classify_number(strip_text_escape(self.get_text(row)), separator));
            self.reader.read_rows(&mut Rejects::unlimited(), parse).into_iter().flatten().collect()
        };
        // The caller is a rayon worker that initializes a `OnceLock`. The other workers may be
        // blocked on that lock, and this one must not steal a task that needs it, so the scan
        // runs on a separate pool while this thread blocks in `join`.
        let pool = rayon::ThreadPoolBuilder::new().build().expect("threads can be spawned");
        thread::scope(|scope| scope.spawn(|| pool.install(scan)).join())
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn classify_number(text: &str, separator: char) -> Option<NumberFormat> {
    let Some((units, fraction)) = text.split_once(separator) else {
        return parse_digits(text).map(|_| NumberFormat::Integer);
    };
    let units = parse_digits(units)?;
    let is_grouped = values::parse_grouped(text).is_some();
    if fraction == "000" {
        Some(if is_grouped {
            NumberFormat::GroupedOrFixedPoint(units)
        } else {
            NumberFormat::FixedPoint
        })
    } else if is_grouped {
        Some(NumberFormat::Grouped)
    } else {
        parse_digits(fraction).map(|_| NumberFormat::Fractional)
    }
}

#[cfg(test)]
mod tests {
    use guru_schema::tables::{Key, KeyKind};

    use super::*;
    use crate::{tabular::Column, testing::TempDirectory};

    /// Formats a file's keys: an id as `#7`, a text key verbatim, and an invalid row as `!`.
    fn read_keys(name: &str, content: &str, previous_keys: &[&str]) -> String {
        let directory = TempDirectory::new();
        let file = directory.write(name, content).into();
        let reader = TableReader::open(&file, vec![Column::required("id", "")]).unwrap();
        let column = KeyColumn::new(&reader, 0);
        let to_key = |&key: &&str| Key { kind: KeyKind::Item, id: 1 << 30, key: key.into() };
        let previous_keys = KeyRegistry::new(KeyKind::Item, previous_keys.iter().map(to_key));
        let keys = reader.read_rows(&mut Rejects::unlimited(), |row| {
            Ok(Some(match column.read_key(row, &previous_keys) {
                Ok(RawKey::Id(id)) => format!("#{id}"),
                Ok(RawKey::Text(text)) => text.to_owned(),
                Err(_) => "!".to_owned(),
            }))
        });
        keys.unwrap().join(" ")
    }

    fn read_cells(cells: &str) -> String {
        read_keys("keys.tsv", &format!("id\n{}\n", cells.replace(' ', "\n")), &[])
    }

    #[test]
    fn separator_role_is_inferred_from_the_column() {
        for (cells, expected) in [
            ("2 1,999 2,000 1,000,000 2,000.00", "#2 #1999 #2000 #1000000 #2000"),
            ("2,000", "#2000"),
            ("2 1.999 2.000 1.000.000", "#2 #1999 #2000 #1000000"),
            ("2\u{a0}000 2'000", "#2000 #2000"),
            ("2.000 1999.000", "#2 #1999"),
            ("2,000 1999,000", "#2 #1999"),
            ("2.0 2.00 2.0000", "#2 #2 #2"),
            ("823.914 823.000", "823.914 823.000"),
            ("500 823.9 823.914 823.000", "#500 823.9 823.914 823.000"),
            ("02,001 2,000,000,000", "02,001 2,000,000,000"),
            ("1.000 2.000", "! !"),
        ] {
            assert_eq!(read_cells(cells), expected, "{cells}");
        }
    }

    #[test]
    fn many_ids_with_three_zero_decimals_are_not_thousands() {
        let cells = Vec::from_iter((1..=30).map(|id| format!("{id}.000")));
        assert!(read_cells(&cells.join(" ")).starts_with("#1 #2 #3 "));
    }

    #[test]
    fn json_strings_are_verbatim_and_json_numbers_are_normalized() {
        let values = [r#""77.0""#, r#""77""#, "77.0", "2.000", r#""2,000""#];
        let lines = values.map(|value| format!("{{\"id\": {value}}}\n"));
        assert_eq!(read_keys("keys.jsonl", &lines.concat(), &[]), "77.0 #77 #77 #2 2,000");
    }

    #[test]
    fn text_key_from_the_previous_snapshot_is_not_normalized() {
        assert_eq!(read_keys("keys.tsv", "id\n1,999\n2,000\n", &["1,999"]), "1,999 #2000");
    }
}
