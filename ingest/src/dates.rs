//! Parsing timestamps and formatted dates. A date without a time zone is UTC.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering::Relaxed},
};

use guru_schema::TimestampMicros;
use jiff::{
    Timestamp,
    civil::{self, Date, DateTime},
    fmt::temporal::Pieces,
    tz::Offset,
};

use crate::{
    Error, Result,
    error::quote_value,
    input::Input,
    settings::DateOrder,
    values::{self, parse_digits},
};

/// The integers that can only be seconds since the Unix epoch.
pub(crate) const UNIX_SECONDS_RANGE: std::ops::Range<i64> = 100_000_000..100_000_000_000;

const MONTH_PREFIXES: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Parses the dates of one file, and infers from them whether the day or the month comes first.
#[derive(Debug, Default)]
pub(crate) struct DateParser {
    /// If `None`, ambiguous dates are parsed month-first and recorded in `first_ambiguous_date`.
    order: Option<DateOrder>,
    has_day_first_date: AtomicBool,
    has_month_first_date: AtomicBool,
    first_ambiguous_date: Mutex<Option<AmbiguousDate>>,
}

/// A date such as `01/02/2024`, which is valid in either order.
#[derive(Debug)]
struct AmbiguousDate {
    line: i64,
    text: String,
}

impl DateParser {
    pub(crate) fn new(order: Option<DateOrder>) -> Self {
        Self { order, ..Self::default() }
    }

    pub(crate) fn has_ambiguous_date(&self) -> bool {
        self.first_ambiguous_date.lock().expect("the lock is not poisoned").is_some()
    }

    /// Parses the cell `text` on `line`. Returns `None` for 0, which means "unknown".
    #[inline]
    pub(crate) fn parse(&self, text: &str, line: i64) -> Result<Option<TimestampMicros>, String> {
        match parse_digits(text) {
            Some(0) => Ok(None),
            Some(seconds) if UNIX_SECONDS_RANGE.contains(&seconds) => {
                Ok(Some(TimestampMicros(seconds * 1_000_000)))
            }
            None if let Some(timestamp) = parse_iso_timestamp(text) => Ok(Some(timestamp.into())),
            _ => self.parse_any_format(text, line),
        }
    }

    fn parse_any_format(&self, text: &str, line: i64) -> Result<Option<TimestampMicros>, String> {
        values::check_not_rounded("the time", text)?;
        let numeric_timestamp = match values::parse_integer(text).or_else(|| text.parse().ok()) {
            Some(0) => return Ok(None),
            Some(number) => convert_number(number, 0.0),
            None => parse_fractional_timestamp(text),
        };
        let timestamp = numeric_timestamp
            .or_else(|| text.parse::<Timestamp>().ok())
            .or_else(|| to_utc_timestamp(text.parse::<DateTime>().ok()?))
            .or_else(|| self.parse_localized_date(text, line))
            .or_else(|| Some(jiff::fmt::rfc2822::parse(text).ok()?.timestamp()));
        match timestamp {
            Some(timestamp) => Ok(Some(timestamp.into())),
            None => Err(format!(
                "the time {} is neither a timestamp nor a date such as 2024-01-31",
                quote_value(text)
            )),
        }
    }

    /// Parses `31/01/2024 18:05`, `2024/1/31`, `Jan 31, 2024 6:05 PM` or `31-Jan-24`.
    fn parse_localized_date(&self, text: &str, line: i64) -> Option<Timestamp> {
        let lowercase_text = text.to_ascii_lowercase();
        let tokens: Vec<&str> = lowercase_text
            .split([' ', '/', '-', '.', ','])
            .filter(|token| !token.is_empty())
            .collect();
        let (&[first, second, third], time_tokens) = tokens.split_first_chunk()?;

        let (year, month, day) = if let Some(month) = parse_month_name(first) {
            (third, month, parse_day(second)?)
        } else if first.len() == 4 && parse_digits(first).is_some() {
            (first, parse_month_name(second).or(parse_digits(second))?, parse_day(third)?)
        } else if let Some(month) = parse_month_name(second) {
            (third, month, parse_day(first)?)
        } else {
            let first = parse_digits(first)?;
            let second = parse_digits(second)?;
            match self.infer_order(first, second, text, line) {
                DateOrder::DayFirst => (third, second, first),
                DateOrder::MonthFirst => (third, first, second),
            }
        };
        let date =
            Date::new(parse_year(year)?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
        to_utc_timestamp(date.to_datetime(parse_time_of_day(&time_tokens.concat())?))
    }

    /// Returns the order of a date `text` that starts with the numbers `first` and `second`, and
    /// records it as evidence for [`Self::into_reparse_order`].
    fn infer_order(&self, first: i64, second: i64, text: &str, line: i64) -> DateOrder {
        if let Some(order) = self.order {
            return order;
        }
        // Month-first locales do not separate a date with points.
        if first > 12 || second <= 12 && text.matches('.').count() >= 2 {
            self.has_day_first_date.store(true, Relaxed);
            return DateOrder::DayFirst;
        }
        if second > 12 {
            self.has_month_first_date.store(true, Relaxed);
        } else if first != second {
            let mut first_date =
                self.first_ambiguous_date.lock().expect("the lock is not poisoned");
            if first_date.as_ref().is_none_or(|date| line < date.line) {
                *first_date = Some(AmbiguousDate { line, text: text.into() });
            }
        }
        DateOrder::MonthFirst
    }

    /// After a pass over `input`, returns the order with which it must be parsed again, if any.
    /// Fails if it has an ambiguous date, and its other dates show neither order or both.
    pub(crate) fn into_reparse_order(self, input: &Input) -> Result<Option<DateOrder>> {
        let Some(date) = self.first_ambiguous_date.into_inner().expect("the lock is not poisoned")
        else {
            return Ok(None);
        };
        let is_day_first = self.has_day_first_date.into_inner();
        let is_month_first = self.has_month_first_date.into_inner();
        if is_day_first == is_month_first {
            let message = format!(
                "{} can be read day first or month first, and the other dates do not determine \
                 the order. Set `date_order` to \"day-first\" or \"month-first\"",
                quote_value(&date.text)
            );
            return Err(Error::line(input, date.line, message));
        }
        Ok(is_day_first.then_some(DateOrder::DayFirst))
    }
}

/// The fast path for `2024-01-31`, with an optional time and offset.
fn parse_iso_timestamp(text: &str) -> Option<Timestamp> {
    if text.as_bytes().get(4) != Some(&b'-') {
        return None;
    }
    let pieces =
        Pieces::parse(text).ok().filter(|pieces| pieces.time_zone_annotation().is_none())?;
    let time = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    pieces.to_numeric_offset().unwrap_or(Offset::UTC).to_timestamp(time).ok()
}

fn parse_month_name(token: &str) -> Option<i64> {
    let index = MONTH_PREFIXES.iter().position(|prefix| token.starts_with(prefix))?;
    Some(index as i64 + 1)
}

/// Parses `31` or an ordinal such as `31st`.
fn parse_day(token: &str) -> Option<i64> {
    parse_digits(token.trim_end_matches(['s', 't', 'n', 'd', 'r', 'h']))
}

/// Parses a year of four digits, or of two digits by the POSIX rule.
fn parse_year(token: &str) -> Option<i16> {
    let year = parse_digits(token)? as i16;
    match token.len() {
        2 if year < 69 => Some(2000 + year),
        2 => Some(1900 + year),
        4 => Some(year),
        _ => None,
    }
}

fn parse_fractional_timestamp(text: &str) -> Option<Timestamp> {
    let number = text.replace(',', ".").parse::<f64>().ok()?;
    if number.is_finite() { convert_number(number as i64, number.fract()) } else { None }
}

/// Converts `number + fraction` by its magnitude: a spreadsheet serial date, `YYYYMMDD`, or
/// seconds, milliseconds, microseconds or nanoseconds since the Unix epoch.
fn convert_number(number: i64, fraction: f64) -> Option<Timestamp> {
    const UNIX_EPOCH_SERIAL_DATE: i64 = 25_569;
    let micros = match number.unsigned_abs() {
        25_569..60_000 if number > 0 => {
            let seconds = (fraction * 86_400.0).round() as i64;
            ((number - UNIX_EPOCH_SERIAL_DATE) * 86_400 + seconds) * 1_000_000
        }
        19_000_101..21_000_101 if let Some(date) = convert_yyyymmdd(number) => {
            return to_utc_timestamp(date.into());
        }
        0..100_000_000_000 => number * 1_000_000 + (fraction * 1e6).round() as i64,
        100_000_000_000..100_000_000_000_000 => number * 1000,
        100_000_000_000_000..100_000_000_000_000_000 => number,
        _ if number == i64::MAX || number == i64::MIN => return None,
        _ => number / 1000,
    };
    Timestamp::from_microsecond(micros).ok()
}

fn convert_yyyymmdd(number: i64) -> Option<Date> {
    Date::new((number / 10_000) as i16, (number / 100 % 100) as i8, (number % 100) as i8).ok()
}

fn parse_time_of_day(text: &str) -> Option<civil::Time> {
    let text = text.trim_end_matches("utc").trim_end_matches('z');
    if text.is_empty() {
        return Some(civil::Time::midnight());
    }
    let formats = ["%I:%M:%S%p", "%I:%M%p", "%H:%M:%S", "%H:%M"];
    formats.iter().find_map(|format| civil::Time::strptime(format, text).ok())
}

fn to_utc_timestamp(time: DateTime) -> Option<Timestamp> {
    Offset::UTC.to_timestamp(time).ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::build_proptest_config;

    fn parse_to_string(text: &str) -> String {
        DateParser::default().parse(text, 1).unwrap().unwrap().to_string()
    }

    #[test]
    fn equivalent_formats_parse_to_the_same_instant() {
        for text in [
            "1706724300",
            "1706724300.0",
            "1,706,724,300",
            "1706724300000",
            "1706724300000000000",
            "2024-01-31T19:05:00+01:00",
            "2024-01-31 18:05:00",
            "2024-01-31 18:05:00 UTC",
            "2024/1/31 18:05",
            "31.01.2024 18:05",
            "1/31/24 6:05 PM",
            "Jan 31st, 2024 6:05:00 pm",
            "31-Jan-2024 18:05",
            "Wed, 31 Jan 2024 18:05:00 GMT",
            "45322.7534722222",
        ] {
            assert_eq!(parse_to_string(text), "2024-01-31T18:05:00Z", "{text}");
        }
        assert_eq!(parse_to_string("20240131"), parse_to_string("2024-01-31"));
        assert_eq!(DateParser::default().parse("0", 1), Ok(None));
        assert!(DateParser::default().parse("31/02/2024", 1).is_err());
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn accepted_timestamps_are_in_range(text in "([0-9]{1,20}|[-/., :]|Jan|pm|T|Z|e|é){0,9}") {
            if let Ok(Some(time)) = DateParser::default().parse(&text, 1) {
                prop_assert_eq!(TimestampMicros::from(Timestamp::from(time)), time);
            }
        }
    }
}
