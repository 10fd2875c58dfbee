//! The settings of feature extraction.

use serde::{Deserialize, Serialize};

use crate::{Factorisation, TermFrequency};

const MAX_DIMENSIONS: usize = 1000;

/// The settings of feature extraction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The term frequency scaling of tf-idf.
    pub term_frequency: TermFrequency,
    /// The number of dimensions of the vectors in `text_factors`.
    pub text_dimensions: usize,
    /// The number of dimensions of the vectors in `audience_factors`.
    pub audience_dimensions: usize,
    /// The matrix that is factorised for `taste_factors`.
    pub factorisation: Factorisation,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            term_frequency: TermFrequency::Log,
            text_dimensions: 64,
            audience_dimensions: 64,
            factorisation: Factorisation::Biased,
        }
    }
}

impl Settings {
    /// Returns an error that starts with the name of the first invalid setting.
    pub fn validate(&self) -> Result<(), String> {
        validate_dimensions("text_dimensions", self.text_dimensions)?;
        validate_dimensions("audience_dimensions", self.audience_dimensions)
    }
}

fn validate_dimensions(name: &str, dimensions: usize) -> Result<(), String> {
    if !(1..=MAX_DIMENSIONS).contains(&dimensions) {
        return Err(format!("{name} must be from 1 to {MAX_DIMENSIONS}, got {dimensions}"));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn validation_error_names_setting_and_value() {
        assert_eq!(Settings::default().validate(), Ok(()));

        let settings = Settings { audience_dimensions: 0, ..Settings::default() };
        let error = settings.validate().unwrap_err();
        assert_eq!(error, "audience_dimensions must be from 1 to 1000, got 0");
    }
}
