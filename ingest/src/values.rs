//! Parsing ids, numbers and years, including the formats that spreadsheets produce.

use crate::{error::quote_value, settings::Decimal};

/// Parses 1 to 18 ASCII digits.
#[inline]
pub(crate) fn parse_digits(text: &str) -> Option<i64> {
    if text.is_empty() || text.len() > 18 {
        return None;
    }
    text.bytes().try_fold(0, |value, byte| {
        byte.is_ascii_digit().then(|| value * 10 + i64::from(byte - b'0'))
    })
}

/// Parses a non-negative integer, which may be formatted as `14788.0` or `14,788`.
#[inline]
pub(crate) fn parse_integer(text: &str) -> Option<i64> {
    parse_digits(text)
        .or_else(|| parse_exact_exponent(text))
        .or_else(|| parse_formatted_integer(text))
}

fn parse_formatted_integer(text: &str) -> Option<i64> {
    let text = strip_text_escape(text);
    let integer_part = strip_zero_fraction(text);
    let ungrouped_text = remove_grouping(text);
    if let Some(value) = parse_digits(integer_part) {
        // `1.000` is ambiguous: 1 or 1000.
        return if ungrouped_text.is_some() { None } else { Some(value) };
    }
    parse_digits(&ungrouped_text.or_else(|| remove_grouping(integer_part))?)
}

/// Parses an integer such as `1.4788E+04`, if the mantissa contains every digit of it.
pub(crate) fn parse_exact_exponent(text: &str) -> Option<i64> {
    let (mantissa, exponent) = text.split_once(['e', 'E'])?;
    let exponent = parse_digits(exponent.strip_prefix('+')?)? as usize;
    let (units, fraction) = mantissa.split_once(['.', ',']).unwrap_or((mantissa, ""));
    let (shifted_digits, remaining_digits) = fraction.split_at_checked(exponent)?;
    if remaining_digits.bytes().any(|byte| byte != b'0') {
        return None;
    }
    parse_digits(&format!("{units}{shifted_digits}"))
}

/// Converts `="0306"` or `'0306`, which preserve leading zeros in a spreadsheet, to `0306`.
pub(crate) fn strip_text_escape(text: &str) -> &str {
    if let Some(content) = text.strip_circumfix("=\"", '"') {
        return content;
    }
    match text.strip_prefix('\'') {
        Some(content) if parse_digits(content).is_some() => content,
        _ => text,
    }
}

/// Converts `14788.0` to `14788`.
pub(crate) fn strip_zero_fraction(text: &str) -> &str {
    match text.rsplit_once(['.', ',']) {
        Some((units, fraction)) if fraction.bytes().all(|byte| byte == b'0') => units,
        _ => text,
    }
}

/// Removes the thousands separators from `text`. Returns `None` unless it is grouped by three
/// digits.
fn remove_grouping(text: &str) -> Option<String> {
    let separator = text.chars().find(|c| ".,' \u{a0}\u{202f}’".contains(*c))?;
    let (first_group, other_groups) = text.split_once(separator)?;
    let is_grouped = first_group.len() <= 3
        && parse_digits(first_group).is_some_and(|value| value > 0)
        && other_groups
            .split(separator)
            .all(|group| group.len() == 3 && parse_digits(group).is_some());
    is_grouped.then(|| text.replace(separator, ""))
}

/// Returns the value and the thousands separator of a number such as `14,788` or `14.788,00`.
pub(crate) fn parse_grouped(text: &str) -> Option<(i64, char)> {
    if !text.starts_with(|c| matches!(c, '1'..='9')) {
        return None;
    }
    let separator = text.chars().take(4).find(|c| !c.is_ascii_digit())?;
    let decimal_mark = if separator == ',' { '.' } else { ',' };
    let has_fraction = text.contains(decimal_mark) || separator != '.' && text.contains('.');
    let units = if has_fraction { strip_zero_fraction(text) } else { text };
    Some((parse_digits(&remove_grouping(units)?)?, separator))
}

/// Fails for `9.78031E+12`, a long id that a spreadsheet rounded. `name` identifies it in the
/// error.
pub(crate) fn check_not_rounded(name: &str, text: &str) -> Result<(), String> {
    let is_rounded =
        text.split_once("E+").or(text.split_once("e+")).is_some_and(|(mantissa, exponent)| {
            parse_digits(exponent).is_some() && mantissa.replace(',', ".").parse::<f64>().is_ok()
        });
    if is_rounded {
        let text = quote_value(text);
        return Err(format!(
            "{name} {text} was rounded by a spreadsheet; export the column as text"
        ));
    }
    Ok(())
}

/// Parses a numeric id. `name` identifies it in errors.
#[inline]
pub(crate) fn parse_id(name: &str, text: &str) -> Result<i32, String> {
    match parse_integer(text).and_then(|id| id.try_into().ok()) {
        Some(id) => Ok(id),
        None => Err(describe_invalid_id(name, text)),
    }
}

#[cold]
fn describe_invalid_id(name: &str, text: &str) -> String {
    if let Err(message) = check_not_rounded(name, text) {
        return message;
    }
    if text.is_empty() {
        return format!("{name} is missing");
    }
    format!("{name} {} is not a whole number from 0 to {}", quote_value(text), i32::MAX)
}

/// Parses a finite number. If `decimal` is `None`, the decimal mark is inferred from `text`.
#[inline]
pub(crate) fn parse_number(
    name: &str,
    text: &str,
    decimal: Option<Decimal>,
) -> Result<f64, String> {
    match *text.as_bytes() {
        [units @ b'0'..=b'9'] => Ok(f64::from(units - b'0')),
        [units @ b'0'..=b'9', b'.', tenths @ b'0'..=b'9'] => {
            Ok(f64::from((units - b'0') * 10 + (tenths - b'0')) / 10.0)
        }
        _ if let Some(number) = parse_digits(text) => Ok(number as f64),
        _ => parse_formatted_number(name, text, decimal),
    }
}

fn parse_formatted_number(name: &str, text: &str, decimal: Option<Decimal>) -> Result<f64, String> {
    if text.is_empty() {
        return Err(format!("{name} is missing"));
    }
    let (sign, magnitude) = match text.strip_prefix(['-', '−']) {
        Some(magnitude) => (-1.0, magnitude),
        None => (1.0, text),
    };
    let Some(decimal_mark) = resolve_decimal_mark(magnitude, decimal) else {
        return Err(format!(
            "{name} {} can be read two ways; set `decimal` to \",\" or \".\"",
            quote_value(text)
        ));
    };

    let (units, fraction) = magnitude.split_once(decimal_mark).unwrap_or((magnitude, ""));
    let units = remove_grouping(units).unwrap_or(units.into());
    let normalized_text = if fraction.is_empty() { units } else { format!("{units}.{fraction}") };
    match normalized_text.parse::<f64>() {
        Ok(number) if (number as f32).is_finite() => Ok(sign * number),
        _ => Err(format!("{name} {} is not a number", quote_value(text))),
    }
}

/// Returns the decimal mark of `text`, or `None` if its only mark may be a thousands separator.
fn resolve_decimal_mark(text: &str, decimal: Option<Decimal>) -> Option<char> {
    match decimal {
        Some(Decimal::Comma) => return Some(','),
        Some(Decimal::Point) => return Some('.'),
        Some(Decimal::Either) | None => {}
    }
    let comma_count = text.matches(',').count();
    let point_count = text.matches('.').count();
    let may_be_ambiguous = comma_count == 1 || point_count == 1 && decimal == Some(Decimal::Either);
    if may_be_ambiguous && remove_grouping(text).is_some() {
        return None;
    }
    let is_comma_last = text.rfind(',') > text.rfind('.');
    Some(if comma_count == 1 && is_comma_last || point_count > 1 { ',' } else { '.' })
}

/// Parses a year, alone or within a date. Returns `None` for 0, which catalogues use for "unknown".
pub(crate) fn parse_year(text: &str) -> Result<Option<i32>, String> {
    let (sign, magnitude) = match text.strip_prefix('-') {
        Some(magnitude) => (-1, magnitude),
        None => (1, text),
    };
    let year = parse_integer(magnitude).or_else(|| {
        let mut digit_groups = magnitude.split(|c: char| !c.is_ascii_digit());
        parse_digits(digit_groups.find(|group| group.len() == 4)?)
    });
    match year {
        Some(0) => Ok(None),
        Some(year @ ..=2999) => Ok(Some(sign * year as i32)),
        _ => Err(format!("year {} is not a year of up to four digits", quote_value(text))),
    }
}

/// Normalizes an IMDb id, its number with or without leading zeros, or its URL to `tt0133093`.
pub(crate) fn parse_imdb_id(text: &str) -> Result<String, String> {
    let lowercase_text = text.to_ascii_lowercase();
    let id = match lowercase_text.split_once("/title/") {
        Some((_, path)) => path.split(['/', '?']).next().unwrap_or(path),
        None => &lowercase_text,
    };
    match parse_integer(id.trim_prefix("tt")) {
        Some(number @ 1..1_000_000_000) => Ok(format!("tt{number:07}")),
        _ => Err(format!("{} is not an IMDb id such as tt0133093", quote_value(text))),
    }
}

/// Normalizes a TMDB id to its decimal digits.
pub(crate) fn parse_tmdb_id(text: &str) -> Result<String, String> {
    parse_id("the TMDB id", text).map(|id| id.to_string())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::build_proptest_config;

    #[test]
    fn imdb_ids_are_zero_padded() {
        for id in
            ["98764", "0098764", "98764.0", "TT0098764", "https://imdb.example/title/tt0098764/"]
        {
            assert_eq!(parse_imdb_id(id).unwrap(), "tt0098764");
        }
        assert_eq!(parse_imdb_id("10044952").unwrap(), "tt10044952");
        assert!(parse_imdb_id("nm0000001").is_err());
    }

    #[test]
    fn parses_formatted_integers_and_rejects_ambiguous_ones() {
        for text in [
            "14788.0",
            "14788,00",
            "14,788",
            "14.788",
            "14 788",
            "1.478800e+04",
            "14,788.00",
            "=\"14788\"",
        ] {
            assert_eq!(parse_integer(text), Some(14788), "{text}");
        }
        assert_eq!(
            [parse_integer("1,000,000"), parse_integer("2E+00")],
            [Some(1_000_000), Some(2)]
        );
        for text in ["1.000", "3.5", "1.48E+04", "1E+04", "-1", "", "1,23"] {
            assert_eq!(parse_integer(text), None, "{text}");
        }
        assert!(parse_id("isbn", "9.78031E+12").unwrap_err().contains("rounded by a spreadsheet"));
    }

    #[test]
    fn accepts_either_decimal_mark_unless_ambiguous() {
        let parse_rating = |text, decimal| parse_number("rating", text, decimal);
        for (text, value) in [
            ("3,5", 3.5),
            ("-0,125", -0.125),
            ("1.234,5", 1234.5),
            ("1,234.5", 1234.5),
            ("1e2", 100.0),
        ] {
            assert_eq!(parse_rating(text, None), Ok(value), "{text}");
        }
        assert!(parse_rating("1,250", None).unwrap_err().contains("`decimal`"));
        assert_eq!(parse_rating("1,250", Some(Decimal::Comma)), Ok(1.25));
        assert_eq!(parse_rating("1,250", Some(Decimal::Point)), Ok(1250.0));
        for text in ["NaN", "inf", "1e99", "good", "1,2,3"] {
            assert!(parse_rating(text, None).is_err(), "{text}");
        }
    }

    #[test]
    fn parses_year_alone_or_within_a_date() {
        for text in ["1999", "1999.0", "1999-03-31", "31/03/1999", "March 1999"] {
            assert_eq!(parse_year(text), Ok(Some(1999)), "{text}");
        }
        assert_eq!(parse_year("0"), Ok(None));
        assert!(parse_year("soon").is_err());
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn formatted_number_round_trips(value in -1e6..1e6f64, use_comma: bool) {
            let mark = if use_comma { "," } else { "." };
            let decimal = if use_comma { Decimal::Comma } else { Decimal::Point };
            let text = value.to_string().replace('.', mark);
            prop_assert_eq!(parse_number("n", &text, Some(decimal)), Ok(value));
        }

        #[test]
        fn accepted_values_are_in_range(text in "[0-9.,'eE+ t’=\"−-]{0,24}") {
            prop_assert!(parse_integer(&text).is_none_or(|value| value >= 0));
            prop_assert!(parse_number("n", &text, None).ok().is_none_or(f64::is_finite));
            prop_assert!(parse_year(&text).ok().flatten().is_none_or(|year| year.abs() < 3000));
            prop_assert!(parse_imdb_id(&text).ok().is_none_or(|id| id.len() >= 9));
        }
    }
}
