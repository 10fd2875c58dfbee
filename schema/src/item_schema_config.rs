//! The `[pipelines.NAME.declaration]` settings, and their resolution to an [`ItemSchema`].

use std::{collections::BTreeMap, mem::discriminant};

use serde::{Deserialize, Serialize};

use crate::item_schema::{
    Field, ItemSchema, QuestionType, Term, TermKind,
    films::{DEFAULT_FIELD_NAMES, SET_FIELD_NAMES},
};

/// Column names that have another meaning in a file of items or records.
const RESERVED_NAMES: [&str; 11] = [
    "item_id", "imdb_id", "tmdb_id", "title", "source", "url", "licence", "synopsis", "outline",
    "awards", "ids",
];

/// The `declaration` table of a pipeline. The default resolves to [`ItemSchema::films`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ItemSchemaConfig {
    /// The singular noun for an item. For films, `fields` extends the built-in fields; for other
    /// items it replaces them.
    pub noun: Option<String>,
    /// What users did with an item, in the past tense, for texts about implicit feedback.
    pub verb: Option<String>,
    /// The name of the set field that categorises items.
    pub category: Option<String>,
    /// The fields, by name.
    pub fields: BTreeMap<String, FieldConfig>,
}

/// One entry of `declaration.fields`. The field is a set unless `window` or `labels` is given. A
/// field with the name of a built-in film field takes its defaults from that field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldConfig {
    /// Makes the field numeric. Similarity reaches 0 at this difference.
    pub window: Option<f32>,
    /// Makes the field ordinal, with these labels in ascending order.
    pub labels: Option<Vec<String>>,
    /// The field's weight in the provenance similarity. The default is 1.
    pub weight: Option<f32>,
    /// The template that follows the noun, with `{}` for the value, such as `by {}`.
    pub phrase: Option<String>,
    /// The prompt of a multiple-selection question, which replaces yes/no questions.
    pub question: Option<String>,
    /// If `false`, the dialogue never asks about the field.
    pub ask: Option<bool>,
}

impl ItemSchemaConfig {
    /// Validates the settings and applies defaults. The error names the invalid setting.
    pub fn resolve(&self) -> Result<ItemSchema, String> {
        let film_schema = ItemSchema::films();
        let mut schema = film_schema.clone();
        if let Some(noun) = &self.noun {
            schema.noun = noun.trim().into();
        }
        if schema.noun.is_empty() {
            return Err("`declaration.noun` is empty; set a singular noun, such as \"book\"".into());
        }

        let mut field_configs = self.fields.clone();
        if !schema.is_film_schema() {
            schema.terms.clear();
            if field_configs.is_empty() {
                for name in DEFAULT_FIELD_NAMES {
                    field_configs.insert(name.into(), FieldConfig::default());
                }
            }
        }

        for (name, field_config) in &field_configs {
            let term = field_config
                .resolve_term(name, &film_schema, &schema.noun)
                .map_err(|reason| format!("`declaration.fields.{name}`: {reason}"))?;
            remove_field(&mut schema.terms, name);
            if schema.terms.iter().any(|existing_term| existing_term.name == term.name) {
                return Err(format!(
                    "`declaration.fields.{name}`: `{name}` conflicts with the built-in term that combines a film's credits; choose another name"
                ));
            }
            schema.terms.push(term);
        }

        schema.category = self.resolve_category(&schema, &film_schema.category)?;
        Ok(schema)
    }

    /// Returns `verb`, or the default for `noun`.
    pub fn resolve_verb(&self, noun: &str) -> String {
        let default_verb = match noun.rsplit(' ').next().unwrap_or(noun) {
            "film" | "movie" | "show" | "series" | "episode" | "video" | "programme" | "title" => {
                "watched"
            }
            "book" | "audiobook" | "novel" | "comic" => "borrowed",
            "song" | "track" | "album" | "podcast" | "game" => "played",
            "article" | "story" | "paper" => "read",
            _ => "picked",
        };
        let verb = self.verb.as_deref().map(str::trim).filter(|verb| !verb.is_empty());
        verb.unwrap_or(default_verb).into()
    }

    /// Validates `category`. If it is unset, selects the first set field of `schema`, preferring
    /// `default_category` and then multiple-selection fields.
    fn resolve_category(
        &self,
        schema: &ItemSchema,
        default_category: &str,
    ) -> Result<String, String> {
        let mut set_fields: Vec<&Field> = schema
            .fields()
            .filter(|(term, _)| term.kind == TermKind::Set)
            .map(|(_, field)| field)
            .collect();
        set_fields.sort_by_key(|field| {
            let is_multi_select = matches!(field.question_type, QuestionType::MultiSelect(_));
            (field.name != default_category, !is_multi_select)
        });
        let set_names: Vec<&str> = set_fields.iter().map(|field| field.name.as_str()).collect();

        let Some(category) = self.category.as_deref() else {
            return Ok(set_names.first().copied().unwrap_or(default_category).into());
        };
        if !set_names.contains(&category) {
            return Err(format!(
                "`declaration.category` is `{category}`; name one of the fields that are sets: {}",
                set_names.join(", ")
            ));
        }
        Ok(category.into())
    }
}

/// Removes the field `name` from `terms`, and any term that is then empty.
fn remove_field(terms: &mut Vec<Term>, name: &str) {
    for term in terms.iter_mut() {
        term.fields.retain(|field| field.name != name);
    }
    terms.retain(|term| !term.fields.is_empty());
}

impl FieldConfig {
    /// Resolves the field `name` to a term that contains only that field.
    fn resolve_term(
        &self,
        name: &str,
        film_schema: &ItemSchema,
        noun: &str,
    ) -> Result<Term, String> {
        validate_field_name(name)?;
        let built_in_entry = film_schema.fields().find(|(_, field)| field.name == name);
        let built_in_field = built_in_entry.map(|(_, field)| field);
        let built_in_kind = match built_in_entry {
            Some((term, _)) => Some(&term.kind),
            None if SET_FIELD_NAMES.contains(&name) => Some(&TermKind::Set),
            None => None,
        };
        let kind = self.resolve_kind(built_in_kind)?;

        let weight = self.weight.unwrap_or(1.0);
        if !weight.is_finite() || weight < 0.0 {
            return Err(format!("`weight` must be finite and >= 0, got {weight}"));
        }

        let display_name = name.replace('_', " ");
        let phrase = self.resolve_phrase(built_in_field, &display_name)?;
        let question_type = if self.ask == Some(false) {
            QuestionType::Never
        } else if let Some(prompt) = &self.question {
            QuestionType::MultiSelect(prompt.clone())
        } else if let Some(field) = built_in_field
            && let QuestionType::MultiSelect(prompt) = &field.question_type
        {
            // The options are decades only under the built-in window.
            let unit = if kind.window() == Some(10.0) { "decades" } else { "years" };
            QuestionType::MultiSelect(
                prompt.replace("decades", unit).replace(&film_schema.noun, noun),
            )
        } else if kind == TermKind::Set {
            QuestionType::YesNo
        } else {
            QuestionType::MultiSelect(format!("What will do for {display_name}?"))
        };

        let field = Field { name: name.into(), phrase, question_type };
        Ok(Term { name: name.into(), kind, weight, fields: vec![field] })
    }

    fn resolve_kind(&self, built_in_kind: Option<&TermKind>) -> Result<TermKind, String> {
        let kind = match (self.window, &self.labels) {
            (None, None) => built_in_kind.cloned().unwrap_or(TermKind::Set),
            (Some(_), Some(_)) => return Err("set `window` or `labels`, not both".into()),
            (Some(window), None) => {
                if !window.is_finite() || window <= 0.0 {
                    return Err(format!("`window` must be finite and > 0, got {window}"));
                }
                TermKind::Number { window }
            }
            (None, Some(labels)) => {
                if labels.len() < 2 {
                    return Err(format!(
                        "`labels` must have at least 2 values, in ascending order, got {labels:?}"
                    ));
                }
                TermKind::Ordered { labels: labels.clone() }
            }
        };

        if let Some(built_in_kind) = built_in_kind
            && discriminant(built_in_kind) != discriminant(&kind)
        {
            let setting = if self.window.is_some() { "window" } else { "labels" };
            return Err(format!(
                "`{setting}` conflicts with the built-in field of this name, which is of another kind; choose another name"
            ));
        }
        Ok(kind)
    }

    fn resolve_phrase(
        &self,
        built_in_field: Option<&Field>,
        display_name: &str,
    ) -> Result<String, String> {
        let phrase = match (&self.phrase, built_in_field) {
            (Some(phrase), _) => phrase.clone(),
            (None, Some(field)) => field.phrase.clone(),
            (None, None) => format!("with {{}} for {display_name}"),
        };
        if !phrase.contains("{}") {
            return Err(format!(
                "`phrase` must contain `{{}}` for the value, as in \"by {{}}\", got {phrase:?}"
            ));
        }
        Ok(phrase)
    }
}

fn validate_field_name(name: &str) -> Result<(), String> {
    let is_snake_case = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    if name.is_empty() || !is_snake_case || RESERVED_NAMES.contains(&name) {
        return Err(format!(
            "a field name must consist of lower-case letters, digits and `_`, and must not be one of {}",
            RESERVED_NAMES.join(", ")
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve_with_field(
        noun: Option<&str>,
        name: &str,
        field_config: FieldConfig,
    ) -> Result<ItemSchema, String> {
        let fields = BTreeMap::from([(name.into(), field_config)]);
        ItemSchemaConfig { noun: noun.map(String::from), verb: None, category: None, fields }
            .resolve()
    }

    fn list_terms_with_studios(noun: Option<&str>) -> Vec<String> {
        let schema = resolve_with_field(noun, "studios", FieldConfig::default()).unwrap();
        schema.terms.into_iter().map(|term| term.name).collect()
    }

    #[test]
    fn default_config_resolves_to_film_schema() {
        assert_eq!(ItemSchemaConfig::default().resolve(), Ok(ItemSchema::films()));
    }

    #[test]
    fn only_films_keep_built_in_fields() {
        let film_terms = list_terms_with_studios(None);
        assert_eq!(film_terms, ["genres", "people", "year", "mpaa", "studios"]);
        assert_eq!(list_terms_with_studios(Some("game")), ["studios"]);
    }

    #[test]
    fn error_names_invalid_setting() {
        let defaults = FieldConfig::default;
        for (name, field_config, expected_text) in [
            ("pages", FieldConfig { window: Some(0.0), ..defaults() }, "`window`"),
            ("genres", FieldConfig { window: Some(1.0), ..defaults() }, "another kind"),
            ("authors", FieldConfig { phrase: Some("by".into()), ..defaults() }, "`phrase`"),
            ("title", defaults(), "lower-case"),
        ] {
            let error = resolve_with_field(Some("book"), name, field_config).unwrap_err();
            assert!(error.contains(name) && error.contains(expected_text), "{error}");
        }
    }
}
