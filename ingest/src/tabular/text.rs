//! Text cells, without the wrappers that spreadsheets and Python add.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

use super::{
    Row, json_to_cell,
    literal::{Syntax, has_literal_prefix, parse_literal, strip_string_prefix},
    to_plain_text,
};
use crate::error::quote_value;

/// A function call, a cell reference or a string expression.
static FORMULA: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^=(?:[A-Z][A-Z0-9._]*\(|(?:[^ !]+!)?\$?[A-Z]{1,3}\$?[0-9]+\b|")"#)
        .expect("the pattern is valid")
});

impl Row<'_> {
    /// Parses a text cell. Markup is kept, and a list of strings becomes paragraphs.
    pub(crate) fn parse_text(&self, column: usize) -> Result<Option<String>, String> {
        let Some(text) = self.get_value(column) else { return Ok(None) };
        let text = unwrap_text(text)?;
        Ok((!text.trim().is_empty()).then(|| text.into_owned()))
    }

    /// Parses a text cell into one line without markup.
    pub(crate) fn parse_plain_text(&self, column: usize) -> Result<Option<String>, String> {
        let text = self.parse_text(column)?.map(|text| to_plain_text(&text));
        Ok(text.filter(|text| !text.is_empty()))
    }

    /// Parses a title, which is empty if it is missing. Null markers that are also words are
    /// titles.
    pub(crate) fn parse_title(&self, column: usize) -> Result<String, String> {
        match self.get_text(column) {
            title @ ("-" | "NA" | "N/A" | "n/a" | "None" | "NULL" | "null") => Ok(title.into()),
            _ => Ok(self.parse_plain_text(column)?.unwrap_or_default()),
        }
    }
}

fn unwrap_text(text: &str) -> Result<Cow<'_, str>, String> {
    let text = unwrap_scalar(text)?;
    if !has_literal_prefix(&text) {
        return Ok(text);
    }
    // Prose may start with a bracket and a quote too.
    let Ok(value) = parse_literal(&text, Syntax::Lenient) else { return Ok(text) };
    match join_paragraphs(&value) {
        Some(paragraphs) => Ok(paragraphs.into()),
        None => Err(format!(
            "{} is an object with no `text`, `value` or `name` key; export the text alone",
            quote_value(&text)
        )),
    }
}

fn join_paragraphs(value: &Value) -> Option<String> {
    match value {
        Value::Array(elements) => {
            let paragraphs: Option<Vec<String>> = elements.iter().map(join_paragraphs).collect();
            Some(paragraphs?.join("\n\n"))
        }
        Value::Object(entries) if entries.is_empty() => Some(String::new()),
        Value::Object(entries) => {
            join_paragraphs(["text", "value", "name"].iter().find_map(|&key| entries.get(key))?)
        }
        scalar => Some(json_to_cell(scalar).into_owned()),
    }
}

/// Unwraps `="text"`, `'=text` and `b'text'`. A formula that needs evaluation is an error.
pub(super) fn unwrap_scalar(text: &str) -> Result<Cow<'_, str>, String> {
    if let Some(string) = text.strip_circumfix("=\"", '"')
        && !string.replace("\"\"", "").contains('"')
    {
        return Ok(string.replace("\"\"", "\"").into());
    }
    if text.starts_with('=') && FORMULA.is_match(text) {
        return Err(format!(
            "{} is a spreadsheet formula; export the values of its column instead",
            quote_value(text)
        ));
    }
    if let [b'\'', b'=' | b'+' | b'-' | b'@', ..] = text.as_bytes() {
        return Ok(text[1..].into());
    }
    if strip_string_prefix(text).len() < text.len()
        && let Ok(Value::String(string)) = parse_literal(text, Syntax::Strict)
    {
        return Ok(string.into());
    }
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappers_are_removed() {
        for (text, expected) in [
            (r#"="The ""Salt"" Ledger""#, r#"The "Salt" Ledger"#),
            ("'-30-", "-30-"),
            (r"b'Am\xc3\xa9lie'", "Amélie"),
            (r#"['One.', "It's two."]"#, "One.\n\nIt's two."),
            (r#"{"type": "/type/text", "value": "One."}"#, "One."),
            ("[]", ""),
        ] {
            assert_eq!(unwrap_text(text).as_deref(), Ok(expected));
        }
    }

    #[test]
    fn titles_that_resemble_wrappers_are_unchanged() {
        for text in
            ["[REC]", "(500)", "=", "=LOVE", "'71", "'Salem's Lot", "('Tis) a tale", "b'day"]
        {
            assert_eq!(unwrap_text(text).as_deref(), Ok(text));
        }
    }

    #[test]
    fn formulas_and_unknown_objects_are_errors() {
        for text in ["=VLOOKUP(A2,B:C,2)", "=B2&C2", "=Films!$A$2", r#"="a"&"b""#] {
            assert!(unwrap_text(text).unwrap_err().contains("spreadsheet formula"), "{text}");
        }
        assert!(unwrap_text("{'en': 'a', 'fr': 'b'}").unwrap_err().contains("is an object"));
    }
}
