//! Finding users' keys in error messages, which quote input cells in backticks.

use guru_schema::redact::REDACTED;

/// Redacts each cell in `message` that contains one of `keys`.
pub(super) fn redact_quoted_keys(message: &str, keys: &[String]) -> String {
    let mut spans: Vec<&str> = message.split('`').collect();
    for cell in spans.iter_mut().skip(1).step_by(2) {
        if keys.iter().any(|key| contains_key(cell, key)) {
            *cell = REDACTED;
        }
    }
    spans.join("`")
}

/// Whether a cell that `message` quotes contains `key`.
pub(super) fn quotes_key(message: &str, key: &str) -> bool {
    message.split('`').skip(1).step_by(2).any(|cell| contains_key(cell, key))
}

/// Whether `key` is a whole word of `cell`, or `cell` is a truncation of it.
fn contains_key(cell: &str, key: &str) -> bool {
    let is_word_character = |character: char| character.is_alphanumeric() || character == '_';
    let is_word = |(offset, _): (usize, &str)| {
        !cell[..offset].ends_with(is_word_character)
            && !cell[offset + key.len()..].starts_with(is_word_character)
    };
    cell.match_indices(key).any(is_word)
        || cell
            .strip_suffix('…')
            .is_some_and(|prefix| !prefix.is_empty() && key.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_cells_that_contain_a_whole_or_truncated_key_are_redacted() {
        let keys = ["12".to_owned(), "ann@example.org".to_owned()];
        assert_eq!(
            redact_quoted_keys("line 12: `12`, `123`, `7;ann@example.org;4`, `ann@ex…`", &keys),
            "line 12: `REDACTED`, `123`, `REDACTED`, `REDACTED`"
        );
        assert!(!quotes_key("line 12: `joann@example.org`", &keys[1]));
    }
}
