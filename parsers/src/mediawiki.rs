//! The parts of MediaWiki's JSON format that Wikipedia and Wikidata share.

use serde::{Deserialize, de::IgnoredAny};

use crate::ParseError;

/// A boolean flag, which is `""` or `true` when set and absent otherwise.
pub(crate) type Flag = Option<IgnoredAny>;

/// The error object of an API response.
#[derive(Deserialize)]
pub(crate) struct ApiError {
    code: String,
    #[serde(default, alias = "text")]
    info: String,
}

impl From<ApiError> for ParseError {
    fn from(ApiError { code, info }: ApiError) -> Self {
        match code.as_str() {
            "maxlag" | "ratelimited" | "readonly" | "cirrussearch-too-busy-error" => {
                Self::Throttled
            }
            "missingtitle" | "nosuchpageid" | "no-such-entity" | "item-not-found"
            | "resource-not-found" => Self::NotFound,
            _ => Self::Api { code, info },
        }
    }
}
