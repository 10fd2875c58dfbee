//! Preventing formula injection in CSV output.

/// Spreadsheets evaluate a cell that starts with `=`, `+`, `-` or `@`, so such `text` gets a
/// leading apostrophe.
pub(crate) fn escape_formula(text: String) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}

/// Like [`escape_formula`], but keeps a key such as `-12` or the base64url `-wX_a9`. A loader needs
/// it verbatim, and with no parenthesis, pipe or quote it can call nothing.
pub(crate) fn escape_key(key: &str) -> String {
    let is_inert = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if is_inert { key.into() } else { escape_formula(key.into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_is_escaped_only_if_it_could_be_an_active_formula() {
        for key in ["007", "-12", "-wX_a9", "a=b", "it's, \"x\""] {
            assert_eq!(escape_key(key), key);
        }
        for key in ["=1+1", "+1", "@SUM(A1)", "-2+3", "-cmd|' /C calc'!A0", "\t=1"] {
            assert_eq!(escape_key(key), format!("'{key}"));
        }
    }
}
