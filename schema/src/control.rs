//! Control characters, which a terminal would execute or which reorder the text that it displays.

use std::{borrow::Cow, fmt::Write};

/// Whether `character` has the Unicode property `Bidi_Control`.
pub fn is_bidi_control(character: char) -> bool {
    matches!(
        character,
        '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'
    )
}

/// Whether `character` is a C0, C1 or bidirectional control, other than a line feed.
fn is_unsafe_control(character: char) -> bool {
    (character.is_control() && character != '\n') || is_bidi_control(character)
}

/// Replaces C0 and C1 controls other than line feeds with spaces, and removes bidirectional
/// controls, which have no width.
pub fn strip_controls(text: &str) -> String {
    let characters = text.chars().filter(|&character| !is_bidi_control(character));
    characters.map(|character| if is_unsafe_control(character) { ' ' } else { character }).collect()
}

/// Writes the controls in `serde_json` output as `\uXXXX`, which keeps the value. JSON itself
/// requires this only of C0 controls (RFC 8259, section 7).
pub fn escape_json_controls(json: &str) -> Cow<'_, str> {
    if !json.contains(is_unsafe_control) {
        return json.into();
    }
    let mut escaped_json = String::with_capacity(json.len());
    for character in json.chars() {
        if is_unsafe_control(character) {
            write!(escaped_json, "\\u{:04x}", u32::from(character))
                .expect("a String accepts writes");
        } else {
            escaped_json.push(character);
        }
    }
    escaped_json.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "a\u{1b}b\u{9b}c\u{7f}d\r\n\u{202e}\u{2066}\u{61c}שלום 👩\u{200d}🚀";

    #[test]
    fn strip_controls_keeps_line_feeds_scripts_and_joiners() {
        assert_eq!(strip_controls(TEXT), "a b c d \nשלום 👩\u{200d}🚀");
    }

    #[test]
    fn escaped_json_has_the_same_value() {
        let json = serde_json::to_string_pretty(&[TEXT]).unwrap();
        let escaped_json = escape_json_controls(&json);
        assert!(!escaped_json.contains(is_unsafe_control), "{escaped_json:?}");
        assert_eq!(serde_json::from_str::<[String; 1]>(&escaped_json).unwrap(), [TEXT]);
    }
}
