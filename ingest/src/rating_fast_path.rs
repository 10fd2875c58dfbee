//! The fast path for rating rows in the canonical format `7,1193,4.5,978300760`, of which a file
//! may have tens of millions. A row in any other format falls back to the general parser.

use guru_schema::{ItemId, TimestampMicros, UserId, tables::Rating};

use crate::dates::UNIX_SECONDS_RANGE;

/// The required lookahead in bytes: the longest canonical row, plus padding for 8-byte loads.
const WINDOW_SIZE: usize = 64;

/// Parses the canonical row at the start of `text`, and returns it with its length in bytes.
#[inline(always)]
pub(crate) fn parse_row(text: &[u8], delimiter: &[u8]) -> Option<(Rating, usize)> {
    let text: &[u8; WINDOW_SIZE] = text.first_chunk()?;
    let skip_delimiter = |offset: usize| {
        let last_index = delimiter.len() - 1;
        let is_delimiter =
            text[offset] == delimiter[0] && text[offset + last_index] == delimiter[last_index];
        is_delimiter.then_some(offset + last_index + 1)
    };
    let parse_id = |offset: usize| {
        let (id, length) = parse_eight_digits(text, offset);
        // A key with a leading zero is a text key.
        (length > 0 && text[offset] != b'0')
            .then_some((id as i32, skip_delimiter(offset + length)?))
    };

    let (user_id, offset) = parse_id(0)?;
    let (item_id, offset) = parse_id(offset)?;
    let (tenths, offset) = match text[offset..offset + 3] {
        [units @ b'0'..=b'9', b'.', tenths @ b'0'..=b'9'] => {
            ((units - b'0') * 10 + (tenths - b'0'), offset + 3)
        }
        [units @ b'0'..=b'9', ..] => ((units - b'0') * 10, offset + 1),
        _ => return None,
    };

    let offset = skip_delimiter(offset)?;
    let (high_digits, high_length) = parse_eight_digits(text, offset);
    let (low_digits, low_length) = parse_eight_digits(text, offset + high_length);
    let rated_at = match high_digits * [1, 10, 100, 1000].get(low_length)? + low_digits {
        0 => None,
        seconds if UNIX_SECONDS_RANGE.contains(&seconds) => {
            Some(TimestampMicros(seconds * 1_000_000))
        }
        _ => return None,
    };

    let end = offset + high_length + low_length;
    let end = end + usize::from(text[end] == b'\r');
    let rating = f32::from(tenths) / 10.0;
    let row = Rating {
        user_id: UserId(user_id),
        item_id: ItemId(item_id),
        rating,
        rated_at,
        estimated: Some(false),
    };
    (text[end] == b'\n').then_some((row, end + 1))
}

/// Parses up to eight digits at `offset`, and returns their value and their count. SWAR arithmetic
/// on one `u64` avoids the mispredicted branch that ends a loop over a variable number of digits.
#[inline]
fn parse_eight_digits(text: &[u8; WINDOW_SIZE], offset: usize) -> (i64, usize) {
    const BYTE_ONES: u64 = 0x0101_0101_0101_0101;
    let word =
        u64::from_le_bytes(*text[offset..].first_chunk().expect("rows end within the window"));
    let word = word ^ (BYTE_ONES * b'0' as u64);
    // A byte above 9 has its top bit set already, or gains it when 118 is added.
    let non_digit_mask = (word | word.wrapping_add(BYTE_ONES * 118)) & (BYTE_ONES * 128);
    let length = non_digit_mask.trailing_zeros() / 8;
    let word = word.unbounded_shl(64 - 8 * length);
    // Combine adjacent lanes into 2-digit, 4-digit and 8-digit values.
    let word = (word.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let word = (word.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    ((word.wrapping_mul(10_000 << 32 | 1) >> 32) as i64, length as usize)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{dates::DateParser, keys::RawKey, testing::build_proptest_config, values};

    fn parse_with_general_path(line: &str, delimiter: &str) -> Option<Rating> {
        let [user, item, rating, time] = line.trim_end().split(delimiter).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let Ok(RawKey::Id(user)) = RawKey::parse("", user) else { return None };
        let Ok(RawKey::Id(item)) = RawKey::parse("", item) else { return None };
        let rating = values::parse_number("", rating, None).ok()? as f32;
        let rated_at =
            if time.is_empty() { None } else { DateParser::default().parse(time, 1).ok()? };
        Some(Rating {
            user_id: UserId(user),
            item_id: ItemId(item),
            rating,
            rated_at,
            estimated: Some(false),
        })
    }

    fn parse_with_fast_path(line: &str, delimiter: &str) -> Option<Rating> {
        let (rating, length) =
            parse_row(format!("{line}{:WINDOW_SIZE$}", "").as_bytes(), delimiter.as_bytes())?;
        assert_eq!(length, line.len());
        Some(rating)
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn accepts_every_row_in_the_canonical_format(
            line in "[1-9][0-9]{0,7},[1-9][0-9]{0,7},[0-9](\\.[0-9])?,(0|[1-9][0-9]{8,10})?\r?\n",
            delimiter in "::|,|;",
        ) {
            let line = line.replace(',', &delimiter);
            let expected = parse_with_general_path(&line, &delimiter).unwrap();
            prop_assert_eq!(parse_with_fast_path(&line, &delimiter), Some(expected));
        }

        #[test]
        fn accepted_rows_match_the_general_parser(
            line in "([0-9]{0,10}[/:é]?,){2}[0-9.]{1,3},[0-9]{0,13}[/:é,]?\n",
        ) {
            if let Some(rating) = parse_with_fast_path(&line, ",") {
                prop_assert_eq!(Some(rating), parse_with_general_path(&line, ","));
            }
        }
    }
}
