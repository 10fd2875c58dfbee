//! Selecting the synopsis text to display for an item.

use guru_schema::tables::Synopsis;
use serde::Serialize;

/// An item's synopsis at two lengths.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct SynopsisSummary {
    /// The premise, without the ending.
    pub short: Option<String>,
    /// The longest synopsis, unless it equals `short`.
    pub full: Option<String>,
}

impl SynopsisSummary {
    /// Selects from `synopses`, which all belong to one item.
    pub fn from_synopses(synopses: &[Synopsis]) -> Self {
        let short = guru_text::select_premise(synopses);
        let longest_text = synopses.iter().map(|row| &row.text).max_by_key(|text| text.len());
        let full = longest_text.filter(|&text| Some(text) != short.as_ref()).cloned();
        Self { short, full }
    }
}
