//! Parsing free text into concepts: the separate things that the user asks for.

use std::ops::RangeInclusive;

use compact_str::CompactString;
use guru_schema::{item_schema::ItemSchema, text::fold_text};
use guru_text::{Topic, extract_terms, find_leading_topic, to_term};

/// Words after this many are ignored, which bounds the cost of a query.
const MAX_QUERY_WORDS: usize = 48;
/// The maximum number of words in a name or keyword that is matched as a whole.
const MAX_PHRASE_WORDS: usize = 4;
/// Words that phrase a request instead of describing an item.
const FILLER_WORDS: &str = "i film films movie movies flick flicks book books novel novels story stories \
    tale tales something want like find show looking please recommend good best great set featuring \
    starring stars directed written involving called named kind goes go";
const NEGATIONS: [&str; 4] = ["no", "not", "without", "except"];
/// Adjectives that ask for a genre, besides the aliases in the item schema.
const CATEGORY_ADJECTIVES: [(&str, &str); 6] = [
    ("funny", "Comedy"),
    ("hilarious", "Comedy"),
    ("scary", "Horror"),
    ("frightening", "Horror"),
    ("whodunit", "Mystery"),
    ("suspenseful", "Thriller"),
];
const DECADE_NAMES: [&str; 8] =
    ["twenties", "thirties", "forties", "fifties", "sixties", "seventies", "eighties", "nineties"];

/// One thing that a query asks for.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Concept {
    /// The words of the query.
    pub text: String,
    /// The term of each word.
    pub word_terms: Vec<CompactString>,
    /// The built-in topic that the words name.
    pub topic: Option<&'static Topic>,
    /// The standard category that the words name.
    pub category: Option<&'static str>,
    /// The release years that the words name.
    pub years: Option<RangeInclusive<i32>>,
    /// Whether the user asked for its absence.
    pub is_negated: bool,
}

impl Concept {
    /// Returns the term of all words together.
    pub fn to_phrase_term(&self) -> CompactString {
        self.word_terms.join(" ").into()
    }

    pub fn to_category_term(&self) -> Option<CompactString> {
        Some(extract_terms(self.category?).join(" ").into())
    }
}

/// The words of a query.
pub(super) struct QueryParser<'a> {
    words: Vec<String>,
    item_schema: &'a ItemSchema,
}

impl<'a> QueryParser<'a> {
    pub fn new(text: &str, item_schema: &'a ItemSchema) -> Self {
        let folded_text = fold_text(text)
            .replace("rom com", "romantic comedy")
            .replace("romcom", "romantic comedy");
        let words =
            folded_text.split_whitespace().take(MAX_QUERY_WORDS).map(String::from).collect();
        Self { words, item_schema }
    }

    /// Lists the term of every run of words that may be a name or a keyword.
    pub fn list_phrase_terms(&self) -> Vec<CompactString> {
        let runs = (2..=MAX_PHRASE_WORDS).flat_map(|length| self.words.windows(length));
        runs.filter_map(to_phrase_term).collect()
    }

    /// Splits the words into concepts, preferring the longest phrase at each position. `is_indexed`
    /// tells whether an item has a term of [`Self::list_phrase_terms`].
    pub fn parse_concepts(&self, is_indexed: impl Fn(&str) -> bool) -> Vec<Concept> {
        let mut concepts = Vec::new();
        let mut is_negated = false;
        let mut words = self.words.as_slice();
        while let Some(first_word) = words.first() {
            let (concept, word_count) = self.parse_leading_concept(words, &is_indexed);
            match concept {
                Some(concept) => {
                    let concept = Concept { is_negated, ..concept };
                    if !concepts.contains(&concept) {
                        concepts.push(concept);
                    }
                    is_negated &=
                        words.get(word_count).is_some_and(|word| word == "or" || word == "nor");
                }
                None => is_negated |= NEGATIONS.contains(&first_word.as_str()),
            }
            words = &words[word_count..];
        }
        concepts
    }

    /// Returns the concept that `words` starts with, if any, and the number of words to skip.
    fn parse_leading_concept(
        &self,
        words: &[String],
        is_indexed: impl Fn(&str) -> bool,
    ) -> (Option<Concept>, usize) {
        let topic = find_leading_topic(&words.join(" "));
        let min_length = topic.map_or(1, |(_, word_count)| word_count);
        let is_phrase = |&length: &usize| {
            let phrase = &words[..length];
            // `courtroom drama` is a topic and a category, although few items have it as a keyword.
            self.find_category(phrase).is_some()
                || !self.is_filler(&phrase[length - 1])
                    && !phrase.iter().any(|word| self.names_category(word))
                    && to_phrase_term(phrase).is_some_and(|term| is_indexed(&term))
        };
        let length = (min_length + 1..=MAX_PHRASE_WORDS.min(words.len()))
            .rev()
            .find(is_phrase)
            .unwrap_or(min_length);

        let content_words = words[..length].iter().skip_while(|word| to_term(word).is_none());
        let text = content_words.map(String::as_str).collect::<Vec<_>>().join(" ");
        let word_terms = extract_terms(&text);
        if word_terms.is_empty() || length == 1 && self.is_filler(&text) {
            return (None, 1);
        }
        let concept = Concept {
            word_terms,
            topic: topic.filter(|&(_, word_count)| word_count == length).map(|(topic, _)| topic),
            category: self.find_category(&words[..length]),
            years: parse_years(&text),
            is_negated: false,
            text,
        };
        (Some(concept), length)
    }

    fn is_filler(&self, word: &str) -> bool {
        FILLER_WORDS.split(' ').chain(NEGATIONS).any(|filler| filler == word)
            || word.strip_suffix('s').unwrap_or(word) == self.item_schema.noun
    }

    fn names_category(&self, word: &String) -> bool {
        self.find_category(std::slice::from_ref(word)).is_some()
    }

    /// Returns the standard category that `words` name, if there is exactly one.
    fn find_category(&self, words: &[String]) -> Option<&'static str> {
        let text = words.join(" ");
        let text = text.strip_suffix("ies").map_or(text.clone(), |stem| format!("{stem}y"));
        let aliases = self.item_schema.list_category_aliases().iter();
        let mut names = aliases
            .filter(|(name, aliases)| {
                name.eq_ignore_ascii_case(&text) || aliases.contains(&text.as_str())
            })
            .map(|&(name, _)| name)
            .chain(
                CATEGORY_ADJECTIVES
                    .iter()
                    .filter(|(adjective, _)| *adjective == text)
                    .map(|&(_, name)| name),
            );
        names.next().filter(|_| names.next().is_none())
    }
}

/// Returns the term of `words`, unless it starts or ends with a stop word.
fn to_phrase_term(words: &[String]) -> Option<CompactString> {
    to_term(words.first()?)?;
    to_term(words.last()?)?;
    Some(extract_terms(&words.join(" ")).join(" ").into())
}

/// Parses `1994`, `1990s`, `90s` or `nineties`. Two digits below 30 are in the 21st century.
fn parse_years(word: &str) -> Option<RangeInclusive<i32>> {
    if let Some(index) = DECADE_NAMES.iter().position(|&name| name == word) {
        let start = 1920 + 10 * index as i32;
        return Some(start..=start + 9);
    }
    let digits = word.strip_suffix('s').unwrap_or(word);
    let number: i32 = digits.parse().ok()?;
    let is_decade = digits != word && number % 10 == 0;
    let start = match digits.len() {
        4 => number,
        2 if is_decade && number < 30 => 2000 + number,
        2 if is_decade => 1900 + number,
        _ => return None,
    };
    Some(start..=start + if is_decade { 9 } else { 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_query(text: &str) -> Vec<Concept> {
        let is_indexed = |term: &str| ["ann lee", "romant comedi"].contains(&term);
        QueryParser::new(text, &ItemSchema::films()).parse_concepts(is_indexed)
    }

    #[test]
    fn concepts_are_names_topics_categories_and_years() {
        let concepts = parse_query("A sci-fi movie from the 80s about a time machine, by Ann Lee");
        let texts: Vec<&str> = concepts.iter().map(|concept| concept.text.as_str()).collect();
        assert_eq!(texts, ["sci fi", "80s", "time machine", "ann lee"]);
        assert_eq!(concepts[0].category, Some("Science Fiction"));
        assert_eq!(concepts[1].years, Some(1980..=1989));
        assert_eq!(concepts[2].topic.unwrap().phrase, "time travel");
        assert_eq!(parse_query("romantic comedy").len(), 2);
        assert_eq!(parse_query("a film about the"), []);
    }

    #[test]
    fn negation_applies_to_following_alternatives() {
        let concepts = parse_query("horror without vampires or zombies in a hotel");
        let negations: Vec<bool> = concepts.iter().map(|concept| concept.is_negated).collect();
        assert_eq!(negations, [false, true, true, false]);
    }
}
