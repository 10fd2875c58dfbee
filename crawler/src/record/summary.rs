//! A summary of what a response contains, from which a defective page is detected.

use guru_parsers::ParsedPage;
use serde::{Deserialize, Serialize};

/// The result of parsing the response for a resource that should describe a film.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ContentSummary {
    /// It describes no work, like a maintenance notice or a blanked article.
    NoRecord,
    /// It describes another work than the requested one.
    OtherWork,
    Record(SynopsisSummary),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SynopsisSummary {
    /// The number of characters; 0 if the record has no synopsis.
    pub length: u32,
    pub hash: u64,
    /// Distinguishes films that share a synopsis from several pages of one film.
    pub title_hash: u32,
}

impl ContentSummary {
    pub fn from_page(page: &ParsedPage) -> Self {
        let synopsis = page.record.synopsis.as_deref().unwrap_or_default();
        Self::Record(SynopsisSummary {
            length: synopsis.chars().count() as u32,
            hash: hash_text(synopsis),
            title_hash: hash_text(page.record.title.as_deref().unwrap_or_default()) as u32,
        })
    }
}

fn hash_text(text: &str) -> u64 {
    let hash = blake3::hash(text.as_bytes());
    u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
}
