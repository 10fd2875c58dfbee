//! Validation and normalization of labeller names.

use guru_schema::{random::mix_bits, text::normalize_nfc};
use icu_properties::{
    CodePointMapData,
    props::{GeneralCategory, GeneralCategoryGroup},
};
use serde::Deserialize;

/// The maximum length of a name, in characters.
pub const MAX_NAME_LENGTH: usize = 32;
/// Describes the valid names to users.
pub const NAME_RULE: &str = "A name is up to 32 letters and digits in any script, with spaces, \
    apostrophes, full stops, - or _ after the first.";
/// The punctuation of names, and the zero-width joiners that Persian and Indic spelling needs.
const NAME_PUNCTUATION: &str = " '.-_\u{200c}\u{200d}";

/// A labeller's normalized name. Its character set excludes email addresses and spreadsheet
/// formulas.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Labeller(String);

impl TryFrom<String> for Labeller {
    type Error = &'static str;

    fn try_from(input: String) -> Result<Self, &'static str> {
        let name = normalize_name(&input);
        let is_valid = name.starts_with(char::is_alphanumeric)
            && name.chars().all(is_name_character)
            && name.chars().count() <= MAX_NAME_LENGTH;
        if !is_valid {
            return Err(NAME_RULE);
        }
        Ok(Self(name))
    }
}

/// Gives one spelling to a name however it is typed.
fn normalize_name(input: &str) -> String {
    let name = input.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    // The lower case of `İ` is `i` with a combining dot, and phones type `’` for `'`.
    normalize_nfc(&name.replace("i\u{307}", "i").replace('’', "'")).into_owned()
}

/// Accepts combining marks too, which include the virama of Devanagari and the tones of Thai.
fn is_name_character(character: char) -> bool {
    let category = CodePointMapData::<GeneralCategory>::new().get(character);
    character.is_alphanumeric()
        || GeneralCategoryGroup::Mark.contains(category)
        || NAME_PUNCTUATION.contains(character)
}

impl Labeller {
    pub fn name(&self) -> &str {
        &self.0
    }

    /// Hashes the name into the random seed for this labeller's suggestions and candidate order.
    pub fn derive_seed(&self) -> u64 {
        self.0.bytes().fold(0, |seed, byte| mix_bits(seed ^ u64::from(byte)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_name(input: &str) -> Option<String> {
        Labeller::try_from(input.to_owned()).ok().map(|labeller| labeller.0)
    }

    #[test]
    fn normalizes_case_and_whitespace() {
        assert_eq!(parse_name("  Zoë   B-2 ").as_deref(), Some("zoë b-2"));
    }

    #[test]
    fn accepts_names_in_any_script_with_one_spelling_each() {
        for name in ["लक्ष्मी", "น้ำผึ้ง", "علی\u{200c}رضا", "o'brien", "j. r."]
        {
            assert_eq!(parse_name(name).as_deref(), Some(name));
        }
        for (input, expected) in [("İpek", "ipek"), ("O’Brien", "o'brien"), ("Zoe\u{308}", "zoë")]
        {
            assert_eq!(parse_name(input).as_deref(), Some(expected));
        }
    }

    #[test]
    fn rejects_invalid_names() {
        for input in ["", "zoe@example.org", "=1", "-1", "<b>", &"x".repeat(33)] {
            assert_eq!(parse_name(input), None);
        }
    }
}
