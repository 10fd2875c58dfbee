//! English grammar for generated text.

/// Prefixes of words that start with a vowel sound.
const VOWEL_SOUND_PREFIXES: &[&str] = &["a", "e", "i", "o", "u", "heir", "hon", "hour"];
/// Exceptions to [`VOWEL_SOUND_PREFIXES`].
const CONSONANT_SOUND_PREFIXES: &[&str] =
    &["eu", "one", "uni", "use", "ut", "ura", "honey", "honk"];
/// The letters whose names start with a vowel sound.
const VOWEL_SOUND_LETTERS: [char; 12] =
    ['A', 'E', 'F', 'H', 'I', 'L', 'M', 'N', 'O', 'R', 'S', 'X'];

/// Whether `text` starts with a word that is read letter by letter, such as `LGBT` or `R-rated`.
fn is_initialism(text: &str) -> bool {
    let first_word = text.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
    (1..=4).contains(&first_word.len()) && first_word.chars().all(|c| c.is_ascii_uppercase())
}

/// Words of category names that keep their capital within a sentence.
const PROPER_WORDS: &str = "African American Arthurian Asian Australian Bollywood British Buddhist \
    Canadian Catholic Chinese Christian Christmas English European French German Greek Indian Irish \
    Islamic Italian Japanese Jewish Korean Latin Mexican Nordic Regency Roman Russian Scottish \
    Spanish Tudor Victorian";

/// Returns the indefinite article for `word`: `an` before a vowel sound, and otherwise `a`.
pub fn select_article(word: &str) -> &'static str {
    if is_initialism(word) {
        return if word.starts_with(VOWEL_SOUND_LETTERS) { "an" } else { "a" };
    }
    let word = word.to_lowercase();
    let has_vowel_prefix = VOWEL_SOUND_PREFIXES.iter().any(|prefix| word.starts_with(prefix));
    let is_exception = CONSONANT_SOUND_PREFIXES.iter().any(|prefix| word.starts_with(prefix));
    if has_vowel_prefix && !is_exception { "an" } else { "a" }
}

/// Returns the bare form of `topic`: `heist` for `a heist`, and `Mafia` for `the Mafia`.
pub fn strip_topic_article(topic: &str) -> &str {
    match topic.split_once(' ') {
        Some(("a" | "an" | "the", remainder)) => remainder,
        _ => topic,
    }
}

/// Converts `label` to lower case, except for acronyms and proper adjectives.
pub fn to_running_case(label: &str) -> String {
    let convert_word = |word: &str| {
        let letters = word.trim_end_matches([' ', '-']);
        let is_proper = letters.chars().skip(1).any(char::is_uppercase)
            || PROPER_WORDS.split(' ').any(|proper_word| proper_word == letters);
        if is_proper { word.to_owned() } else { word.to_lowercase() }
    };
    label.split_inclusive([' ', '-']).map(convert_word).collect()
}

/// Joins `parts` as `a, b and c`.
pub fn format_list(parts: &[impl AsRef<str>]) -> String {
    let parts: Vec<&str> = parts.iter().map(AsRef::as_ref).collect();
    match parts.split_last() {
        Some((last_part, leading_parts)) if !leading_parts.is_empty() => {
            format!("{} and {last_part}", leading_parts.join(", "))
        }
        _ => parts.concat(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn article_depends_on_pronunciation() {
        assert_eq!(
            ["Action", "heiress", "unicorn", "honeymoon", "LGBT", "UFO"].map(select_article),
            ["an", "an", "a", "a", "an", "a"]
        );
    }

    #[test]
    fn list_joins_last_part_with_and() {
        assert_eq!(format_list(&["a"]), "a");
        assert_eq!(format_list(&["a", "b", "c"]), "a, b and c");
    }
}
