//! Parsing and matching of robots.txt (RFC 9309), with the `Crawl-delay` extension.

use std::time::Duration;

use url::{Position, Url};

use crate::settings::to_duration;

/// The rules of one robots.txt for one crawler. The default allows everything.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    rules: Vec<Rule>,
    pub crawl_delay: Option<Duration>,
}

#[derive(Clone, Debug)]
struct Rule {
    is_allow: bool,
    /// The literal parts of the pattern, between its wildcards.
    literals: Vec<String>,
    /// Whether the pattern ends with `$`.
    is_anchored: bool,
    /// The length of the pattern in octets, which is the rule's precedence.
    length: usize,
}

impl Rules {
    /// Merges the groups that match `product_token`, or else those for `*` (section 2.2.1).
    pub fn parse(file: &[u8], product_token: &str) -> Self {
        let mut product_rules = None::<Self>;
        let mut wildcard_rules = Self::default();
        let mut is_product_group = false;
        let mut is_wildcard_group = false;
        let mut is_in_group_header = false;

        let text = encoding_rs::UTF_8.decode(file).0;
        // A partial byte-order mark decodes to U+FFFD, and must not invalidate the first line.
        for line in text.trim_start_matches('\u{fffd}').split(['\r', '\n']) {
            let line = line.split('#').next().unwrap_or_default();
            let Some((key, value)) = line.split_once(':') else { continue };
            let key = key.trim().to_ascii_lowercase();
            let value = value.trim();

            if key == "user-agent" {
                if !is_in_group_header {
                    is_in_group_header = true;
                    is_product_group = false;
                    is_wildcard_group = false;
                }
                is_wildcard_group |= value.split_whitespace().next() == Some("*");
                is_product_group |= matches_product_token(value, product_token);
                if is_product_group {
                    product_rules.get_or_insert_default();
                }
                continue;
            }

            // Other records must not end a group's header (section 2.2.4), but a `Crawl-delay`
            // alone is evidently intended as a group.
            if matches!(key.as_str(), "allow" | "disallow" | "crawl-delay") {
                is_in_group_header = false;
            }
            if is_product_group {
                product_rules.get_or_insert_default().add_record(&key, value);
            } else if is_wildcard_group {
                wildcard_rules.add_record(&key, value);
            }
        }
        product_rules.unwrap_or(wildcard_rules)
    }

    fn add_record(&mut self, key: &str, value: &str) {
        match key {
            "allow" | "disallow" if !value.is_empty() => {
                self.rules.push(Rule::new(key == "allow", value));
            }
            "crawl-delay" => {
                let delay = value.parse().ok().filter(|seconds| *seconds > 0.0).map(to_duration);
                self.crawl_delay = self.crawl_delay.max(delay);
            }
            _ => {}
        }
    }

    /// The longest matching rule applies, and `Allow` takes precedence in a tie (section 2.2.2).
    pub fn is_allowed(&self, url: &Url) -> bool {
        let path = normalize_escapes(&url[Position::BeforePath..Position::AfterQuery]);
        if path == "/robots.txt" {
            return true;
        }
        // A wildcard can cover the `?` of a rule, so both forms of the path are matched.
        let unescaped_path = unescape_query_slashes(&path);
        self.rules
            .iter()
            .filter(|rule| rule.matches(&path) || rule.matches(&unescaped_path))
            .max_by_key(|rule| (rule.length, rule.is_allow))
            .is_none_or(|rule| rule.is_allow)
    }
}

impl Rule {
    fn new(is_allow: bool, pattern: &str) -> Self {
        let is_anchored = pattern.ends_with('$');
        let pattern = pattern.strip_suffix('$').unwrap_or(pattern);
        let normalized_literals: Vec<_> = pattern.split('*').map(normalize_escapes).collect();
        let pattern = unescape_query_slashes(&normalized_literals.join("*"));
        let literals: Vec<_> = pattern.split('*').map(str::to_owned).collect();
        let unanchored_length: usize = literals.iter().map(|literal| literal.len() + 1).sum();
        let length = unanchored_length + usize::from(is_anchored);
        Self { is_allow, literals, is_anchored, length }
    }

    fn matches(&self, path: &str) -> bool {
        let Some(mut remainder) = path.strip_prefix(self.literals[0].as_str()) else {
            return false;
        };
        let Some((last_literal, middle_literals)) = self.literals[1..].split_last() else {
            return !self.is_anchored || remainder.is_empty();
        };
        for literal in middle_literals {
            let Some((_, suffix)) = remainder.split_once(literal) else { return false };
            remainder = suffix;
        }
        if self.is_anchored {
            remainder.ends_with(last_literal)
        } else {
            remainder.contains(last_literal)
        }
    }
}

/// Whether the value of a `User-agent` line starts with exactly the token `product_token`.
fn matches_product_token(value: &str, product_token: &str) -> bool {
    let is_separator = |c: char| !(c.is_ascii_alphabetic() || "-_".contains(c));
    let token = value.split(is_separator).next().unwrap_or_default();
    !token.is_empty() && token.eq_ignore_ascii_case(product_token)
}

/// Normalises percent-encoding (sections 2.2.2 and 2.2.3): a delimiter is left as written, an
/// unreserved character is decoded, and every other byte is encoded.
fn normalize_escapes(path: &str) -> String {
    let mut output = String::with_capacity(path.len());
    let mut offset = 0;
    while offset < path.len() {
        let decoded_byte = decode_escape(path, offset);
        let byte = decoded_byte.unwrap_or(path.as_bytes()[offset]);
        offset += if decoded_byte.is_some() { 3 } else { 1 };

        let is_delimiter = decoded_byte.is_none() && b"/?&=".contains(&byte);
        if is_delimiter || byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            output.push(byte.into());
        } else {
            output.push_str(&format!("%{byte:02X}"));
        }
    }
    output
}

/// Decodes the `%XX` escape at `offset`, if there is one.
fn decode_escape(path: &str, offset: usize) -> Option<u8> {
    let digits = path.get(offset..offset + 3)?.strip_prefix('%')?;
    // `from_str_radix` accepts a sign.
    if digits.starts_with('+') {
        return None;
    }
    u8::from_str_radix(digits, 16).ok()
}

/// In a query, `/` and `%2F` are equivalent (section 2.2.2, figure 4).
fn unescape_query_slashes(normalized_path: &str) -> String {
    let query_offset = normalized_path.find('?').unwrap_or(normalized_path.len());
    let (path, query) = normalized_path.split_at(query_offset);
    path.to_owned() + &query.replace("%2F", "/")
}

#[cfg(test)]
mod tests;
