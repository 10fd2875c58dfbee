//! A per-host backoff that persists across runs.

use std::{fmt, time::Duration};

use guru_schema::TimestampMicros;
use serde::{Deserialize, Serialize};

/// Forbids requests to `origin` before `until`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostBackoff {
    pub origin: String,
    pub until: TimestampMicros,
    #[serde(rename = "why")]
    pub reason: String,
    /// Whether it also applies to every other site whose access policy has `shares_rate_limit`.
    #[serde(rename = "shared", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_shared: bool,
}

impl HostBackoff {
    /// The start of the `reason` of a block.
    pub const BLOCK_PREFIX: &str = "blocked: ";

    /// Whether the host has blocked the crawler, as opposed to throttling it.
    pub fn is_block(&self) -> bool {
        self.reason.starts_with(Self::BLOCK_PREFIX)
    }

    /// Returns `None` if the backoff has expired.
    pub fn get_remaining_time(&self) -> Option<Duration> {
        u64::try_from(self.until.0 - TimestampMicros::now().0).ok().map(Duration::from_micros)
    }
}

impl fmt::Display for HostBackoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; backing off until {}", self.reason, self.until)
    }
}
