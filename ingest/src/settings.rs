//! The settings in `pipelines.toml` that describe input files.

use std::{collections::BTreeMap, fmt};

use encoding_rs::Encoding;
use guru_schema::HumanDuration;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::locations::LocationsVisitor;
pub use crate::locations::{Locations, redact_location};

/// `[pipelines.NAME.ingest]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct IngestSettings {
    /// The base URL from which MovieLens datasets are downloaded.
    pub mirror: String,
    /// The encoding of the MovieLens files, if it differs from the published one.
    pub encoding: Option<Charset>,
    /// The order of `01/02/2024` in MovieLens files whose timestamps were converted to dates.
    pub date_order: Option<DateOrder>,
    /// The values in the MovieLens ratings that mean "not rated".
    #[serde(deserialize_with = "deserialize_unrated", skip_serializing_if = "Option::is_none")]
    pub unrated: Option<Vec<f32>>,
    /// The maximum share of a file's rows that may be rejected, from 0 to 1.
    #[serde(deserialize_with = "deserialize_share")]
    pub max_reject_share: f64,
    /// The maximum share of new events that may be about items that no catalogue has listed.
    #[serde(deserialize_with = "deserialize_share")]
    pub max_unknown_share: f64,
}

impl Default for IngestSettings {
    fn default() -> Self {
        Self {
            mirror: "https://files.grouplens.org/datasets/movielens".into(),
            encoding: None,
            date_order: None,
            unrated: None,
            max_reject_share: 0.01,
            max_unknown_share: 0.5,
        }
    }
}

fn deserialize_share<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let share = f64::deserialize(deserializer)?;
    if !(0.0..=1.0).contains(&share) {
        return Err(de::Error::custom(format!(
            "a share must be between 0 and 1, got {share}; write 5% as 0.05"
        )));
    }
    Ok(share)
}

/// An input, configured as its locations or as a table with `file` and parsing options.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct InputFile {
    /// The files, directories, globs and URLs that hold the input.
    pub file: Locations,
    /// Maps guru's column names to the names in the file's header.
    #[serde(default)]
    pub columns: BTreeMap<String, String>,
    /// The text encoding; UTF-8 by default. A byte-order mark takes precedence.
    pub encoding: Option<Charset>,
    /// The separator between the values of a list cell. By default it is detected per column.
    pub list_separator: Option<String>,
    /// The decimal mark, for ambiguous numbers such as `1,250`.
    pub decimal: Option<Decimal>,
    /// The order of `01/02/2024`, if it cannot be inferred from the file's other dates.
    pub date_order: Option<DateOrder>,
    /// The source of records with an empty `source` cell. The default is the file's name.
    pub source: Option<String>,
    /// The values in the `rating` column that mean "not rated".
    #[serde(default, deserialize_with = "deserialize_unrated")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unrated: Option<Vec<f32>>,
    /// The range of valid ratings. The default is inferred from the ratings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scale: Option<Scale>,
    /// `false` makes every row an event without a rating, whatever columns the file has.
    #[serde(default = "default_has_ratings", skip_serializing_if = "Clone::clone")]
    pub has_ratings: bool,
    /// Whether the `rating` column holds ratings or amounts.
    #[serde(default, skip_serializing_if = "Feedback::is_explicit")]
    pub feedback: Feedback,
    /// The time, counted back from the newest event, in which an amount loses half its weight.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub half_life: Option<HumanDuration>,
    /// The amount that gives a confidence of 1. The default is inferred from the amounts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub typical_amount: Option<f64>,
    /// The age of the newest event at which `guru status` fails.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_age: Option<HumanDuration>,
}

/// What the rows of `interactions` say about a user's opinion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Feedback {
    /// Each row is a rating, and the latest wins.
    #[default]
    Explicit,
    /// Each row is an event, such as a viewing, and their amounts add up.
    Implicit,
}

impl Feedback {
    /// Whether this is [`Self::Explicit`].
    pub fn is_explicit(&self) -> bool {
        *self == Self::Explicit
    }
}

fn default_has_ratings() -> bool {
    true
}

fn deserialize_unrated<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<f32>>, D::Error> {
    let values = Vec::<f32>::deserialize(deserializer)?;
    match values.iter().find(|value| !value.is_finite()) {
        Some(value) => Err(de::Error::custom(format!("`unrated` must be finite, got {value}"))),
        None => Ok(Some(values)),
    }
}

impl Default for InputFile {
    fn default() -> Self {
        Self {
            file: Locations::default(),
            columns: BTreeMap::new(),
            encoding: None,
            list_separator: None,
            decimal: None,
            date_order: None,
            source: None,
            unrated: None,
            scale: None,
            has_ratings: default_has_ratings(),
            feedback: Feedback::default(),
            half_life: None,
            typical_amount: None,
            max_age: None,
        }
    }
}

impl InputFile {
    /// Creates the input at `file`, with default settings.
    pub fn from_locations(file: Locations) -> Self {
        Self { file, ..Self::default() }
    }

    /// Returns only the settings that affect how one file is parsed.
    pub fn to_parser_settings(&self) -> Self {
        Self {
            file: Locations::default(),
            half_life: None,
            typical_amount: None,
            max_age: None,
            ..self.clone()
        }
    }

    /// Whether `unrated` or `scale` is set.
    pub fn describes_ratings(&self) -> bool {
        self.unrated.is_some() || self.scale.is_some()
    }
}

impl Serialize for InputFile {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

// An untagged enum would hide which setting of the table is misspelt.
impl<'de> Deserialize<'de> for InputFile {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct PathOrTable;
        impl<'de> de::Visitor<'de> for PathOrTable {
            type Value = InputFile;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a path or a URL, a list of those, or a table with `file`")
            }

            fn visit_str<E: de::Error>(self, location: &str) -> Result<InputFile, E> {
                LocationsVisitor.visit_str(location).map(InputFile::from_locations)
            }

            fn visit_seq<S: de::SeqAccess<'de>>(self, sequence: S) -> Result<InputFile, S::Error> {
                LocationsVisitor.visit_seq(sequence).map(InputFile::from_locations)
            }

            fn visit_map<M: de::MapAccess<'de>>(self, map: M) -> Result<InputFile, M::Error> {
                InputFile::deserialize(de::value::MapAccessDeserializer::new(map))
            }
        }
        deserializer.deserialize_any(PathOrTable)
    }
}

/// A text encoding, by its WHATWG label.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Charset(pub(crate) &'static Encoding);

impl TryFrom<String> for Charset {
    type Error = String;

    fn try_from(label: String) -> Result<Self, String> {
        Encoding::for_label_no_replacement(label.as_bytes()).map(Self).ok_or_else(|| {
            format!("`{label}` is not an encoding; try `utf-8`, `windows-1252` or `utf-16le`")
        })
    }
}

impl From<Charset> for String {
    fn from(charset: Charset) -> Self {
        charset.0.name().into()
    }
}

/// The lowest and the highest valid rating, written as `[1, 5]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<f32>", into = "Vec<f32>")]
pub struct Scale {
    pub(crate) min: f32,
    pub(crate) max: f32,
}

impl TryFrom<Vec<f32>> for Scale {
    type Error = String;

    fn try_from(bounds: Vec<f32>) -> Result<Self, String> {
        match bounds[..] {
            [min, max] if min.is_finite() && max.is_finite() && min < max => Ok(Self { min, max }),
            _ => Err(format!("`scale` must be [min, max], finite and ascending, got {bounds:?}")),
        }
    }
}

impl From<Scale> for Vec<f32> {
    fn from(scale: Scale) -> Self {
        vec![scale.min, scale.max]
    }
}

/// A decimal mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decimal {
    /// `3.5`
    #[serde(rename = ".")]
    Point,
    /// `3,5`
    #[serde(rename = ",")]
    Comma,
    /// Detected, never configured: the file may use decimal commas, so `1.250` is ambiguous too.
    #[serde(skip)]
    Either,
}

/// Which number comes first in a date that ends with its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    /// `31/01/2024`
    DayFirst,
    /// `01/31/2024`
    MonthFirst,
}
