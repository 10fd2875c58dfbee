//! The item schema of films, which is the default, and the canonical values of its fields.

use super::{Field, ItemSchema, QuestionType, Term, TermKind};

/// The MPAA ratings, from least to most restrictive.
pub const MPAA_RATINGS: [&str; 5] = ["G", "PG", "PG-13", "R", "NC-17"];

/// Each canonical genre, with its aliases as [`fold_text`](crate::text::fold_text) returns them.
pub const FILM_GENRES: &[(&str, &[&str])] = &[
    ("Action", &["action and adventure"]),
    ("Adventure", &["action and adventure"]),
    ("Animation", &["animated", "anime", "cartoon"]),
    ("Biography", &["biographical", "biopic"]),
    ("Comedy", &["romantic comedy", "comedy drama", "stand up"]),
    ("Crime", &[]),
    ("Documentary", &[]),
    ("Drama", &["comedy drama"]),
    ("Family", &["children", "children s", "childrens", "kids", "kids and family"]),
    ("Fantasy", &["sci fi and fantasy", "science fiction and fantasy"]),
    ("Film Noir", &["noir", "filmnoir"]),
    ("History", &["historical"]),
    ("Horror", &[]),
    ("Music", &[]),
    ("Musical", &["musical and performing arts"]),
    ("Mystery", &["mystery and thriller", "mystery and suspense"]),
    ("Romance", &["romantic", "romantic comedy"]),
    ("Science Fiction", &["sci fi", "scifi", "sci fi and fantasy", "science fiction and fantasy"]),
    ("Sport", &["sports", "sports and fitness"]),
    ("Thriller", &["suspense", "mystery and thriller", "mystery and suspense"]),
    ("War", &["war and politics"]),
    ("Western", &[]),
];

/// The fields that an item schema for other items has if its settings declare none.
pub(crate) const DEFAULT_FIELD_NAMES: [&str; 2] = ["genres", "year"];

/// The list columns of `records`. Any item schema that declares one must declare it as a set.
pub(crate) const SET_FIELD_NAMES: [&str; 7] =
    ["genres", "directors", "writers", "stars", "countries", "languages", "keywords"];

impl ItemSchema {
    /// Returns the item schema of films: the four equally weighted terms of the GURU paper.
    pub fn films() -> Self {
        let genres = create_multi_select_field("genres", "{}", "Which kinds of film appeal?");
        let people = vec![
            create_yes_no_field("directors", "directed by {}"),
            create_yes_no_field("stars", "starring {}"),
            create_yes_no_field("writers", "written by {}"),
        ];
        let year = create_multi_select_field("year", "from the {}", "Which decades will do?");
        let mpaa = create_multi_select_field("mpaa", "rated {}", "Which MPAA ratings will do?");
        let mpaa_labels = MPAA_RATINGS.map(String::from).into();

        Self {
            noun: "film".into(),
            category: "genres".into(),
            interaction_verb: None,
            terms: vec![
                create_term("genres", TermKind::Set, vec![genres]),
                create_term("people", TermKind::Set, people),
                create_term("year", TermKind::Number { window: 10.0 }, vec![year]),
                create_term("mpaa", TermKind::Ordered { labels: mpaa_labels }, vec![mpaa]),
            ],
        }
    }

    /// Whether the items are films, whose genres are normalised to [`FILM_GENRES`].
    pub fn is_film_schema(&self) -> bool {
        matches!(self.noun.as_str(), "film" | "movie")
    }
}

fn create_term(name: &str, kind: TermKind, fields: Vec<Field>) -> Term {
    Term { name: name.into(), kind, weight: 1.0, fields }
}

fn create_yes_no_field(name: &str, phrase: &str) -> Field {
    Field { name: name.into(), phrase: phrase.into(), question_type: QuestionType::YesNo }
}

fn create_multi_select_field(name: &str, phrase: &str, prompt: &str) -> Field {
    Field {
        name: name.into(),
        phrase: phrase.into(),
        question_type: QuestionType::MultiSelect(prompt.into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn serialised_term_keeps_manifest_keys() {
        let expected = json!({
            "name": "year",
            "kind": {"number": {"window": 10.0}},
            "weight": 1.0,
            "fields": [
                {"name": "year", "phrase": "from the {}", "ask": {"tick_any": "Which decades will do?"}}
            ],
        });
        assert_eq!(serde_json::to_value(&ItemSchema::films().terms[2]).unwrap(), expected);
    }
}
