//! Normalisation of names, titles and free text, and detection of placeholder synopses.

mod isbn;
mod placeholder;

use std::borrow::Cow;

use icu_normalizer::ComposingNormalizer;

pub use self::{isbn::parse_isbn, placeholder::is_placeholder_synopsis};

/// Leading articles in the languages that film titles commonly use.
pub const ARTICLES: &[&str] = &[
    "the", "a", "an", "le", "la", "les", "l", "un", "une", "il", "lo", "i", "gli", "el", "los",
    "las", "der", "die", "das", "ein", "eine", "o", "os", "as", "de", "het", "den", "det", "en",
    "ett",
];

/// The soft hyphen, the zero-width space and the byte order mark.
const INVISIBLE_CHARACTERS: [char; 3] = ['\u{ad}', '\u{200b}', '\u{feff}'];

/// Maps each ASCII letter or digit to its lower case, and any other byte to a space.
static FOLDED_BYTES: [u8; 256] = {
    let mut bytes = [b' '; 256];
    let mut byte = 0_u8;
    while byte.is_ascii() {
        if byte.is_ascii_alphanumeric() {
            bytes[byte as usize] = byte.to_ascii_lowercase();
        }
        byte += 1;
    }
    bytes
};

/// Converts `text` to lower-case ASCII words separated by single spaces, for comparison:
/// `Noël  Coward` becomes `noel coward`.
pub fn fold_text(text: &str) -> String {
    let mut text = deunicode::deunicode_with_tofu_cow(text, " ");
    if text.contains('&') {
        text = text.replace('&', " and ").into();
    }

    // The loop has no branch on the bytes, which would be mispredicted at the end of each word.
    let mut output = vec![0; text.len()];
    let mut length = 0;
    let mut follows_word = false;
    for byte in text.bytes() {
        let folded_byte = FOLDED_BYTES[usize::from(byte)];
        let is_in_word = folded_byte != b' ';
        output[length] = folded_byte;
        length += usize::from(is_in_word | follows_word);
        follows_word = is_in_word;
    }
    output.truncate(length.saturating_sub(usize::from(!follows_word)));
    String::from_utf8(output).expect("`FOLDED_BYTES` is ASCII")
}

/// Applies [`fold_text`] to `title`, and removes its leading article and its spaces: `The Matrix`
/// becomes `matrix`, and `WALL·E` becomes `walle`.
pub fn to_title_key(title: &str) -> String {
    strip_article(&fold_text(title)).replace(' ', "")
}

/// Removes the leading article from `folded_title`, which is a result of [`fold_text`].
pub fn strip_article(folded_title: &str) -> &str {
    match folded_title.split_once(' ') {
        Some((first_word, remainder)) if ARTICLES.contains(&first_word) => remainder,
        _ => folded_title,
    }
}

/// Converts `text` to Unicode NFC. Text from macOS often has decomposed accents.
pub fn normalize_nfc(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { ComposingNormalizer::new_nfc().normalize(text) }
}

/// Converts `text` to one line: decodes HTML entities, applies NFC, removes invisible characters,
/// and collapses each run of whitespace and control characters to one space.
pub fn normalize_line(text: &str) -> String {
    // Fast path for most text. The check has no early exit, so that it is vectorised.
    let is_plain_ascii = text
        .bytes()
        .fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte) & (byte != b'&'));
    if is_plain_ascii && !text.contains("  ") {
        return text.trim().into();
    }

    let decoded_text = html_escape::decode_html_entities(text);
    let visible_text = normalize_nfc(&decoded_text).replace(INVISIBLE_CHARACTERS, "");
    let words = visible_text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fold_text_ignores_case_accents_and_punctuation() {
        assert_eq!(fold_text("  Noël  COWARD! "), "noel coward");
        assert_eq!(fold_text("Tango & Cash"), "tango and cash");
        assert_eq!(to_title_key("Les Misérables"), to_title_key("miserables"));
        assert_eq!(to_title_key("You've Got Mail"), to_title_key("youve got mail"));
        assert_eq!(to_title_key("The"), "the");
    }

    #[test]
    fn normalize_line_decodes_entities_and_collapses_whitespace() {
        assert_eq!(normalize_line(" Kid &amp;\u{a0} Play&#8230;\r\n\u{1b}"), "Kid & Play…");
        assert_eq!(normalize_line("R&D"), "R&D");
        assert_eq!(normalize_line("Zoe\u{301}"), "Zoé");
    }
}
