//! A change of a resource that may be a temporary fault, and so needs confirmation.

use std::fmt;

use guru_schema::TimestampMicros;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SuspectChange {
    pub cause: ChangeCause,
    /// The time at which it was first observed.
    pub since: TimestampMicros,
    /// Whether it has been observed for `confirm_days`, and is therefore accepted.
    #[serde(rename = "confirmed", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_confirmed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeCause {
    /// The site has no such page.
    Missing,
    /// The page no longer describes the film.
    NoRecord,
    /// The page describes the film, but no longer has a synopsis.
    NoSynopsis,
    /// The synopsis has lost most of its length.
    Collapsed,
    /// Several films have this synopsis.
    Repeated,
}

impl fmt::Display for ChangeCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Missing => "the page is missing",
            Self::NoRecord => "the page yields no record of the film",
            Self::NoSynopsis => "the synopsis is absent",
            Self::Collapsed => "the synopsis collapsed",
            Self::Repeated => "the synopsis is repeated across films",
        })
    }
}
