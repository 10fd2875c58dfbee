//! The regular expression that matches a secret in the encodings in which servers echo it.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};

/// The `%` of a percent-encoded byte, encoded any number of times.
const PERCENT: &str = "%(?:25)*";
/// The `\` of a JSON or JavaScript escape, possibly nested in JSON or in a URL.
const BACKSLASH: &str = r"(?:\\|%(?:25)*5c)+";
/// The `&` of an HTML character reference, possibly nested in HTML, JSON or a URL.
const AMPERSAND: &str = r"(?:&|\\+u0026|%(?:25)*26)(?:amp;)*";
const SEMICOLON: &str = "(?:;|%(?:25)*3b)";
/// The base64 form of a shorter secret could occur by chance.
const MIN_BASE64_LENGTH: usize = 8;

/// A byte pattern for `secret`, in either case and with each character escaped independently, or in
/// UTF-16, or inside base64 text.
pub fn build_pattern(secret: &str) -> String {
    let escaped: String = secret.chars().map(build_character_pattern).collect();
    let utf16 = Vec::from_iter(secret.bytes().map(|byte| format!(r"\x{byte:02x}"))).join(r"\x00");
    let mut pattern = format!("(?i:{escaped})|{utf16}");
    if secret.len() >= MIN_BASE64_LENGTH {
        pattern.extend((0..3).map(|offset| format!("|{}", build_base64_pattern(secret, offset))));
    }
    pattern
}

fn build_character_pattern(character: char) -> String {
    let code = u32::from(character);
    let bytes = character.to_string().into_bytes();
    let literal: String = bytes.iter().map(|byte| format!(r"\x{byte:02x}")).collect();
    let percent_encoded: String = bytes.iter().map(|byte| format!("{PERCENT}{byte:02x}")).collect();
    // Escapes precede the literal, so that a final `%`, `&` or `\` is matched with its whole escape.
    let mut forms = vec![
        format!(r"{BACKSLASH}(?:u{code:04x}|x{code:02x}|u\{{0*{code:x}\}})"),
        format!("{AMPERSAND}(?:#|{PERCENT}23)(?:0*{code}|x0*{code:x}){SEMICOLON}?"),
    ];
    if !character.is_ascii_alphanumeric() {
        forms.push(format!("{AMPERSAND}[a-z]+{SEMICOLON}"));
        forms.push(format!("{BACKSLASH}(?:{percent_encoded}|{literal})"));
    }
    // Form encoding writes a space as `+`, and form decoding does the reverse.
    if matches!(character, '+' | ' ') {
        forms.push(format!("[+ ]|{PERCENT}20"));
    }
    format!("(?:{}|{percent_encoded}|{literal})", forms.join("|"))
}

/// The base64 digits that depend on `secret` alone when it starts `offset` bytes into a group of
/// three, in the standard or the URL-safe alphabet.
fn build_base64_pattern(secret: &str, offset: usize) -> String {
    let bytes = [&[0; 2][..offset], secret.as_bytes()].concat();
    let encoded = STANDARD_NO_PAD.encode(&bytes);
    let digits = &encoded[(offset * 8).div_ceil(6)..bytes.len() * 8 / 6];
    let build_digit_pattern = |digit| match digit {
        '+' => format!("(?i:-|{})", build_character_pattern(digit)),
        '/' => format!("(?i:_|{})", build_character_pattern(digit)),
        _ => digit.to_string(),
    };
    digits.chars().map(build_digit_pattern).collect()
}
