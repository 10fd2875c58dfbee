//! Item and user keys as they appear in input files.
//!
//! An integer below [`MIN_HASHED_ID`] without leading zeros is its own id. Any other key is a text
//! key, to which [`crate::key_interner`] assigns an id.

use crate::values::{
    check_not_rounded, parse_digits, parse_exact_exponent, strip_text_escape, strip_zero_fraction,
};

/// The lowest id that is assigned to a text key.
pub(crate) const MIN_HASHED_ID: i32 = 1 << 30;

/// A parsed key, before text keys are assigned ids.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RawKey<'a> {
    Id(i32),
    Text(&'a str),
}

impl<'a> RawKey<'a> {
    /// Returns `None` unless `text` is only digits. A leading zero or a large value makes a text
    /// key.
    #[inline]
    pub(crate) fn from_digits(text: &'a str) -> Option<Self> {
        let number = parse_digits(text)?;
        if text.len() > 1 && text.starts_with('0') {
            return Some(Self::Text(text));
        }
        Some(Self::from_number(number).unwrap_or(Self::Text(text)))
    }

    /// Returns `None` unless `number` is below [`MIN_HASHED_ID`].
    #[inline]
    pub(crate) fn from_number(number: i64) -> Option<Self> {
        (number < MIN_HASHED_ID.into()).then_some(Self::Id(number as i32))
    }

    /// Parses a cell in which a point or a comma is a decimal mark, so that `7.000` is 7.
    /// [`crate::key_column::KeyColumn`] decides whether that applies. `name` is used in errors.
    #[inline]
    pub(crate) fn parse(name: &str, text: &'a str) -> Result<Self, String> {
        let key = Self::from_digits(strip_zero_fraction(strip_text_escape(text)))
            .or_else(|| Self::from_number(parse_exact_exponent(text)?));
        key.map_or_else(|| Self::parse_verbatim(name, text), Ok)
    }

    /// Parses a cell without undoing any number formatting.
    pub(crate) fn parse_verbatim(name: &str, text: &'a str) -> Result<Self, String> {
        let spelling = strip_text_escape(text).trim();
        if spelling.is_empty() {
            return Err(format!("{name} is missing"));
        }
        if parse_exact_exponent(text).and_then(Self::from_number).is_none() {
            check_not_rounded(name, text)?;
        }
        Ok(Self::from_digits(spelling).unwrap_or(Self::Text(spelling)))
    }
}
