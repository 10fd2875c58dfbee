//! The type of timestamp columns.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

/// A timestamp, in microseconds since the Unix epoch. It is serialised as an RFC 3339 string.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(from = "jiff::Timestamp", into = "jiff::Timestamp")]
pub struct TimestampMicros(pub i64);

impl TimestampMicros {
    /// The largest difference between two machines' clocks that is not treated as a clock error.
    pub const MAX_CLOCK_SKEW: Duration = Duration::from_mins(5);

    /// Returns the current system time.
    pub fn now() -> Self {
        jiff::Timestamp::now().into()
    }

    /// Returns the current system time minus `duration`.
    pub fn ago(duration: Duration) -> Self {
        Self::now().saturating_sub(duration)
    }

    /// Adds `duration`, truncated to microseconds, saturating at `i64::MAX`.
    #[must_use]
    pub fn saturating_add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(to_micros(duration)))
    }

    /// Subtracts `duration`, truncated to microseconds, saturating at `i64::MIN`.
    #[must_use]
    pub fn saturating_sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(to_micros(duration)))
    }

    /// Returns the duration from `start` to `self`, or zero if `start` is later.
    pub fn duration_since(self, start: Self) -> Duration {
        let micros = self.0.saturating_sub(start.0);
        Duration::from_micros(micros.try_into().unwrap_or(0))
    }

    /// Returns the duration from `self` to the current time, or zero if `self` is in the future.
    pub fn elapsed(self) -> Duration {
        Self::now().duration_since(self)
    }

    /// Whether this timestamp is more than [`Self::MAX_CLOCK_SKEW`] ahead of the clock. For a past
    /// event, that means that one of the two clocks is wrong and the event's age is unknown.
    pub fn is_in_future(self) -> bool {
        self.duration_since(Self::now()) > Self::MAX_CLOCK_SKEW
    }
}

fn to_micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

impl From<jiff::Timestamp> for TimestampMicros {
    fn from(timestamp: jiff::Timestamp) -> Self {
        Self(timestamp.as_microsecond())
    }
}

/// Clamps to the range of [`jiff::Timestamp`].
impl From<TimestampMicros> for jiff::Timestamp {
    fn from(timestamp: TimestampMicros) -> Self {
        let nearest_bound = if timestamp.0 < 0 { Self::MIN } else { Self::MAX };
        Self::from_microsecond(timestamp.0).unwrap_or(nearest_bound)
    }
}

impl fmt::Display for TimestampMicros {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0}", jiff::Timestamp::from(*self))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn duration_arithmetic_saturates() {
        let timestamp = TimestampMicros(5);
        assert_eq!(timestamp.saturating_add(Duration::from_millis(1)), TimestampMicros(1005));
        assert_eq!(timestamp.saturating_sub(Duration::from_millis(1)), TimestampMicros(-995));
        assert_eq!(timestamp.saturating_add(Duration::MAX), TimestampMicros(i64::MAX));
        assert_eq!(TimestampMicros(-5).saturating_sub(Duration::MAX), TimestampMicros(i64::MIN));
    }
}
