//! List cells: JSON arrays, Python collections, and values between separators.

use std::borrow::Cow;

use serde_json::{Map, Value};

use super::{
    Row, TableReader, json_to_cell,
    literal::{Syntax, has_literal_prefix, parse_literal},
    row::is_null_marker,
    separators::{Separators, split_on_commas},
    strip_markup,
    text::unwrap_scalar,
    to_plain_text,
};
use crate::error::quote_value;

/// The content of a list cell.
pub(super) enum ListCell<'a> {
    Literal(Value),
    /// Text without markup or entities, before splitting.
    Delimited(Cow<'a, str>),
}

impl<'a> ListCell<'a> {
    pub(super) fn parse(text: &'a str) -> Result<Self, String> {
        let text = unwrap_scalar(text)?;
        let is_literal = has_literal_prefix(&text);
        if is_literal || text.starts_with(['[', '{']) {
            match parse_literal(&text, Syntax::Lenient) {
                Ok(value) => return Ok(Self::Literal(value)),
                Err(cause) if is_literal => return Err(cause),
                Err(_) => {}
            }
        }
        if !text.contains(['<', '&', '[']) {
            return Ok(Self::Delimited(text));
        }
        // Decoding precedes splitting, because an entity ends in `;`.
        let decoded = html_escape::decode_html_entities(&strip_markup(&text)).into_owned();
        Ok(Self::Delimited(decoded.into()))
    }
}

impl TableReader {
    /// Parses the cell of a column that was declared with [`super::Column::with_list`].
    pub(crate) fn parse_list(&self, row: &Row, column: usize) -> Result<Vec<String>, String> {
        let Some(text) = row.get_value(column) else { return Ok(Vec::new()) };
        let name = &self.columns[column].name;
        let separator = self.settings.list_separator.as_deref();
        parse_values(text, name, separator, self.get_separators(column))
            .map_err(|cause| format!("{name} {} is not a valid list: {cause}", quote_value(text)))
    }
}

fn parse_values(
    text: &str,
    column_name: &str,
    configured_separator: Option<&str>,
    detected_separators: Separators,
) -> Result<Vec<String>, String> {
    // The common case in JSON Lines and Parquet, without intermediate allocations.
    if text.starts_with("[\"")
        && let Ok(values) = serde_json::from_str::<Vec<&str>>(text)
        && !values.iter().any(|value| value.starts_with('['))
    {
        return Ok(clean_values(values));
    }
    match ListCell::parse(text)? {
        ListCell::Literal(value) => {
            let mut values = Vec::new();
            flatten_literal(&value, column_name, &mut values)?;
            Ok(clean_values(values.iter().map(String::as_str)))
        }
        ListCell::Delimited(text) => {
            let values = match configured_separator {
                Some(",") => split_on_commas(&text),
                Some(separator) => text.split(separator).collect(),
                None => detected_separators.split(&text),
            };
            Ok(clean_values(values))
        }
    }
}

fn clean_values<'a>(values: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    values.into_iter().map(to_plain_text).filter(|value| !is_null_marker(value)).collect()
}

fn flatten_literal(
    value: &Value,
    column_name: &str,
    values: &mut Vec<String>,
) -> Result<(), String> {
    match value {
        Value::Array(elements) => {
            // In `[('Mara Quill', 'Captain'), ...]` it is ambiguous which field is the value.
            let is_record = |element: &Value| {
                element.as_array().is_some_and(|fields| {
                    fields.len() > 1 && (elements.len() > 1 || !fields.iter().all(Value::is_string))
                })
            };
            if elements.iter().any(is_record) {
                return Err("its elements have several unnamed fields; export one of them".into());
            }
            for element in elements {
                flatten_literal(element, column_name, values)?;
            }
        }
        Value::Object(entries) if entries.is_empty() || has_other_job(entries, column_name) => {}
        Value::Object(entries) => {
            let name = find_name(entries).ok_or("an object in it has no `name` key")?;
            flatten_literal(name, column_name, values)?;
        }
        // A list that was serialized twice.
        Value::String(text)
            if text.starts_with('[')
                && has_literal_prefix(text)
                && let Ok(list) = parse_literal(text, Syntax::Strict) =>
        {
            flatten_literal(&list, column_name, values)?;
        }
        scalar => values.push(json_to_cell(scalar).into_owned()),
    }
    Ok(())
}

/// Finds an object's `name`, or else its only string that is not an id.
fn find_name(entries: &Map<String, Value>) -> Option<&Value> {
    if let Some((_, name)) = entries.iter().find(|(key, _)| key.eq_ignore_ascii_case("name")) {
        return Some(name);
    }
    let mut strings = entries.iter().filter(|(key, value)| {
        value.is_string() && *key != "id" && !key.ends_with("_id") && !key.ends_with("Id")
    });
    match (strings.next(), strings.next()) {
        (Some((_, string)), None) => Some(string),
        _ => None,
    }
}

/// Whether an entry of a TMDB `crew` list, which has every job, belongs in another column.
fn has_other_job(entries: &Map<String, Value>, column_name: &str) -> bool {
    let Some(job) = entries.get("job") else { return false };
    let Some(department) = entries.get("department") else { return false };
    match column_name {
        "directors" => job != "Director" && job != "Co-Director",
        "writers" => department != "Writing",
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_cell(text: &str) -> Result<Vec<String>, String> {
        parse_values(text, "directors", Some("|"), Separators::default())
    }

    #[test]
    fn every_list_syntax_gives_the_same_values() {
        for text in [
            r#"["Noir", "Kid's & Family"]"#,
            r#"['Noir', 'Kid\'s &amp; Family', None, nan, '']"#,
            r#"(u'Noir', u"Kid's & Family",)"#,
            r#"{'Noir', "Kid's & Family"}"#,
            r#"frozenset({'Noir', "Kid's & Family"})"#,
            "['Noir' nan\n \"Kid's & Family\"]",
            r#"array(['Noir', "Kid's & Family"], dtype='<U14')"#,
            r#"[np.str_('Noir'), np.str_("Kid's & Family")]"#,
            r#"c("Noir", "Kid's & Family")"#,
            r#"[{'id': 1, 'name': 'Noir'}, {'id': None, 'name': "Kid's & Family", 'adult': False}]"#,
            "[{'id': 1, 'name': 'Noir'}\n {'id': 2, 'name': \"Kid's & Family\"}]",
            r#"[{"id": "a", "label": "Noir"}, {"Name": "Kid's & Family"}]"#,
            r#"["['Noir', \"Kid's & Family\"]"]"#,
            "[Noir, Kid's & Family]",
            r#"{Noir,"Kid's & Family",NULL}"#,
            r#"="Noir|Kid's & Family""#,
            "<a href=\"/a|b\">Noir</a>|Kid&#39;s &amp; Family|nan",
        ] {
            assert_eq!(parse_cell(text).unwrap(), ["Noir", "Kid's & Family"], "{text}");
        }
        for text in ["[]", "()", "{}", "set()", "[nan]", "array([], dtype=object)"] {
            assert_eq!(parse_cell(text), Ok(vec![]), "{text}");
        }
    }

    #[test]
    fn brackets_in_plain_values_are_kept() {
        assert_eq!(parse_cell("[REC]|(500) Days|<3").unwrap(), ["[REC]", "(500) Days", "<3"]);
        assert_eq!(parse_cell("[3 Idiots, 1984]").unwrap(), ["3 Idiots", "1984"]);
    }

    #[test]
    fn crew_entries_are_filtered_by_job() {
        let crew = "[{'department': 'Directing', 'job': 'Director', 'name': 'Ilse Varn'}, \
                    {'department': 'Sound', 'job': 'Foley', 'name': 'Bo Ek'}]";
        assert_eq!(parse_cell(crew).unwrap(), ["Ilse Varn"]);
    }

    #[test]
    fn rejects_malformed_and_ambiguous_literals() {
        for (text, cause) in [
            ("['Noir', 'Fam", "not closed"),
            ("[{'id': 1, 'name': 'Noir'}, {'id'", "not closed"),
            ("['Noir' 'War' ... 'Western']", "truncated"),
            ("['Kid's', 'War']", "syntax error"),
            ("[{id=18, name=Drama}]", "syntax error"),
            ("[{'id': 18}]", "no `name` key"),
            ("{'fantasy': 120, 'war': 3}", "no `name` key"),
            ("[(18, 'Drama')]", "unnamed fields"),
        ] {
            assert!(parse_cell(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
