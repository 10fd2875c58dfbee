//! The experimental conditions of the study, and their names.

use std::{fmt, str::FromStr};

use guru_schema::Rationale;
use serde::{Deserialize, Serialize};

/// A method of sampling items for a participant to rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Condition {
    /// Uniformly from the catalogue: `random`.
    Random,
    /// Uniformly from the starter's prospects under one rationale: `text`.
    Prospects(Rationale),
    /// From the prospects under either of two rationales, weighted by GURU's eq. 7: `text+ratings`.
    Pair(Rationale, Rationale),
    /// The starter's nearest neighbours in one graph: `nearest-ratings`.
    Nearest(Rationale),
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Random => f.write_str("random"),
            Self::Prospects(rationale) => rationale.fmt(f),
            Self::Pair(first, second) => write!(f, "{first}+{second}"),
            Self::Nearest(rationale) => write!(f, "nearest-{rationale}"),
        }
    }
}

impl Condition {
    /// Lists the rationales whose graphs or families the condition samples from.
    pub(super) fn list_rationales(self) -> Vec<Rationale> {
        match self {
            Self::Random => Vec::new(),
            Self::Prospects(rationale) | Self::Nearest(rationale) => vec![rationale],
            Self::Pair(first, second) => vec![first, second],
        }
    }
}

impl FromStr for Condition {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        if name == "random" {
            return Ok(Self::Random);
        }
        if let Some(rationale) = parse_rationale(name) {
            return Ok(Self::Prospects(rationale));
        }
        if let Some(rationale) = name.strip_prefix("nearest-").and_then(parse_rationale) {
            return Ok(Self::Nearest(rationale));
        }
        if let Some((first_name, second_name)) = name.split_once('+')
            && let Some(first) = parse_rationale(first_name)
            && let Some(second) = parse_rationale(second_name)
            && first != second
        {
            return Ok(Self::Pair(first.min(second), first.max(second)));
        }
        Err(describe_unknown_name(name))
    }
}

pub(super) fn describe_unknown_name(name: &str) -> String {
    format!(
        "`{name}` is not a condition; use random, a rationale (text, provenance, ratings or a name \
         in `rationales`), a pair such as text+ratings, or nearest- and a rationale"
    )
}

fn parse_rationale(name: &str) -> Option<Rationale> {
    name.trim().parse().ok()
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> Self {
        condition.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::study::Settings;

    #[test]
    fn pair_is_canonicalised_and_invalid_names_are_rejected() {
        assert_eq!("ratings + text".parse::<Condition>().unwrap().to_string(), "text+ratings");
        for invalid_name in ["text+text", "nearest", "txt", ""] {
            let result = invalid_name.parse().and_then(|condition| {
                let settings = Settings { conditions: vec![condition], ..Settings::default() };
                settings.validate(&Rationale::ALL)
            });
            assert!(result.unwrap_err().contains("is not a condition"), "{invalid_name}");
        }
    }
}
