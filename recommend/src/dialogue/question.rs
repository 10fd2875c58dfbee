//! Questions and their answers.

use serde::Serialize;

use crate::{attribute::Attribute, normalize::normalize_text};

/// A yes/no or multi-select question. [`Answer::NoPreference`] is valid for both types.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Question {
    /// The text shown to the user.
    pub text: String,
    /// The selectable values. Empty for a yes/no question.
    pub options: Vec<String>,
    /// One attribute for a yes/no question, and otherwise one per option.
    #[serde(skip)]
    pub(crate) attributes: Vec<Attribute>,
    /// The index of each of `attributes` in the dialogue's attribute list.
    #[serde(skip)]
    pub(super) attribute_indices: Vec<u32>,
}

/// The answer to a [`Question`].
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// Keeps the prospects that have the attribute of a yes/no question.
    Yes,
    /// Removes the prospects that have the attribute of a yes/no question.
    No,
    /// Keeps the prospects that have any of these options, given as indices into
    /// [`Question::options`].
    Selected(Vec<usize>),
    /// Keeps all prospects.
    NoPreference,
}

impl Question {
    pub(crate) fn is_yes_no(&self) -> bool {
        self.options.is_empty()
    }

    /// Parses `input` as `yes`, `no`, `any`, or options separated by commas or semicolons.
    pub fn parse_answer(&self, input: &str) -> Result<Answer, String> {
        let normalized_input = normalize_text(input);
        if matches!(normalized_input.as_str(), "" | "any" | "no preference" | "skip") {
            return Ok(Answer::NoPreference);
        }

        let text = &self.text;
        if self.is_yes_no() {
            return match normalized_input.as_str() {
                "y" | "yes" => Ok(Answer::Yes),
                "n" | "no" => Ok(Answer::No),
                _ => Err(format!("`{input}` does not answer \"{text}\"; say yes, no or any")),
            };
        }

        let option_indices: Option<Vec<usize>> =
            input.split([',', ';']).map(|part| self.find_option(part)).collect();
        option_indices.map(Answer::Selected).ok_or_else(|| {
            let options = self.options.join(", ");
            format!("`{input}` does not answer \"{text}\"; say any, or some of: {options}")
        })
    }

    /// Returns the index of the option that `input` names. A literal match takes precedence over a
    /// normalized one, which cannot distinguish `A` from `A+`.
    fn find_option(&self, input: &str) -> Option<usize> {
        let literal_index =
            self.options.iter().position(|option| option.eq_ignore_ascii_case(input.trim()));
        literal_index.or_else(|| {
            let normalized_input = normalize_text(input);
            self.options.iter().position(|option| normalize_text(option) == normalized_input)
        })
    }

    /// Returns the indices of the attributes that `answer` states a preference about.
    pub(super) fn resolve_answer(&self, answer: &Answer) -> Vec<u32> {
        match answer {
            Answer::Yes | Answer::No if self.is_yes_no() => self.attribute_indices.clone(),
            Answer::Selected(option_indices) if !self.is_yes_no() => option_indices
                .iter()
                .filter_map(|&index| self.attribute_indices.get(index).copied())
                .collect(),
            _ => Vec::new(),
        }
    }
}
