//! Collecting rejected rows, and enforcing `ingest.max_reject_share` for each file.

use guru_schema::tables::Reject;

use crate::{Error, Result, error::redact_values, input::Input};

/// The number of rejected rows that an error message lists.
const MAX_EXAMPLES: usize = 5;

/// A row that failed to parse.
#[derive(Debug)]
pub(crate) struct InvalidRow {
    pub(crate) line: i64,
    pub(crate) reason: String,
}

/// The rejected rows of the files read so far.
#[derive(Debug)]
pub(crate) struct Rejects {
    pub(crate) rows: Vec<Reject>,
    /// `None` disables the limit and the warning.
    max_share: Option<f64>,
}

impl Rejects {
    /// The limit on one file's rejected rows for any `max_share`. Reading stops there, to bound
    /// memory use.
    pub(crate) const MAX_ROWS_PER_FILE: usize = 2_000_000;

    pub(crate) fn new(max_share: f64) -> Self {
        Self { rows: Vec::new(), max_share: Some(max_share) }
    }

    /// Collects rejected rows without failing or logging.
    pub(crate) fn unlimited() -> Self {
        Self { rows: Vec::new(), max_share: None }
    }

    /// Adds the `invalid_rows` of a file with `row_count` rows. Fails if they exceed `max_share`.
    pub(crate) fn add_rows(
        &mut self,
        input: &Input,
        row_count: usize,
        invalid_rows: Vec<InvalidRow>,
    ) -> Result<()> {
        if let Some(max_share) = self.max_share
            && let Some(InvalidRow { line, reason }) = invalid_rows.first()
        {
            let rejected_count = invalid_rows.len();
            if rejected_count > compute_reject_limit(row_count, max_share) {
                let file = input.to_string();
                let examples = format_examples(&invalid_rows);
                return Err(Error::TooManyRejects { file, rejected_count, row_count, examples });
            }
            tracing::warn!(
                "{input}: {rejected_count} of {row_count} rows go to `rejects`; \
                 line {line}: {reason}"
            );
        }

        let file = input.get_stored_name();
        for InvalidRow { line, reason } in invalid_rows {
            self.rows.push(Reject { file: file.clone(), line, reason: redact_user_key(reason) });
        }
        Ok(())
    }
}

fn compute_reject_limit(row_count: usize, max_share: f64) -> usize {
    // In a short file, one or two invalid rows would already exceed `max_share`.
    let min_limit = if max_share > 0.0 { (row_count / 4).min(5) } else { 0 };
    ((row_count as f64 * max_share) as usize).clamp(min_limit, Rejects::MAX_ROWS_PER_FILE)
}

fn format_examples(invalid_rows: &[InvalidRow]) -> String {
    let examples = invalid_rows.iter().take(MAX_EXAMPLES);
    examples.map(|row| format!("\n  line {}: {}", row.line, row.reason)).collect()
}

/// Redacts the cell that a `reason` about the user column quotes. The row's line identifies it.
fn redact_user_key(reason: String) -> String {
    if reason.starts_with("user") { redact_values(&reason) } else { reason }
}
