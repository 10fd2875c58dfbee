//! Parsing values as Python's `repr` and `str` print them.
//!
//! The `py_literal` crate rejects `None`, `nan` and NumPy's arrays, which pandas writes to CSV.

use serde_json::{Number, Value};

use crate::error::quote_value;

/// The same limit as `serde_json`'s.
const MAX_DEPTH: usize = 128;

/// Constructors whose `repr` wraps a value, in Python, NumPy and R.
const CONSTRUCTORS: &[&str] = &[
    "array",
    "np.array",
    "list",
    "tuple",
    "set",
    "frozenset",
    "np.str_",
    "np.int32",
    "np.int64",
    "np.float32",
    "np.float64",
    "Decimal",
    "Timestamp",
    "c",
];

/// The grammar to accept.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Syntax {
    /// Python literals and JSON, including `NaN`.
    Strict,
    /// Also NumPy's `['a' 'b']`, and the unquoted strings of SQL arrays: `[a, b]`, `{a,"b c"}`.
    Lenient,
}

/// Parses all of `text`. Tuples and sets become arrays; `None` and `nan` become null.
pub(crate) fn parse_literal(text: &str, syntax: Syntax) -> Result<Value, String> {
    let mut parser = Parser { remainder: text, syntax };
    let value = parser.parse_value('\n', 0)?;
    if !parser.remainder.trim().is_empty() {
        return Err(parser.describe_syntax_error());
    }
    Ok(value)
}

/// Whether `text` has a prefix that only a literal has, so that it cannot be plain text.
pub(super) fn has_literal_prefix(text: &str) -> bool {
    let content = text.trim_start_matches(['[', '(', '{', ' ', '\n']);
    let has_bracket = content.len() < text.len();
    has_bracket && strip_string_prefix(content).starts_with(['\'', '"'])
        || text.starts_with("[{")
        || matches!(text, "[]" | "()" | "{}")
        || strip_constructor(content).is_some()
}

/// Removes the `b` of a bytes literal or the `u` of a Python 2 string.
pub(super) fn strip_string_prefix(text: &str) -> &str {
    match text.as_bytes() {
        [b'b' | b'u', b'\'' | b'"', ..] => &text[1..],
        _ => text,
    }
}

fn strip_constructor(text: &str) -> Option<&str> {
    CONSTRUCTORS.iter().find_map(|name| text.strip_prefix(name)?.strip_prefix('('))
}

struct Parser<'a> {
    remainder: &'a str,
    syntax: Syntax,
}

impl Parser<'_> {
    /// `closing_bracket` is the bracket that ends the enclosing collection.
    fn parse_value(&mut self, closing_bracket: char, depth: usize) -> Result<Value, String> {
        if depth > MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} levels deep"));
        }
        self.remainder = self.remainder.trim_start();
        if strip_string_prefix(self.remainder).starts_with(['\'', '"']) {
            return self.parse_string().map(Value::String);
        }
        if let Some(arguments) = strip_constructor(self.remainder) {
            self.remainder = arguments;
            return Ok(match self.parse_collection(')', depth)? {
                Value::Array(mut arguments) if arguments.len() == 1 => arguments.remove(0),
                arguments => arguments,
            });
        }
        for (opening_bracket, closing_bracket) in [('[', ']'), ('(', ')'), ('{', '}')] {
            if self.consume_char(opening_bracket) {
                return self.parse_collection(closing_bracket, depth);
            }
        }
        self.parse_unquoted(closing_bracket)
    }

    /// Parses the rest of a list, tuple, set, dict or argument list.
    fn parse_collection(&mut self, closing_bracket: char, depth: usize) -> Result<Value, String> {
        let mut elements = Vec::new();
        let mut entries = serde_json::Map::new();
        while !self.consume_char(closing_bracket) {
            if closing_bracket == ')' && self.remainder.starts_with("dtype=") {
                self.remainder = self.remainder.trim_start_matches(|c| c != ')');
                continue;
            }
            let value = self.parse_value(closing_bracket, depth + 1)?;
            if closing_bracket == '}' && self.consume_char(':') {
                let key = super::json_to_cell(&value).into_owned();
                entries.insert(key, self.parse_value(closing_bracket, depth + 1)?);
            } else {
                elements.push(value);
            }
            let is_space_separated = self.syntax == Syntax::Lenient
                && closing_bracket == ']'
                && self.remainder.starts_with(char::is_whitespace);
            if !self.consume_char(',')
                && !self.remainder.starts_with(closing_bracket)
                && !is_space_separated
            {
                return Err(self.describe_syntax_error());
            }
        }
        match (elements.is_empty(), entries.is_empty()) {
            (true, true) if closing_bracket == '}' => Ok(Value::Object(entries)),
            (_, true) => Ok(Value::Array(elements)),
            (true, false) => Ok(Value::Object(entries)),
            (false, false) => Err("a dict entry has no key".into()),
        }
    }

    fn parse_string(&mut self) -> Result<String, String> {
        let is_bytes = self.remainder.starts_with('b');
        let mut characters = strip_string_prefix(self.remainder).chars();
        let quote = characters.next();
        // UTF-16, because JSON escapes a character outside the BMP as two surrogates.
        let mut code_units = Vec::new();
        loop {
            let character = match characters.next() {
                None => return Err("a string is not closed".into()),
                closing if closing == quote => break,
                Some('\\') => match characters.next() {
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('t') => '\t',
                    Some('b' | 'f') => ' ',
                    Some(escaped @ ('\\' | '\'' | '"' | '/')) => escaped,
                    Some('x') => {
                        code_units.push(parse_hex(&mut characters, 2)? as u16);
                        continue;
                    }
                    Some('u') => {
                        code_units.push(parse_hex(&mut characters, 4)? as u16);
                        continue;
                    }
                    Some('U') => char::from_u32(parse_hex(&mut characters, 8)?)
                        .ok_or("a `\\U` escape is not a character")?,
                    _ => return Err("a string has an invalid backslash escape".into()),
                },
                Some(character) => character,
            };
            code_units.extend_from_slice(character.encode_utf16(&mut [0; 2]));
        }
        self.remainder = characters.as_str();
        let string = if is_bytes {
            let bytes: Option<Vec<u8>> =
                code_units.iter().map(|&unit| unit.try_into().ok()).collect();
            bytes.and_then(|bytes| String::from_utf8(bytes).ok())
        } else {
            String::from_utf16(&code_units).ok()
        };
        string.ok_or_else(|| "a string is not valid Unicode".into())
    }

    fn parse_unquoted(&mut self, closing_bracket: char) -> Result<Value, String> {
        let (token, after_token) = split_token(self.remainder);
        if token == "..." {
            return Err("it was truncated with `...` when it was printed".into());
        }
        if let Some(scalar) = parse_scalar(token) {
            // In `[3 Idiots]` the number only starts a string.
            let next = after_token.trim_start();
            let next_token = split_token(next).0;
            if self.syntax == Syntax::Strict
                || next.starts_with([',', '\'', '"', '{', closing_bracket])
                || next.starts_with(':') && closing_bracket == '}'
                || next_token == "..."
                || parse_scalar(next_token).is_some()
            {
                self.remainder = after_token;
                return Ok(scalar);
            }
        }
        let length = self.remainder.find([',', closing_bracket]).unwrap_or(self.remainder.len());
        let (string, remainder) = self.remainder.split_at(length);
        let has_unquoted_key = closing_bracket == '}' && string.contains([':', '=']);
        if self.syntax == Syntax::Strict || has_unquoted_key {
            return Err(self.describe_syntax_error());
        }
        self.remainder = remainder;
        Ok(string.trim().into())
    }

    /// Skips whitespace, and then `expected` if it is next.
    fn consume_char(&mut self, expected: char) -> bool {
        self.remainder = self.remainder.trim_start();
        let Some(remainder) = self.remainder.strip_prefix(expected) else { return false };
        self.remainder = remainder;
        true
    }

    fn describe_syntax_error(&self) -> String {
        match self.remainder.trim() {
            "" => "a bracket is not closed".into(),
            remainder => format!("syntax error at {}", quote_value(remainder)),
        }
    }
}

fn split_token(text: &str) -> (&str, &str) {
    let length = text.find(|c: char| c.is_whitespace() || ",:)]}".contains(c));
    text.split_at(length.unwrap_or(text.len()))
}

fn parse_scalar(token: &str) -> Option<Value> {
    match token {
        "None" | "null" | "NULL" | "nan" | "NaN" | "np.nan" | "NA" | "<NA>" | "NaT" => {
            Some(Value::Null)
        }
        "True" | "true" => Some(true.into()),
        "False" | "false" => Some(false.into()),
        _ => {
            token.parse::<f64>().ok()?;
            // A number that would change its spelling stays text, since it may be a key.
            let number = token.parse::<Number>().ok().filter(|number| number.to_string() == token);
            Some(number.map_or_else(|| token.into(), Value::Number))
        }
    }
}

fn parse_hex(characters: &mut std::str::Chars, digit_count: usize) -> Result<u32, String> {
    let mut number = 0;
    for _ in 0..digit_count {
        let digit = characters.next().and_then(|digit| digit.to_digit(16));
        number = number * 16 + digit.ok_or("a string has an invalid hexadecimal escape")?;
    }
    Ok(number)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::testing::build_proptest_config;

    #[test]
    fn python_literals_become_json_values() {
        let text = r#"{'a': (1, None, nan), u'b': {"it's", '\xe9\U0001f600\''}, 3: b'\xc3\xa9'}"#;
        let expected = json!({"a": [1, null, null], "b": ["it's", "é😀'"], "3": "é"});
        assert_eq!(parse_literal(text, Syntax::Strict), Ok(expected));
    }

    #[test]
    fn strict_syntax_rejects_malformed_json() {
        for text in [r#"{"a": b}"#, r#"{"a": ["b" "c"]}"#, r#"{"a": 1 "b": 2}"#, r#"{"a": 1"#] {
            assert!(parse_literal(text, Syntax::Strict).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn json_strings_round_trip(strings in prop::collection::vec("\\PC{0,8}", 0..4)) {
            let value = json!({ "key": strings });
            prop_assert_eq!(parse_literal(&value.to_string(), Syntax::Lenient), Ok(value));
        }

        #[test]
        fn trailing_text_is_always_an_error(text in "([\\[\\](){},:'\\\\é1 ]|nan|dtype=|c\\(){0,12}") {
            let text = format!("[{text}]x");
            prop_assert!(parse_literal(&text, Syntax::Lenient).is_err());
        }
    }
}
