//! The spellings of the numbers in titles.

/// Each list starts at 1.
const ROMAN_NUMERALS: [&str; 13] =
    ["i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix", "x", "xi", "xii", "xiii"];
const ORDINALS: [&str; 13] = [
    "first",
    "second",
    "third",
    "fourth",
    "fifth",
    "sixth",
    "seventh",
    "eighth",
    "ninth",
    "tenth",
    "eleventh",
    "twelfth",
    "thirteenth",
];
/// The words before a sequel's number, which users omit.
pub(super) const NUMBER_PREFIXES: [&str; 8] =
    ["part", "pt", "episode", "ep", "chapter", "vol", "volume", "book"];

/// Joins the words of a normalized `text`, with each number in digits and without its prefix:
/// `godfather part ii` becomes `godfather2`, and `nineteen eighty four` becomes `1984`.
pub(super) fn unify_numbers(text: &str) -> String {
    let mut output = String::with_capacity(text.len());
    let mut words = text.split(' ').peekable();
    while let Some(word) = words.next() {
        if NUMBER_PREFIXES.contains(&word)
            && words.peek().is_some_and(|word| parse_number(word).is_some())
        {
            continue;
        }
        // `000` continues the number before it.
        let number = parse_number(word).or_else(|| parse_ordinal(word));
        let Some(mut number) = number.filter(|&number| number > 0) else {
            output.push_str(word);
            continue;
        };
        if matches!(parse_number_word(word), Some(20..100))
            && let Some(units @ 1..10) = words.peek().and_then(|word| parse_number_word(word))
        {
            number += units;
            words.next();
        }
        if let Some(factor @ 100..) = words.peek().and_then(|word| parse_number_word(word)) {
            number = number.saturating_mul(factor);
            words.next();
        }
        output.push_str(&number.to_string());
    }
    output
}

/// Parses digits, a small Roman numeral or one English number word.
pub(super) fn parse_number(word: &str) -> Option<usize> {
    match word.as_bytes().first()? {
        b'0'..=b'9' => word.parse().ok(),
        b'i' | b'v' | b'x' => Some(ROMAN_NUMERALS.iter().position(|numeral| *numeral == word)? + 1),
        _ => parse_number_word(word),
    }
}

fn parse_ordinal(word: &str) -> Option<usize> {
    match ORDINALS.iter().position(|ordinal| *ordinal == word) {
        Some(index) => Some(index + 1),
        None => ["st", "nd", "rd", "th"]
            .iter()
            .find_map(|suffix| word.strip_suffix(suffix))?
            .parse()
            .ok(),
    }
}

fn parse_number_word(word: &str) -> Option<usize> {
    Some(match word {
        "one" => 1,
        "two" => 2,
        "three" => 3,
        "four" => 4,
        "five" => 5,
        "six" => 6,
        "seven" => 7,
        "eight" => 8,
        "nine" => 9,
        "ten" => 10,
        "eleven" => 11,
        "twelve" => 12,
        "thirteen" => 13,
        "fourteen" => 14,
        "fifteen" => 15,
        "sixteen" => 16,
        "seventeen" => 17,
        "eighteen" => 18,
        "nineteen" => 19,
        "twenty" => 20,
        "thirty" => 30,
        "forty" => 40,
        "fifty" => 50,
        "sixty" => 60,
        "seventy" => 70,
        "eighty" => 80,
        "ninety" => 90,
        "hundred" => 100,
        "thousand" => 1000,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_number_are_unified() {
        for (text, expected) in [
            ("godfather part ii", "godfather2"),
            ("nineteen eighty four", "1984"),
            ("one hundred years", "100years"),
            ("twenty thousand leagues", "20000leagues"),
            ("20 000 leagues", "20000leagues"),
            ("sixth sense", "6sense"),
            ("6th sense", "6sense"),
            ("book thief", "bookthief"),
        ] {
            assert_eq!(unify_numbers(text), expected);
        }
    }
}
