//! The type of duration settings.

use std::{str::FromStr, time::Duration};

use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::{Deserialize, Serialize};

/// A duration written as `90m`, `26h` or `7d`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct HumanDuration(pub Duration);

impl FromStr for HumanDuration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "0" {
            return Ok(Self(Duration::ZERO));
        }
        text.parse::<Span>()
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
            .and_then(Duration::try_from)
            .map(Self)
            .map_err(|_| format!("`{text}` is not a duration such as 90m, 26h, 7d or 2w"))
    }
}

impl TryFrom<String> for HumanDuration {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<HumanDuration> for String {
    fn from(duration: HumanDuration) -> Self {
        format!("{:#}", SignedDuration::try_from(duration.0).unwrap_or(SignedDuration::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_parse_and_round_trip() {
        for (text, seconds) in [("0", 0), ("90m", 5400), ("26 hours", 93_600), ("2w", 1_209_600)] {
            let duration: HumanDuration = text.parse().unwrap();
            assert_eq!(duration.0.as_secs(), seconds);
            assert_eq!(String::from(duration).parse(), Ok(duration));
        }
        for text in ["7", "-1h", "1 month", "soon", ""] {
            assert!(text.parse::<HumanDuration>().is_err(), "{text}");
        }
    }
}
