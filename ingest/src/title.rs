//! Parsing titles in the MovieLens format: `Name, The (Other name) (1995)`.

use guru_schema::text::{ARTICLES, normalize_line};

use crate::values::parse_digits;

/// The components of a title.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Title {
    pub(crate) name: String,
    pub(crate) year: Option<i32>,
    pub(crate) aliases: Vec<String>,
}

pub(crate) fn parse_title(text: &str) -> Title {
    let text = normalize_line(text);
    let mut name = &*text;
    let mut title = Title::default();
    // `Name (1995))` has a typo.
    if name.ends_with("))") && name.matches(')').count() > name.matches('(').count() {
        name = &name[..name.len() - 1];
    }

    while let Some((prefix, content)) = split_trailing_parentheses(name) {
        let year = parse_start_year(content);
        if year.is_some() && title.year.is_none() {
            title.year = year;
        } else if !matches!(content, "" | "V" | "TV") {
            // In `Birdman: Or (The Unexpected Virtue of Ignorance)` and in `Frontière(s)`, the
            // parentheses are part of the name.
            let is_part_of_name = prefix.ends_with([':', ','])
                || prefix.ends_with(" Or")
                || prefix.ends_with(" or")
                || !name[prefix.len()..].starts_with(' ');
            if is_part_of_name {
                break;
            }
            if year.is_none() {
                title.aliases.insert(0, move_article_to_front(strip_aka_prefix(content)));
            }
        }
        name = prefix;
    }
    Title { name: move_article_to_front(name), ..title }
}

/// Splits `prefix (content)` into its two parts. Returns `None` if `prefix` is empty.
fn split_trailing_parentheses(text: &str) -> Option<(&str, &str)> {
    let body = text.strip_suffix(')')?;
    let mut depth = 1;
    let opening_offset = body.rfind(|c| {
        depth += i32::from(c == ')') - i32::from(c == '(');
        depth == 0
    })?;
    let prefix = body[..opening_offset].trim_end();
    if prefix.is_empty() {
        return None;
    }
    Some((prefix, body[opening_offset + 1..].trim()))
}

/// Parses `1995`, or the start of the range `1975-1979` or `2007-`.
fn parse_start_year(text: &str) -> Option<i32> {
    let (start, end) = text.split_once(['-', '–']).unwrap_or((text, ""));
    let year = parse_digits(start.trim()).filter(|year| (1000..3000).contains(year))?;
    end.trim().bytes().all(|byte| byte.is_ascii_digit()).then_some(year as i32)
}

fn strip_aka_prefix(alias: &str) -> &str {
    let prefixes = ["a.k.a. ", "a.k.a ", "a.k.a.", "aka ", "AKA ", "A.K.A. "];
    prefixes.iter().find_map(|prefix| alias.strip_prefix(prefix)).unwrap_or(alias)
}

/// Converts `Matrix, The` to `The Matrix`, and `Lost World, The: Part 2` to
/// `The Lost World: Part 2`.
pub(crate) fn move_article_to_front(name: &str) -> String {
    if let Some(name) = move_trailing_article(name) {
        return name;
    }
    if let Some((main_title, subtitle)) = name.split_once(": ")
        && main_title.ends_with(", The")
        && let Some(main_title) = move_trailing_article(main_title)
    {
        return format!("{main_title}: {subtitle}");
    }
    name.into()
}

/// Returns `None` unless `name` ends in a comma and an article.
fn move_trailing_article(name: &str) -> Option<String> {
    let (prefix, article) = name.rsplit_once(", ")?;
    let elided_article = article.strip_suffix(['\'', '’']);
    let word = elided_article.unwrap_or(article).to_lowercase();
    let is_article =
        (ARTICLES.contains(&&*word) || word == "una") && (word != "l" || elided_article.is_some());
    // In `Die, Mommie, Die` and `Me, Myself, I` the last word is not an article.
    let is_list_element = !matches!(&*word, "the" | "a" | "an")
        && prefix.split([',', ' ']).any(|other_word| other_word == article)
        || word == "i" && prefix.contains(',');
    if !is_article || is_list_element {
        return None;
    }
    let separator = if elided_article.is_some() { "" } else { " " };
    Some(format!("{article}{separator}{prefix}"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::build_proptest_config;

    fn assert_title(text: &str, name: &str, year: Option<i32>, aliases: &[&str]) {
        let aliases = aliases.iter().map(|&alias| alias.into()).collect();
        assert_eq!(parse_title(text), Title { name: name.into(), year, aliases });
    }

    #[test]
    fn year_is_taken_from_the_last_parenthesized_year() {
        assert_title("Blade Runner 2049 (2017)", "Blade Runner 2049", Some(2017), &[]);
        assert_title("(500) Days of Summer (2009)", "(500) Days of Summer", Some(2009), &[]);
        assert_title(
            "Associate, The (L'Associe)(1982)",
            "The Associate",
            Some(1982),
            &["L'Associe"],
        );
        assert_title("Hyena Road", "Hyena Road", None, &[]);
        assert_title("Fawlty Towers (1975-1979)", "Fawlty Towers", Some(1975), &[]);
        assert_title("Long Valley III (1995) (V)", "Long Valley III", Some(1995), &[]);
        assert_title("Slipped (1983))", "Slipped", Some(1983), &[]);
        assert_title("(Untitled) (2009)", "(Untitled)", Some(2009), &[]);
    }

    #[test]
    fn trailing_articles_move_to_the_front_and_other_commas_are_kept() {
        assert_title("Seven (a.k.a. Se7en) (1995)", "Seven", Some(1995), &["Se7en"]);
        assert_title(
            "City of Lost Children, The (Cité des enfants perdus, La) (1995)",
            "The City of Lost Children",
            Some(1995),
            &["La Cité des enfants perdus"],
        );
        assert_title("Women of '69, Unboxed", "Women of '69, Unboxed", None, &[]);
        assert_title("Avventura, L' (1960)", "L'Avventura", Some(1960), &[]);
        assert_title("Die, Mommie, Die (2003)", "Die, Mommie, Die", Some(2003), &[]);
        assert_title("Far Shore, The: Part 2 (2001)", "The Far Shore: Part 2", Some(2001), &[]);
    }

    #[test]
    fn entities_are_decoded_and_spaces_trimmed() {
        assert_title("  And Then&#8230;  (1999) ", "And Then…", Some(1999), &[]);
    }

    proptest! {
        #![proptest_config(build_proptest_config())]

        #[test]
        fn parsed_name_is_never_empty(text in "[aé(]([aé(),: '-]|The|1995|a\\.k\\.a\\.){0,14}") {
            prop_assert!(!parse_title(&text).name.is_empty());
        }
    }
}
