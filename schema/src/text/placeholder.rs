//! Detection of the placeholder that a source shows when it has no synopsis.

use super::fold_text;

/// The maximum length of a placeholder, in bytes.
const MAX_LENGTH: usize = 300;

/// Complete placeholders, as [`fold_text`] returns them.
const PLACEHOLDERS: &[&str] = &["", "coming soon", "n a", "none", "tba", "tbd", "unknown"];

/// Folded prefixes of longer placeholders. A real synopsis may have the same prefix.
const PLACEHOLDER_PREFIXES: &[&str] = &[
    "add a plot",
    "it looks like we don t have",
    "no description",
    "no overview",
    "no plot",
    "no summary",
    "no synopsis",
    "not available",
    "plot is unknown",
    "plot kept under wraps",
    "plot under wraps",
    "plot undisclosed",
    "plot unknown",
    "the plot is currently unknown",
    "the plot is unknown",
    "this plot synopsis is empty",
    "this section is empty",
    "we don t have an overview",
];

/// The words that may follow a prefix. Any other word marks the text as a real synopsis.
const BOILERPLATE_WORDS: &str = "a add added again an and announced any are as at available back \
    be been by can check coming could currently data description descriptions details disclosed \
    english entered exists for found full given has have here in info information is it kept \
    keywords known language later listed moment no not now of on one outline overview plain \
    please plot present provided released revealed right sorry soon still submitted summaries \
    summary synopsis tba tbd text the this time to translated under unknown was wraps written \
    yet your";

/// Folded prefixes of requests for contributions. All text after one is boilerplate.
const REQUEST_PREFIXES: &[&str] = &[
    "be the first to add",
    "be the first to contribute",
    "be the first to write",
    "help improve",
    "help us expand",
    "help us improve",
    "just click",
    "you can help by",
];

/// Whether all of `text` is a placeholder for a missing synopsis, such as `No overview found.`
pub fn is_placeholder_synopsis(text: &str) -> bool {
    if text.len() > MAX_LENGTH {
        return false;
    }
    let folded_text = fold_text(text);
    if PLACEHOLDERS.contains(&folded_text.as_str()) {
        return true;
    }
    PLACEHOLDER_PREFIXES
        .iter()
        .filter_map(|prefix| strip_phrase(&folded_text, prefix))
        .any(is_boilerplate)
}

/// Strips the prefix `phrase` from `folded_text`, if it ends on a word boundary.
fn strip_phrase<'a>(folded_text: &'a str, phrase: &str) -> Option<&'a str> {
    let suffix = folded_text.strip_prefix(phrase)?;
    if suffix.is_empty() { Some(suffix) } else { suffix.strip_prefix(' ') }
}

fn is_boilerplate(mut folded_text: &str) -> bool {
    let mut previous_word = "";
    while !folded_text.is_empty() {
        if REQUEST_PREFIXES.iter().any(|prefix| strip_phrase(folded_text, prefix).is_some()) {
            return true;
        }
        let (word, suffix) = folded_text.split_once(' ').unwrap_or((folded_text, ""));
        // Any kind of item may follow `this`, as in `for this film`.
        if previous_word != "this" && !BOILERPLATE_WORDS.split(' ').any(|entry| entry == word) {
            return false;
        }
        previous_word = word;
        folded_text = suffix;
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn detects_placeholders() {
        for text in [
            "N/A",
            "No overview found.",
            "Add a Plot »",
            "Plot unknown at this time.",
            "No description available for this product.",
            "This plot synopsis is empty. Add a synopsis",
            "This section is empty. You can help by adding to it. (May 2020)",
            "It looks like we don't have any Plot Summaries for this title yet. Be the first to contribute! Just click the \"Edit page\" button.",
            "We don't have an overview translated in English. Help us expand our database by adding one.",
        ] {
            assert!(is_placeholder_synopsis(text), "{text}");
        }
    }

    #[test]
    fn synopsis_with_placeholder_prefix_is_not_placeholder() {
        for text in [
            "No one leaves the island alive.",
            "No plot could be more cunning.",
            "No plotter sleeps.",
            "No plot. Ninety minutes of trains.",
            "No description of the thief exists.",
            "Not available for comment, a senator flees.",
            "The plot is unknown to the king.",
            "Add a plot of land to a feud, and you have a war.",
        ] {
            assert!(!is_placeholder_synopsis(text), "{text}");
        }
    }
}
