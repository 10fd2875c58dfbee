//! The result of an attempt for one resource.

use guru_schema::{ItemId, tables::Outcome};
use serde::{Deserialize, Serialize};

use super::{ContentSummary, Identity, SuspectChange, summary::SynopsisSummary};
use crate::resource::ResourceKey;

/// The result for one of the resources of a request. A batch request has several.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ResourceResult {
    #[serde(rename = "subject")]
    pub key: ResourceKey,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<ItemId>,
    /// A revision id or a content hash, for change detection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub etag: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_modified: Option<String>,
    /// The names of the resources that this one references, such as the results of a search.
    #[serde(rename = "leads", default, skip_serializing_if = "Vec::is_empty")]
    pub outlinks: Vec<String>,
    /// Whether its outlinks are those of the first result of the record, which are stored once.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shares_outlinks: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub identity: Option<Box<Identity>>,
    /// Set for a page or an article that should describe a film.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<ContentSummary>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change: Option<SuspectChange>,
    /// The number of consecutive unsuccessful attempts before this one, which compaction drops.
    #[serde(rename = "retries", default, skip_serializing_if = "Option::is_none")]
    pub retry_count: Option<u32>,
}

impl ResourceResult {
    pub fn new(key: ResourceKey, outcome: Outcome) -> Self {
        Self {
            key,
            outcome,
            detail: None,
            items: Vec::new(),
            version: None,
            etag: None,
            last_modified: None,
            outlinks: Vec::new(),
            shares_outlinks: false,
            identity: None,
            summary: None,
            change: None,
            retry_count: None,
        }
    }

    pub fn get_synopsis(&self) -> Option<SynopsisSummary> {
        match self.summary? {
            ContentSummary::Record(synopsis) => Some(synopsis),
            ContentSummary::NoRecord | ContentSummary::OtherWork => None,
        }
    }

    pub fn with_error(self, outcome: Outcome, detail: impl ToString) -> Self {
        Self { outcome, detail: Some(detail.to_string()), ..self }
    }
}
