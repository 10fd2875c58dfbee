//! International Standard Book Numbers.

/// An ISBN-10 that has lost its leading zeros still has this many characters.
const MIN_ISBN_10_LENGTH: usize = 7;

/// Converts an ISBN-10 or ISBN-13 to its ISBN-13. It may have a label, separators, or the marks of a
/// spreadsheet: quotes, lost leading zeros, or an exponent that drops only the check digit.
pub fn parse_isbn(text: &str) -> Option<i64> {
    let text = text.to_ascii_lowercase();
    let labels = ["isbn-13", "isbn-10", "isbn"];
    let text = labels.iter().find_map(|label| text.trim().strip_prefix(label)).unwrap_or(&text);
    let text = text.replace([' ', '-', '‐', '–', ':', '=', '"', '\''], "");
    let text = text.strip_suffix(".0").unwrap_or(&text);
    let is_number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit());

    if let Some(mantissa) = text.strip_suffix("e+12") {
        let digits = mantissa.replacen('.', "", 1);
        let digits = digits.get(..12).filter(|digits| is_number(digits))?;
        return append_check_digit(digits);
    }
    if !is_number(text.strip_suffix('x').unwrap_or(text)) {
        return None;
    }
    match text.len() {
        13 if text.starts_with("97") && is_number(text) => text.parse().ok(),
        length @ MIN_ISBN_10_LENGTH..=10 => {
            append_check_digit(&format!("978{:0>9}", &text[..length - 1]))
        }
        _ => None,
    }
}

/// `digits` are the first 12 of an ISBN-13.
fn append_check_digit(digits: &str) -> Option<i64> {
    let weighted_digits = digits.bytes().zip([1, 3].into_iter().cycle());
    let sum: u32 = weighted_digits.map(|(digit, weight)| u32::from(digit - b'0') * weight).sum();
    format!("{digits}{}", (10 - sum % 10) % 10).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_isbn_are_equal() {
        for text in [
            "0439023483",
            "439023483",
            "439023483.0",
            "0-439-02348-3",
            "ISBN-13: 978-0-439-02348-1",
            "=\"0439023483\"",
            "9.78043902348e+12",
        ] {
            assert_eq!(parse_isbn(text), Some(9_780_439_023_481), "{text}");
        }
        assert_eq!(parse_isbn("043965548X"), Some(9_780_439_655_484));
    }

    #[test]
    fn other_text_is_no_isbn() {
        for text in ["", "x", "1984", "tt0133093", "9.78044E+12", "1234567890123", "éééé"] {
            assert_eq!(parse_isbn(text), None, "{text}");
        }
    }
}
