//! Detecting which characters separate the values of a list column.
//!
//! One cell is not enough: `Ilse Varn, Oro` is two people and `Le Guin, Ursula` is one. Every
//! distinct cell of the column votes, and the result applies to all of them.

use std::{
    cmp::Ordering,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use foldhash::{HashMap, HashSet};

use super::{Column, Row, lists::ListCell};
use crate::error::quote_value;

/// Separators that apply only to a column that has no `|`, `;` or `,`.
const FALLBACK_SEPARATORS: [&str; 4] = ["\n", " / ", "、", "，"];

/// A character that occurs in this many times fewer cells than another is not the main separator.
const MINORITY_RATIO: usize = 4;

/// Suffixes that follow a comma within one name.
const NAME_SUFFIXES: &[&str] =
    &["jr", "sr", "ii", "iii", "iv", "phd", "ph.d", "m.d", "esq", "inc", "ltd", "llc"];

/// Words that start a multi-word surname.
const SURNAME_PARTICLES: &[&str] =
    &["da", "de", "del", "della", "di", "du", "la", "le", "st.", "van", "von"];

/// The kind of values in a list column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ListKind {
    /// Short labels, such as genres.
    Labels,
    /// Personal names, which may be inverted: `Quill, Mara`.
    Names,
    /// A declared field, which may hold labels, personal names, or values such as `Paris, France`.
    Declared,
}

/// The separators of one column, in addition to `|` and a blank line, which always separate.
/// The `Debug` output is hashed into stored record digests, so renaming a field invalidates them.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Separators {
    semicolon: bool,
    comma: bool,
    /// Whether a comma separates three or more full names in a column of inverted names.
    comma_between_full_names: bool,
    fallback: Option<&'static str>,
}

impl Separators {
    pub(super) fn split(self, text: &str) -> Vec<&str> {
        let mut values: Vec<&str> = text
            .split("\n\n")
            .flat_map(|block| block.split(|c| c == '|' || c == ';' && self.semicolon))
            .collect();
        if let Some(separator) = self.fallback {
            values = values.into_iter().flat_map(|value| value.split(separator)).collect();
        }
        if self.comma {
            values = values.into_iter().flat_map(split_on_commas).collect();
        } else if self.comma_between_full_names {
            let parts = split_on_commas(text);
            if parts.len() > 2 && count_full_names(&parts) >= 2 {
                return parts;
            }
        }
        values
    }
}

/// Splits `text` at commas, except within parentheses and before `Jr.` or a person's life dates.
pub(super) fn split_on_commas(text: &str) -> Vec<&str> {
    let mut values = Vec::new();
    let mut start = 0;
    let mut depth = 0_usize;
    let last_parenthesis = text.rfind(')').unwrap_or(0);
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            b'(' if index < last_parenthesis => depth += 1,
            b')' => depth = depth.saturating_sub(1),
            b',' if depth == 0 && !starts_with_name_suffix(&text[index + 1..]) => {
                values.push(text[start..index].trim());
                start = index + 1;
            }
            _ => {}
        }
    }
    values.push(text[start..].trim());
    values.retain(|value| !value.is_empty());
    values
}

fn starts_with_name_suffix(text: &str) -> bool {
    let part = text.split([',', '(']).next().unwrap_or_default().trim().trim_end_matches('.');
    let is_year = |text: &str| text.len() == 4 && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_life_dates = part
        .split_once('-')
        .is_some_and(|(birth, death)| is_year(birth) && (death.is_empty() || is_year(death)));
    is_life_dates || NAME_SUFFIXES.iter().any(|suffix| suffix.eq_ignore_ascii_case(part))
}

fn count_full_names(parts: &[&str]) -> usize {
    parts.iter().filter(|part| part.contains(char::is_whitespace)).count()
}

/// Collects the distinct cells of list columns from rows that are read on several threads.
pub(super) struct SeparatorDetector<'a> {
    columns: &'a [Column],
    /// For each column, maps each distinct cell to the first line on which it occurs.
    cells: Vec<Mutex<HashMap<String, i64>>>,
    has_candidate: AtomicBool,
}

impl<'a> SeparatorDetector<'a> {
    pub(super) fn new(columns: &'a [Column]) -> Self {
        let cells = columns.iter().map(|_| Mutex::default()).collect();
        Self { columns, cells, has_candidate: AtomicBool::new(false) }
    }

    pub(super) fn add_row(&self, row: &Row) {
        for (index, column) in self.columns.iter().enumerate() {
            if column.list_kind.is_some()
                && let Some(text) = row.get_value(index)
                && !text.starts_with("[\"")
                && !text.starts_with("[{")
                && let Ok(ListCell::Delimited(text)) = ListCell::parse(text)
            {
                if text.contains([';', ','])
                    || FALLBACK_SEPARATORS.iter().any(|separator| text.contains(separator))
                {
                    self.has_candidate.store(true, Relaxed);
                }
                let mut cells = self.cells[index].lock().expect("the lock is not poisoned");
                let first_line = cells.entry(text.into_owned()).or_insert(row.line);
                *first_line = row.line.min(*first_line);
            }
        }
    }

    /// Whether any cell so far contains a possible separator.
    pub(super) fn has_candidate(&self) -> bool {
        self.has_candidate.load(Relaxed)
    }

    /// Returns the separators of each column.
    pub(super) fn detect_all_separators(self) -> Result<Vec<Separators>, String> {
        let mut separators = Vec::new();
        for (column, cells) in self.columns.iter().zip(self.cells) {
            let cells = cells.into_inner().expect("the lock is not poisoned");
            let mut cells: Vec<Cell> =
                cells.iter().map(|(text, &line)| Cell { line, text }).collect();
            cells.sort_unstable_by_key(|cell| cell.line);
            let kind = column.list_kind.unwrap_or(ListKind::Labels);
            let detected = detect_separators(kind, &cells);
            separators.push(detected.map_err(|cause| format!("in `{}`, {cause}", column.name))?);
        }
        Ok(separators)
    }
}

#[derive(Clone, Copy)]
struct Cell<'a> {
    line: i64,
    text: &'a str,
}

fn detect_separators(kind: ListKind, cells: &[Cell]) -> Result<Separators, String> {
    let (delimited_cells, other_cells): (Vec<Cell>, Vec<Cell>) =
        cells.iter().partition(|cell| cell.text.contains(['|', ';']));
    let pipe_count = delimited_cells.iter().filter(|cell| cell.text.contains('|')).count();
    let semicolon_count = delimited_cells.len() - pipe_count;
    let mut separators = Separators {
        semicolon: semicolon_count > 0 && semicolon_count >= pipe_count,
        ..Separators::default()
    };
    let comma_cells: Vec<(Cell, Vec<&str>)> = other_cells
        .iter()
        .map(|&cell| (cell, split_on_commas(cell.text)))
        .filter(|(_, parts)| parts.len() > 1)
        .collect();
    if comma_cells.is_empty() {
        if delimited_cells.is_empty() {
            separators.fallback = FALLBACK_SEPARATORS.into_iter().find(|separator| {
                let count = cells.iter().filter(|cell| cell.text.contains(separator)).count();
                count > 0 && count * MINORITY_RATIO >= cells.len()
            });
        }
        // A trailing comma is not part of the value.
        separators.comma = delimited_cells.is_empty();
        return Ok(separators);
    }

    let standalone_values: HashSet<&str> = cells
        .iter()
        .flat_map(|cell| separators.split(cell.text))
        .map(str::trim)
        .filter(|value| !value.contains(','))
        .collect();
    if comma_cells.len() <= delimited_cells.len() * MINORITY_RATIO {
        // Commas are text, unless the file mixes `Drama|War` with `Drama, War`.
        let is_standalone = |part: &&str| standalone_values.contains(part);
        let list_count =
            comma_cells.iter().filter(|(_, parts)| parts.iter().all(is_standalone)).count();
        separators.comma = 2 * list_count > comma_cells.len();
        return Ok(separators);
    }
    separators.comma = match kind {
        ListKind::Labels => true,
        ListKind::Names | ListKind::Declared => {
            vote_on_commas(kind, &comma_cells, &standalone_values)?
        }
    };
    separators.comma_between_full_names = kind == ListKind::Names && delimited_cells.is_empty();
    Ok(separators)
}

/// Decides whether commas separate values, or invert names. `standalone_values` occur without a
/// comma.
fn vote_on_commas(
    kind: ListKind,
    comma_cells: &[(Cell, Vec<&str>)],
    standalone_values: &HashSet<&str>,
) -> Result<bool, String> {
    let mut lists = Vec::new();
    let mut inverted_names = Vec::new();
    for (cell, parts) in comma_cells {
        if parts.iter().any(|part| standalone_values.contains(part)) {
            lists.push(cell);
        } else if is_inverted_name(parts) {
            inverted_names.push(cell);
        } else if parts.len() > 2 || count_full_names(parts) == 2 {
            lists.push(cell);
        }
    }
    let mut list_votes = lists.len();
    if kind == ListKind::Declared {
        // Publishers and locations contain commas too, in cells that vote for neither option.
        let abstention_count = comma_cells.len() - lists.len() - inverted_names.len();
        if abstention_count > list_votes {
            return Ok(false);
        }
    } else if !lists.is_empty() || inverted_names.is_empty() {
        // A standalone `Ilse Varn` shows that the column does not invert names.
        list_votes += standalone_values.iter().filter(|value| value.contains(' ')).count();
    }
    match (list_votes.cmp(&inverted_names.len()), lists.first(), inverted_names.first()) {
        (Ordering::Equal, Some(list), Some(name)) => Err(format!(
            "{} on line {} looks like several values, but {} on line {} looks like one. Set \
             `list_separator` to \",\" if commas separate values, or else to \"|\"",
            quote_value(list.text),
            list.line,
            quote_value(name.text),
            name.line
        )),
        (ordering, ..) => Ok(ordering.is_gt()),
    }
}

/// Whether `parts` are shaped like `Quill, Mara`, `Le Guin, Ursula` or `Vargas Llosa, Mario P.`.
fn is_inverted_name(parts: &[&str]) -> bool {
    let &[surname, given_names] = parts else { return false };
    let first_word = surname.split(' ').next().unwrap_or_default();
    let has_particle = SURNAME_PARTICLES.iter().any(|word| word.eq_ignore_ascii_case(first_word));
    let ends_with_life_dates = given_names.ends_with(|c: char| c.is_ascii_digit() || c == '-');
    let ends_with_initial = matches!(given_names.as_bytes(), [.., b' ' | b'.', b'A'..=b'Z', b'.']);
    count_full_names(parts) == 0
        || has_particle && count_full_names(parts) == 1
        || ends_with_initial
        || ends_with_life_dates
}

#[cfg(test)]
mod tests {
    use super::{ListKind::*, *};

    /// Splits every cell, and joins its values with `+`.
    fn split_column(kind: ListKind, texts: &[&str]) -> Result<Vec<String>, String> {
        let cells: Vec<Cell> = (2..).zip(texts).map(|(line, text)| Cell { line, text }).collect();
        let separators = detect_separators(kind, &cells)?;
        let split_cell = |text: &&str| {
            Vec::from_iter(separators.split(text).into_iter().map(str::trim)).join("+")
        };
        Ok(texts.iter().map(split_cell).collect())
    }

    #[test]
    fn cell_is_split_with_its_columns_separators() {
        let columns: &[(ListKind, &[&str], &str)] = &[
            (Names, &["Ilse Varn, Piet Lund", "Ilse Varn, Oro"], "Ilse Varn+Oro"),
            (Names, &["Ada Roe, Tom Ash", "Bo Ek", "Oro, Zenna"], "Oro+Zenna"),
            (Names, &["Bo Ek", "Oro, Ilse Varn"], "Oro+Ilse Varn"),
            (Names, &["Tom Ash, Jr., Bo Ek (story, script)"], "Tom Ash, Jr.+Bo Ek (story, script)"),
            (Names, &["Holt, Maren", "Ek, Bo", "Ruiz Mora, Ana Luz"], "Ruiz Mora, Ana Luz"),
            (Names, &["Holt, Maren", "Ek, Bo", "Ada Roe, Oro, Tom Ash"], "Ada Roe+Oro+Tom Ash"),
            (Names, &["Holt, Maren; Ek, Bo", "Ruiz Mora, Ana Luz"], "Ruiz Mora, Ana Luz"),
            (Names, &["Bo Ek", "Le Guin, Ursula K."], "Le Guin, Ursula K."),
            (Names, &["Holt, Maren, 1920-1999"], "Holt, Maren, 1920-1999"),
            (Labels, &["Drama|War", "Mind, Body & Spirit"], "Mind, Body & Spirit"),
            (Labels, &["Drama|War", "War, Drama"], "War+Drama"),
            (Labels, &["a|b", "b|c", "wait; see"], "wait; see"),
            (Labels, &["a, b", "a, c", "a, d", "a, e", "a; b", "f, g"], "f+g"),
            (Labels, &["Drama", "Drama / War"], "Drama+War"),
            (Labels, &["Drama", "Drama\nWar"], "Drama+War"),
            (Declared, &["Ada Roe, Tom Ash", "Bo Ek, Oro"], "Bo Ek+Oro"),
            (Declared, &["Poetry", "Poetry, Travel"], "Poetry+Travel"),
            (Declared, &["Ash House", "Lund, Varn and Roe"], "Lund, Varn and Roe"),
            (Declared, &["Homer", "Holt, Maren", "Calder, Ines"], "Calder, Ines"),
        ];
        for (kind, texts, expected) in columns {
            assert_eq!(split_column(*kind, texts).unwrap().last().unwrap(), expected, "{texts:?}");
        }
    }

    #[test]
    fn tied_vote_is_an_error_naming_both_cells() {
        let error = split_column(Names, &["Ada Roe, Tom Ash", "Holt, Maren"]).unwrap_err();
        for expected in ["`Ada Roe, Tom Ash` on line 2", "on line 3", "`list_separator`"] {
            assert!(error.contains(expected), "{error}");
        }
    }
}
