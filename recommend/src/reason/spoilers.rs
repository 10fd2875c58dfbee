//! Separating the keywords that may reveal a plot from those that its premise already states.

use foldhash::HashSet;
use guru_lake::Result;
use guru_schema::{ItemId, text::fold_text};
use guru_text::to_term;

use crate::Recommender;

/// Keywords, split by whether they need a spoiler warning.
#[derive(Debug, Default, PartialEq)]
pub struct Keywords {
    /// Those whose every word is in the title, premise, topics or category.
    pub safe: Vec<String>,
    /// The others. No list of phrases could identify them: `ghost` is one story's premise, and
    /// another's twist.
    pub spoilers: Vec<String>,
}

impl Recommender {
    /// Splits `keywords`. A keyword is safe only if it is safe for each of `items`.
    pub fn split_keywords(&self, items: &[ItemId], keywords: Vec<String>) -> Result<Keywords> {
        let vocabularies: Vec<Vocabulary> =
            items.iter().map(|&item| self.read_safe_vocabulary(item)).collect::<Result<_>>()?;
        let (safe, spoilers) = keywords.into_iter().partition(|keyword| {
            vocabularies.iter().all(|vocabulary| vocabulary.contains_phrase(keyword))
        });
        Ok(Keywords { safe, spoilers })
    }

    /// Returns the words of the texts about `item` that are shown without a warning.
    fn read_safe_vocabulary(&self, item: ItemId) -> Result<Vocabulary> {
        let mut vocabulary = Vocabulary::default();
        vocabulary.add_text(&self.titles.format_item(item));
        vocabulary.add_text(&self.read_summary(item)?.short.unwrap_or_default());
        for topic in self.as_reader().read_topics(&[item])?.iter().flat_map(|row| &row.topics) {
            vocabulary.add_text(topic);
        }
        for fact in self.read_facts([item])? {
            if fact.field == self.item_schema.category {
                vocabulary.add_text(&fact.value);
            }
        }
        Ok(vocabulary)
    }
}

/// A set of word stems. Stop words are kept, since one can change what a keyword reveals.
#[derive(Default)]
struct Vocabulary(HashSet<String>);

impl Vocabulary {
    fn add_text(&mut self, text: &str) {
        self.0.extend(fold_text(text).split_whitespace().map(stem_word));
    }

    fn contains_phrase(&self, phrase: &str) -> bool {
        fold_text(phrase).split(' ').all(|word| self.0.contains(&stem_word(word)))
    }
}

fn stem_word(folded_word: &str) -> String {
    to_term(folded_word).map_or_else(|| folded_word.into(), String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn phrase_needs_every_word_in_some_inflection() {
        let mut vocabulary = Vocabulary::default();
        vocabulary.add_text("A child psychologist treats a boy who sees ghosts.");
        for keyword in ["Ghost", "child psychologists"] {
            assert!(vocabulary.contains_phrase(keyword), "{keyword}");
        }
        for keyword in ["twist ending", "dead psychologist", "not a boy", "?"] {
            assert!(!vocabulary.contains_phrase(keyword), "{keyword}");
        }
    }
}
