//! Host-wide backoff after a block or a throttled response.

use std::time::{Duration, SystemTime};

use guru_schema::{TimestampMicros, tables::Outcome};
use reqwest::header::RETRY_AFTER;

use super::{Attempt, FailureCause, Site, host::Host};
use crate::{record::HostBackoff, settings::to_duration};

/// The backoff of a host that has blocked the crawler.
const BLOCK_COOLDOWN: Duration = Duration::from_hours(7 * 24);

/// Returns the backoff that `attempt` imposes on `host`, if any. `retry_backoff` is the default
/// for a throttled response without a `Retry-After` header.
pub fn derive_backoff(
    site: &Site,
    host: &Host,
    attempt: &Attempt,
    retry_backoff: Duration,
) -> Option<HostBackoff> {
    let record = &attempt.record;
    let (duration, reason) = match record.outcome {
        Outcome::Blocked => {
            let detail = record.detail.as_deref().unwrap_or_default();
            (BLOCK_COOLDOWN, format!("{}{detail}", HostBackoff::BLOCK_PREFIX))
        }
        Outcome::Throttled => {
            let header = attempt.response.as_ref()?.get_header(RETRY_AFTER);
            let retry_after = header.and_then(|value| parse_retry_after(value, SystemTime::now()));
            let default_duration = retry_backoff.max(site.policy.min_backoff);
            let reason = match (attempt.cause, &record.detail) {
                (Some(FailureCause::Lag), Some(detail)) => detail.clone(),
                _ => "the host throttled a request".into(),
            };
            (retry_after.unwrap_or(default_duration), reason)
        }
        _ => return None,
    };
    // Throttling that is reported in the body, or by an auxiliary host, applies to that host only.
    let is_shared =
        site.policy.shares_rate_limit && record.status == Some(429) && host.origin == site.origin();
    let until = TimestampMicros::now().saturating_add(duration);
    Some(HostBackoff { origin: host.origin.clone(), until, reason, is_shared })
}

/// Pauses `host` until `backoff` expires, or opens its circuit if that is over `max_wait` from now.
pub fn enforce_backoff(host: &Host, backoff: &HostBackoff, max_wait: Duration) {
    let remaining = backoff.get_remaining_time().unwrap_or_default();
    if remaining > max_wait {
        host.circuit_breaker.open_circuit(backoff.to_string());
    } else {
        host.pause_for(remaining);
    }
}

/// Parses `Retry-After` (RFC 9110, 10.2.3). Returns `None` for an invalid value or a past date.
fn parse_retry_after(value: &str, now: SystemTime) -> Option<Duration> {
    match value.trim().parse::<f64>() {
        Ok(seconds) if seconds > 0.0 && seconds.is_finite() => Some(to_duration(seconds)),
        Ok(_) => None,
        Err(_) => httpdate::parse_http_date(value.trim()).ok()?.duration_since(now).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_retry_after_as_seconds_or_date() {
        let now = httpdate::parse_http_date("Sun, 06 Nov 1994 08:49:37 GMT").unwrap();
        let parse_seconds = |value| parse_retry_after(value, now).map(|delay| delay.as_secs());
        assert_eq!(parse_seconds(" 7 "), Some(7));
        assert_eq!(parse_seconds("86400"), Some(86_400));
        assert_eq!(parse_seconds("Sun, 06 Nov 1994 08:50:37 GMT"), Some(60));
        assert_eq!(parse_seconds("Sunday, 06-Nov-94 08:50:37 GMT"), Some(60));
        for value in ["Sat, 05 Nov 1994 08:49:37 GMT", "soon", "-3", "0", "NaN", "inf", ""] {
            assert_eq!(parse_seconds(value), None, "{value}");
        }
        assert!(parse_seconds("99999999999999999999999").is_some());
    }
}
