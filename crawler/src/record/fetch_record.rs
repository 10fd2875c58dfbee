//! The metadata of one attempt, and its rows in the `fetches` log.

use std::sync::atomic::{AtomicI64, Ordering};

use guru_schema::{
    ItemId, TimestampMicros,
    tables::{Fetch, Outcome},
};
use serde::{Deserialize, Serialize};

use super::{HostBackoff, ResourceResult};

/// One attempt to fetch a URL or to import a page.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FetchRecord {
    pub url: String,
    #[serde(rename = "at")]
    pub attempted_at: TimestampMicros,
    /// Replaces `attempted_at` for ordering, if the archive already contained a later record.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sort_time: Option<TimestampMicros>,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The items of the request. They are logged only if `results` is empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<ItemId>,
    /// The `WARC-Record-ID` of the response, if it was archived.
    #[serde(rename = "record", default, skip_serializing_if = "Option::is_none")]
    pub response_id: Option<String>,
    /// The original fetch time of an imported response.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saved_at: Option<TimestampMicros>,
    #[serde(rename = "hold", default, skip_serializing_if = "Option::is_none")]
    pub backoff: Option<HostBackoff>,
    #[serde(rename = "answers", default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<ResourceResult>,
}

impl FetchRecord {
    pub fn new(url: &str, outcome: Outcome) -> Self {
        Self {
            url: url.into(),
            attempted_at: generate_unique_timestamp(),
            sort_time: None,
            outcome,
            status: None,
            detail: None,
            items: Vec::new(),
            response_id: None,
            saved_at: None,
            backoff: None,
            results: Vec::new(),
        }
    }

    pub fn mark_failed(&mut self, detail: impl ToString) {
        self.outcome = Outcome::Failed;
        self.detail = Some(detail.to_string());
    }

    /// Orders a source's records causally, even if the clock was set back between them.
    pub fn get_sort_key(&self) -> (TimestampMicros, TimestampMicros) {
        (self.sort_time.unwrap_or(self.attempted_at), self.attempted_at)
    }

    /// The time at which the site served the response.
    pub fn fetched_at(&self) -> TimestampMicros {
        self.saved_at.unwrap_or(self.attempted_at)
    }

    /// Returns its rows of `fetches`: one per item, or a single row if it has no items.
    pub fn to_log_rows(&self, source_name: &str) -> Vec<Fetch> {
        let build_row = |item_id, result: Option<&ResourceResult>| Fetch {
            source: source_name.into(),
            item_id,
            url: self.url.clone(),
            outcome: result.map_or(self.outcome, |result| result.outcome),
            status: self.status.map(i32::from),
            fetched_at: self.attempted_at,
            subject: result.map(|result| result.key.to_string()),
            detail: result.and_then(|result| result.detail.clone()).or_else(|| self.detail.clone()),
        };

        let mut rows = Vec::new();
        for result in &self.results {
            rows.extend(result.items.iter().map(|&item_id| build_row(Some(item_id), Some(result))));
        }
        if self.results.is_empty() {
            rows.extend(self.items.iter().map(|&item_id| build_row(Some(item_id), None)));
        }
        if rows.is_empty() {
            match self.results.as_slice() {
                [result] => rows.push(build_row(None, Some(result))),
                _ => rows.push(build_row(None, None)),
            }
        }
        rows
    }
}

/// Returns the current time, incremented as needed to be strictly increasing within the process.
fn generate_unique_timestamp() -> TimestampMicros {
    static LAST_TIMESTAMP: AtomicI64 = AtomicI64::new(0);
    let now = TimestampMicros::now().0;
    let compute_next = |previous: i64| now.max(previous + 1);
    let previous = LAST_TIMESTAMP.update(Ordering::Relaxed, Ordering::Relaxed, compute_next);
    TimestampMicros(compute_next(previous))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_json_round_trips() {
        let mut json = serde_json::json!({
            "url": "http://wiki.test/", "at": null, "outcome": "fetched", "record": "<urn:uuid:1>",
            "hold": { "origin": "http://wiki.test", "until": null, "why": "429", "shared": true },
            "answers": [{ "subject": "imdb:tt1", "outcome": "fetched", "leads": ["Q1"] }],
        });
        json["at"] = serde_json::json!(TimestampMicros(1));
        json["hold"]["until"] = serde_json::json!(TimestampMicros(2));
        let record: FetchRecord = serde_json::from_value(json.clone()).unwrap();
        assert_eq!(serde_json::to_string(&record).unwrap(), json.to_string());
    }
}
