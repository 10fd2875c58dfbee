//! The crate's error type, and the quoting and redaction of cell values in messages.

use guru_schema::{control::is_bidi_control, redact::REDACTED};

/// A result whose error defaults to [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An input file that cannot be ingested. Each message says how to fix the input.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file cannot be opened, or is truncated or corrupt.
    #[error(
        "cannot read {file}: {cause}. Check that the path is correct and the file is not truncated"
    )]
    Unreadable {
        /// The file's path.
        file: String,
        /// The I/O or decompression error.
        cause: String,
    },
    /// The file is invalid, and no single line is the cause.
    #[error("{file}: {message}")]
    File {
        /// The file's path.
        file: String,
        /// The cause and how to fix it.
        message: String,
    },
    /// One line makes the whole file unusable.
    #[error("{file}, line {line}: {message}")]
    Line {
        /// The file's path.
        file: String,
        /// The 1-based line number.
        line: i64,
        /// The cause and how to fix it.
        message: String,
    },
    /// The share of rejected rows exceeds `ingest.max_reject_share`.
    #[error(
        "{file}: {rejected_count} of {row_count} rows cannot be used. Fix them, or raise \
         `ingest.max_reject_share` to skip them{examples}"
    )]
    TooManyRejects {
        /// The file's path.
        file: String,
        /// The number of rejected rows.
        rejected_count: usize,
        /// The number of rows read, including the rejected ones.
        row_count: usize,
        /// The first few rejection reasons, one per line.
        examples: String,
    },
}

impl Error {
    /// The message without the cell values that it quotes, for logs that outlive the input file.
    /// Any cell may hold a user's key, since a row's columns may be shifted.
    pub fn to_redacted_string(&self) -> String {
        let redacted = match self {
            Self::Unreadable { file, cause } => Self::unreadable(file, redact_values(cause)),
            Self::File { file, message } => Self::file(file, redact_values(message)),
            Self::Line { file, line, message } => Self::line(file, *line, redact_values(message)),
            Self::TooManyRejects { file, rejected_count, row_count, examples } => {
                Self::TooManyRejects {
                    file: file.clone(),
                    rejected_count: *rejected_count,
                    row_count: *row_count,
                    examples: redact_values(examples),
                }
            }
        };
        redacted.to_string()
    }

    pub(crate) fn unreadable(file: impl ToString, cause: impl ToString) -> Self {
        Self::Unreadable { file: file.to_string(), cause: cause.to_string() }
    }

    pub(crate) fn file(file: impl ToString, message: impl Into<String>) -> Self {
        Self::File { file: file.to_string(), message: message.into() }
    }

    pub(crate) fn line(file: impl ToString, line: i64, message: impl Into<String>) -> Self {
        Self::Line { file: file.to_string(), line, message: message.into() }
    }
}

/// Quotes a cell for a message, truncated to `MAX_CHARS` and without control characters. Every
/// cell in a message must pass through this, as [`redact_values`] finds it by its backticks.
pub(crate) fn quote_value(value: &str) -> String {
    const MAX_CHARS: usize = 60;
    let mut sanitized = String::new();
    for character in value.chars().take(MAX_CHARS) {
        match character {
            '`' => sanitized.push('\''),
            _ if character.is_control() => sanitized.push(' '),
            // It is invisible, yet may be the reason that the value is invalid.
            _ if is_bidi_control(character) => sanitized.extend(character.escape_unicode()),
            _ => sanitized.push(character),
        }
    }
    format!("`{sanitized}{}`", if value.chars().nth(MAX_CHARS).is_some() { "…" } else { "" })
}

/// Redacts every span in backticks that is not known to be static text.
pub fn redact_values(message: &str) -> String {
    let mut spans: Vec<&str> = message.split('`').collect();
    for span in spans.iter_mut().skip(1).step_by(2) {
        if !is_static_text(span) {
            *span = REDACTED;
        }
    }
    spans.join("`")
}

/// Whether `span` is punctuation, one of guru's columns, or a setting with or without a value.
fn is_static_text(span: &str) -> bool {
    const STATIC_NAMES: &str = "columns date_order decimal encoding has_ratings ingest \
        interactions items list_separator max_unknown_share mirror movielens scale source unrated \
        item_id label other_id rated_at rating score title user_id";
    let dotted_name = span.split_once(" = ").map_or(span, |(name, _)| name);
    let is_static_name =
        |name: &str| STATIC_NAMES.split(' ').any(|static_name| name == static_name);
    !span.contains(char::is_alphanumeric) || dotted_name.split('.').all(is_static_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn redaction_keeps_location_and_settings_and_removes_cells() {
        let message =
            format!("{} and {} differ; set `decimal`", quote_value("ann"), quote_value("a`bo`b"));
        assert_eq!(
            Error::line("a.csv", 3, message).to_redacted_string(),
            "a.csv, line 3: `REDACTED` and `REDACTED` differ; set `decimal`"
        );
        let advice = "set `interactions.scale` or `unrated = []`, and quote `,`";
        assert_eq!(redact_values(advice), advice);
    }
}
