//! The robots.txt policy: which requests it applies to, and each host's cached rules.

mod rules;

use std::{
    rc::Rc,
    time::{Duration, Instant},
};

use guru_schema::tables::Outcome;
use tokio::sync::Mutex;
use url::Url;

pub use self::rules::Rules;
use super::{Attempt, user_agent::PRODUCT_TOKEN};

pub const ROBOTS_PATH: &str = "/robots.txt";
/// RFC 9309, 2.4.
const CACHE_TTL: Duration = Duration::from_hours(24);

/// The requests that are checked against robots.txt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RobotsScope {
    AllRequests,
    /// For a documented API, to which its published limits apply instead.
    CrossHostRedirects,
    Never,
}

impl RobotsScope {
    /// Whether `url`, which a request for `original_url` has reached, must be checked.
    pub fn applies_to(self, url: &Url, original_url: &Url) -> bool {
        match self {
            Self::AllRequests => true,
            Self::CrossHostRedirects => {
                url.host() != original_url.host() || url.port() != original_url.port()
            }
            Self::Never => false,
        }
    }
}

/// The rules of one host.
#[derive(Default)]
pub struct RobotsCache {
    /// Locked during a fetch, so that concurrent requests fetch robots.txt once.
    entry: Mutex<Option<CacheEntry>>,
}

struct CacheEntry {
    rules: Rc<Rules>,
    fetched_at: Instant,
}

impl RobotsCache {
    /// Returns the cached rules, or awaits `fetch_rules` if they are absent or expired.
    pub async fn get_or_fetch(
        &self,
        fetch_rules: impl Future<Output = Option<Rules>>,
    ) -> Option<Rc<Rules>> {
        let mut entry = self.entry.lock().await;
        if let Some(entry) = &*entry
            && entry.fetched_at.elapsed() < CACHE_TTL
        {
            return Some(entry.rules.clone());
        }
        let rules = Rc::new(fetch_rules.await?);
        *entry = Some(CacheEntry { rules: rules.clone(), fetched_at: Instant::now() });
        Some(rules)
    }
}

/// Interprets an attempt to fetch robots.txt. A 4xx status allows everything. `None` means that the
/// file is unreachable, which disallows the whole host (RFC 9309, 2.3.1.4).
pub fn parse_attempt(attempt: &Attempt) -> Option<Rules> {
    if matches!(attempt.record.outcome, Outcome::Blocked | Outcome::Throttled) {
        return None;
    }
    let response = attempt.response.as_ref()?;
    match response.status.as_u16() {
        200..300 => Some(Rules::parse(&response.body, PRODUCT_TOKEN)),
        400..500 if response.status != 408 => Some(Rules::default()),
        _ => None,
    }
}
