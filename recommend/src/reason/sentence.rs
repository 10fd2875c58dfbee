//! Formatting verified claims as a sentence.

use guru_schema::{
    item_schema::ItemSchema,
    wording::{format_list, select_article, to_running_case},
};
use guru_text::{extract_terms, list_broader_topics};

use super::Reason;
use crate::attribute::{Attribute, Facet};

const MAX_VALUES_PER_FACET: usize = 2;
const MAX_CREDIT_PHRASES: usize = 2;

/// A verified relation between an item and a liked item.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Link<'a> {
    /// The liked item's fans liked the item, or did `verb` if the feedback is implicit.
    Audience { verb: Option<&'a str> },
    /// Their synopses are similar.
    Themes,
    /// They are adjacent in the graph of the custom rationale with this name.
    Custom(&'a str),
}

/// The claims that are true of one item.
pub(super) struct Sentence<'a> {
    pub item_schema: &'a ItemSchema,
    pub liked_title: &'a str,
    /// The item's attributes that the user requested, followed by those of the liked item.
    pub attributes: Vec<&'a Attribute>,
    /// Whether the liked item has all of `attributes`.
    pub are_attributes_shared: bool,
    /// In order of preference.
    pub links: Vec<Link<'a>>,
    /// The amount of evidence, for choosing among liked items.
    pub strength: f32,
}

/// The attributes as text, grouped by their role in the sentence.
#[derive(Default)]
struct Phrases {
    /// "A horror film"
    subject: String,
    /// "about sharks"
    topic: Option<String>,
    /// From fields with yes/no questions: "directed by Ann Lee".
    credits: Vec<String>,
    /// From the other multi-select fields, used only if there is no other clause: "from the 1970s".
    fallbacks: Vec<String>,
}

impl Sentence<'_> {
    /// Returns a sentence such as "A horror film about sharks, directed by Ann Lee, and liked by
    /// fans of Jaws."
    pub fn format_reason(&self, must_name_liked_item: bool) -> Reason {
        let title = self.liked_title;
        let Phrases { subject, topic, credits: mut clauses, fallbacks } = self.build_phrases();
        // A topic already says what the themes are.
        let link = self
            .links
            .iter()
            .find(|&&link| link != Link::Themes || topic.is_none() || must_name_liked_item);
        let is_supported = link.is_some() || topic.is_some() || !clauses.is_empty();
        clauses.extend(link.map(|link| link.format_clause(title)));
        if !is_supported {
            clauses = fallbacks;
        }

        let mut text = match (topic, join_clauses(&clauses)) {
            (Some(topic), Some(clauses)) => format!("{subject} {topic}, {clauses}"),
            (Some(phrase), None) | (None, Some(phrase)) => format!("{subject} {phrase}"),
            (None, None) => subject,
        };
        if !is_supported && self.attributes.is_empty() {
            text += &format!(" with little evidence of a link to {title}");
        } else if !is_supported {
            text += &format!(", with little other evidence of a link to {title}");
        } else if link.is_none() && must_name_liked_item && self.are_attributes_shared {
            text += &format!(", like {title}");
        }
        if !text.ends_with(['.', '!', '?']) {
            text.push('.');
        }
        Reason { text, is_supported }
    }

    fn build_phrases(&self) -> Phrases {
        let item_schema = self.item_schema;
        let mut facets: Vec<Facet> =
            self.attributes.iter().map(|attribute| attribute.facet).collect();
        facets.sort_unstable();
        facets.dedup();

        let mut phrases = Phrases::default();
        let mut categories = Vec::new();
        let mut credited_names = Vec::new();
        for facet in facets.into_iter().filter(|&facet| facet != Facet::Topic) {
            // A person with several roles is named only in the first.
            let unnamed_values =
                self.iter_values(facet).filter(|value| !credited_names.contains(value));
            let values: Vec<&str> = unnamed_values.take(MAX_VALUES_PER_FACET).collect();
            let phrase = facet.format_phrase(&format_list(&values), item_schema);
            if is_adjectival(facet, item_schema) {
                categories = values;
            } else if facet.is_multi_select(item_schema) && !facet.is_category(item_schema) {
                phrases.fallbacks.push(phrase);
            } else if !values.is_empty() {
                phrases.credits.push(phrase);
                credited_names.extend(values);
            }
        }
        phrases.credits.truncate(MAX_CREDIT_PHRASES);

        let topics = self.select_topics(&categories);
        phrases.topic = (!topics.is_empty())
            .then(|| Facet::Topic.format_phrase(&format_list(&topics), item_schema));
        phrases.subject = format_subject(&categories, &item_schema.noun);
        phrases
    }

    fn iter_values(&self, facet: Facet) -> impl Iterator<Item = &str> {
        let attributes = self.attributes.iter().filter(move |attribute| attribute.facet == facet);
        attributes.map(|attribute| attribute.value.as_str())
    }

    /// Returns the leading topics, without those that repeat a category or that another implies.
    fn select_topics(&self, categories: &[&str]) -> Vec<&str> {
        let topics: Vec<&str> = self.iter_values(Facet::Topic).collect();
        let implied_topics: Vec<&str> =
            topics.iter().flat_map(|topic| list_broader_topics(topic)).collect();
        let is_informative = |topic: &&str| {
            !implied_topics.contains(topic)
                && !categories
                    .iter()
                    .any(|category| extract_terms(category) == extract_terms(topic))
        };
        topics.iter().copied().filter(is_informative).take(MAX_VALUES_PER_FACET).collect()
    }
}

impl Link<'_> {
    fn format_clause(self, title: &str) -> String {
        match self {
            Self::Audience { verb: None } => format!("liked by fans of {title}"),
            Self::Audience { verb: Some(verb) } => format!("{verb} by people who {verb} {title}"),
            Self::Themes => format!("with themes like those of {title}"),
            Self::Custom(name) => format!("close to {title} by {}", name.replace('_', " ")),
        }
    }
}

/// Whether the values of `facet` precede the noun, as genres do.
fn is_adjectival(facet: Facet, item_schema: &ItemSchema) -> bool {
    facet.is_category(item_schema)
        && facet.get_field(item_schema).is_some_and(|(_, field)| field.is_adjectival())
}

/// Returns "An adventure film". A category that contains `noun` replaces it: "A film noir".
fn format_subject(categories: &[&str], noun: &str) -> String {
    let categories: Vec<String> =
        categories.iter().map(|category| to_running_case(category)).collect();
    let noun_phrase =
        match categories.iter().find(|category| category.split(' ').any(|word| word == noun)) {
            Some(category) => category.clone(),
            None => format!("{} {noun}", format_list(&categories)).trim().to_owned(),
        };
    let article = if select_article(&noun_phrase) == "a" { "A" } else { "An" };
    format!("{article} {noun_phrase}")
}

/// Joins `clauses` with a serial comma, because a clause may itself contain "and".
fn join_clauses(clauses: &[String]) -> Option<String> {
    let (last, others) = clauses.split_last()?;
    Some(if others.is_empty() {
        last.clone()
    } else {
        format!("{}, and {last}", others.join(", "))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const GENRE: Facet = Facet::Field(0);
    const DIRECTOR: Facet = Facet::Field(1);
    const WRITER: Facet = Facet::Field(3);
    const YEAR: Facet = Facet::Field(4);

    fn format_reason(attributes: &[(Facet, &str)], links: &[Link], liked_count: usize) -> Reason {
        let attributes: Vec<_> = attributes
            .iter()
            .map(|&(facet, value)| Attribute { facet, value: value.into() })
            .collect();
        let sentence = Sentence {
            item_schema: &ItemSchema::films(),
            liked_title: "Jaws",
            attributes: attributes.iter().collect(),
            are_attributes_shared: true,
            links: links.into(),
            strength: 0.0,
        };
        sentence.format_reason(liked_count > 1)
    }

    #[test]
    fn reason_repeats_no_topic_or_person() {
        let attributes = [
            (Facet::Topic, "war"),
            (Facet::Topic, "crime"),
            (Facet::Topic, "a heist"),
            (GENRE, "War"),
            (DIRECTOR, "Ann Lee"),
            (WRITER, "Ann Lee"),
            (YEAR, "1970s"),
        ];
        let reason = format_reason(&attributes, &[Link::Themes], 1);
        assert_eq!(reason.text, "A war film about a heist, directed by Ann Lee.");
        assert!(reason.is_supported);
        let reason = format_reason(&attributes, &[], 2);
        assert_eq!(reason.text, "A war film about a heist, directed by Ann Lee, like Jaws.");
    }

    #[test]
    fn audience_clause_depends_on_feedback() {
        let format_audience = |verb| format_reason(&[], &[Link::Audience { verb }], 1).text;
        assert_eq!(format_audience(None), "A film liked by fans of Jaws.");
        assert_eq!(format_audience(Some("watched")), "A film watched by people who watched Jaws.");
    }

    #[test]
    fn reason_admits_little_evidence() {
        let reason = format_reason(&[(GENRE, "Film Noir"), (YEAR, "1970s")], &[], 1);
        assert_eq!(
            reason.text,
            "A film noir from the 1970s, with little other evidence of a link to Jaws."
        );
        assert!(!reason.is_supported);
        assert_eq!(
            format_reason(&[], &[], 1).text,
            "A film with little evidence of a link to Jaws."
        );
    }

    #[test]
    fn subject_keeps_acronyms_and_proper_words() {
        assert_eq!(format_subject(&["LGBT", "Sci-Fi"], "book"), "An LGBT and sci-fi book");
        assert_eq!(format_subject(&["Victorian Romance"], "book"), "A Victorian romance book");
    }
}
