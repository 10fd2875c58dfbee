//! Removal of comments and extension tags before parsing.

use regex::Match;

/// The number of tags that are searched for an end tag. Without a limit the time is quadratic.
const MAX_LOOKAHEAD_TAGS: usize = 64;

/// Removes comments, references and other elements whose content is not prose, and escapes the
/// content of `<nowiki>`.
pub fn strip_non_prose(text: &str) -> String {
    let start_pattern = regex!(
        r"<!--|<(?i-u:(ref|references|gallery|math|score|timeline|imagemap|nowiki))(?:\s[^<>]*|/)?>"
    );
    let mut output = String::with_capacity(text.len());
    let mut remainder = text;
    while let Some(start_tag) = start_pattern.find(remainder) {
        output.push_str(&remainder[..start_tag.start()]);
        remainder = &remainder[start_tag.end()..];

        if start_tag.as_str() == "<!--" {
            remainder = remainder.split_once("-->").map_or("", |(_, tail)| tail);
        } else if start_tag.as_str().ends_with("/>") {
            // Editors use an empty tag to separate italics from an apostrophe: `''A''<nowiki/>'s`.
            if let Some(tail) = remainder.strip_prefix('\'')
                && !tail.starts_with('\'')
            {
                output.push_str("&#39;");
                remainder = tail;
            }
        } else {
            let name = parse_tag_name(start_tag.as_str());
            if let Some(end_tag) = find_end_tag(remainder, &name) {
                if name == "nowiki" {
                    output.push_str(&escape_markup(&remainder[..end_tag.start()]));
                }
                remainder = &remainder[end_tag.end()..];
            }
        }
    }
    output + remainder
}

/// Finds the end tag of `name` in `text`. The element counts as unclosed if another start tag of
/// `name` precedes it, or if it is not within `MAX_LOOKAHEAD_TAGS`.
fn find_end_tag<'a>(text: &'a str, name: &str) -> Option<Match<'a>> {
    let tag_pattern = regex!(
        r"<(/?)(?i-u:(ref|references|gallery|math|score|timeline|imagemap|nowiki))(?:\s[^<>]*)?>"
    );
    tag_pattern
        .find_iter(text)
        .take(MAX_LOOKAHEAD_TAGS)
        .find(|tag| parse_tag_name(tag.as_str()) == name)
        .filter(|tag| tag.as_str().starts_with("</"))
}

/// Returns the lowercase name of a start or end tag.
fn parse_tag_name(tag: &str) -> String {
    let characters = tag.trim_start_matches(['<', '/']).chars();
    characters
        .take_while(char::is_ascii_alphabetic)
        .map(|letter| letter.to_ascii_lowercase())
        .collect()
}

fn escape_markup(text: &str) -> String {
    text.replace('\'', "&#39;").replace('|', "&#124;").replace('[', "&#91;").replace(']', "&#93;")
}
