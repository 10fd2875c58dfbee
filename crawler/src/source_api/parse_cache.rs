//! Passes the pages that a crawl has parsed to the extraction that follows it in the same process.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use super::ParseResult;

/// Bounds the memory of a long crawl, whose duration does not depend on parsing.
const MAX_ENTRIES: usize = 50_000;

/// Parse results by response id. Clones share their entries.
#[derive(Clone, Default)]
pub struct ParseCache(Arc<Mutex<HashMap<String, ParseResult>>>);

impl ParseCache {
    pub fn insert(&self, response_id: String, result: ParseResult) {
        let mut entries = self.0.lock().expect("the lock should not be poisoned");
        if entries.len() < MAX_ENTRIES {
            entries.insert(response_id, result);
        }
    }

    pub fn remove(&self, response_id: &str) -> Option<ParseResult> {
        self.0.lock().expect("the lock should not be poisoned").remove(response_id)
    }
}
