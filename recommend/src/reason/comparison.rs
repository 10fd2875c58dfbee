//! Everything that two items have in common, of which a reason states only the strongest part.

use guru_lake::Result;
use guru_schema::{
    ItemId, Rationale,
    item_schema::{ItemSchema, TermKind},
    tables::{FactValue, NAMES, get_item_rows},
};

use super::{
    audience::{Fans, SharedAudience},
    list_adjacent_rationales,
    shared_names::list_shared_names,
    spoilers::Keywords,
    themes,
};
use crate::Recommender;

/// The result of [`Recommender::compare_items`].
#[derive(Debug)]
pub struct Comparison {
    /// The shared topics, as phrases that follow "about".
    pub topics: Vec<String>,
    /// The characters and places that both premises name.
    pub names: Vec<String>,
    /// Whether the synopses share several distinctive words.
    pub has_similar_synopses: bool,
    /// The shared keywords.
    pub keywords: Keywords,
    /// The other fields in which the items agree, in the order of the item schema.
    pub fields: Vec<SharedField>,
    /// The names that the items credit only in different fields, such as a star who also directs.
    pub cross_credits: Vec<String>,
    /// The users who rated both.
    pub audience: SharedAudience,
    /// The custom rationales in whose graph the items are adjacent.
    pub custom_rationales: Vec<Rationale>,
}

/// A field in which two items agree.
#[derive(Debug, PartialEq)]
pub struct SharedField {
    /// The field's name.
    pub name: String,
    /// The values that both have or, for unequal numbers within the field's window, each item's.
    pub values: Vec<String>,
}

impl Recommender {
    /// Lists what `items` share. It reads only their rows.
    pub fn compare_items(&self, items: [ItemId; 2]) -> Result<Comparison> {
        let reader = self.as_reader();
        let evidence = reader.read_evidence(&items)?;
        let facts = [self.read_facts([items[0]])?, self.read_facts([items[1]])?];
        let facts = facts.each_ref().map(Vec::as_slice);

        let mut fields = list_shared_fields(facts, &self.item_schema);
        let cross_credits = list_cross_credits(facts, &fields, &self.item_schema);
        let keyword_fields = fields.extract_if(.., |field| field.name == ItemSchema::KEYWORD_FIELD);
        let keywords = keyword_fields.flat_map(|field| field.values).collect();

        let topic_rows = reader.read_topics(&items)?;
        let [topics, other_topics] = items.map(|item| {
            let rows = topic_rows.iter().filter(|row| row.item_id == item);
            rows.flat_map(|row| &row.topics).collect::<Vec<_>>()
        });
        let shared_topics = topics.iter().filter(|topic| other_topics.contains(topic));

        let has_similar_synopses = match items.map(|id| get_item_rows(&evidence.key_tokens, id)) {
            [[tokens], [other_tokens]] => {
                themes::measure_similarity(tokens, other_tokens).is_some()
            }
            _ => false,
        };
        let [ratings, other_ratings] = items.map(|item| get_item_rows(&evidence.ratings, item));
        let verb = self.item_schema.interaction_verb.as_deref();
        let fans = Fans::new(ratings, evidence.rating_range, verb);

        Ok(Comparison {
            topics: shared_topics.map(ToString::to_string).collect(),
            names: self.find_shared_names(items)?,
            has_similar_synopses,
            keywords: self.split_keywords(&items, keywords)?,
            fields,
            cross_credits,
            audience: fans.count_shared_users([ratings, other_ratings]),
            custom_rationales: list_adjacent_rationales(&evidence, items).collect(),
        })
    }

    fn find_shared_names(&self, items: [ItemId; 2]) -> Result<Vec<String>> {
        let rows = self.snapshot.lookup(NAMES, "item_id", items)?;
        let is_name = |word: &str| {
            items
                .iter()
                .all(|&item| rows.iter().any(|row| row.item_id == item && row.token == word))
        };
        let summaries = self.read_summaries(&items)?;
        let premises = [0, 1].map(|index| summaries[index].short.as_deref().unwrap_or_default());
        Ok(list_shared_names(premises, is_name))
    }
}

fn list_shared_fields(
    [facts, other_facts]: [&[FactValue]; 2],
    item_schema: &ItemSchema,
) -> Vec<SharedField> {
    let mut fields = Vec::new();
    for rows in facts.chunk_by(|a, b| a.field == b.field) {
        let name = rows[0].field.as_str();
        let other_rows = other_facts.iter().filter(|fact| fact.field == name);
        let other_values: Vec<&str> = other_rows.map(|fact| fact.value.as_str()).collect();
        let mut values: Vec<&str> = rows.iter().map(|fact| fact.value.as_str()).collect();
        if let ([value], [other_value]) = (&values[..], &other_values[..])
            && item_schema
                .get_field_kind(name)
                .is_some_and(|kind| is_near(kind, value, other_value))
        {
            values.push(other_value);
        } else {
            values.retain(|value| other_values.contains(value));
        }
        if !values.is_empty() {
            let values = values.into_iter().map(String::from).collect();
            fields.push(SharedField { name: name.into(), values });
        }
    }
    fields.sort_by_key(|shared| {
        item_schema.fields().position(|(_, field)| field.name == shared.name).unwrap_or(usize::MAX)
    });
    fields
}

/// Whether two values are unequal numbers within the window of `kind`.
fn is_near(kind: &TermKind, value: &str, other_value: &str) -> bool {
    let TermKind::Number { window } = kind else { return false };
    let positions = kind.position(value).zip(kind.position(other_value));
    positions.is_some_and(|(a, b)| a != b && (a - b).abs() < *window)
}

/// Lists the values that both items have within one term of several fields, except those in
/// `shared_fields`.
fn list_cross_credits(
    facts: [&[FactValue]; 2],
    shared_fields: &[SharedField],
    item_schema: &ItemSchema,
) -> Vec<String> {
    let mut names = Vec::new();
    for term in item_schema.terms.iter().filter(|term| term.fields.len() > 1) {
        let is_in_term = |fact: &&FactValue| term.fields.iter().any(|f| f.name == fact.field);
        for fact in facts[0].iter().filter(is_in_term) {
            let name = fact.value.to_string();
            if facts[1].iter().filter(is_in_term).any(|other| other.value == name)
                && !shared_fields.iter().any(|field| field.values.contains(&name))
                && !names.contains(&name)
            {
                names.push(name);
            }
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_facts(values: &[(&str, &str)]) -> Vec<FactValue> {
        let build_fact = |&(field, value): &(&str, &str)| FactValue {
            item_id: ItemId(1),
            field: field.into(),
            position: 0,
            value: value.into(),
        };
        values.iter().map(build_fact).collect()
    }

    #[test]
    fn lists_equal_values_near_numbers_and_names_in_different_roles() {
        let item_schema = ItemSchema::films();
        let facts = build_facts(&[
            ("directors", "Ann Lee"),
            ("genres", "War"),
            ("genres", "Drama"),
            ("mpaa", "R"),
            ("stars", "Bo Ray"),
            ("year", "1999"),
        ]);
        let other_facts = build_facts(&[
            ("genres", "Drama"),
            ("mpaa", "PG-13"),
            ("stars", "Ann Lee"),
            ("stars", "Bo Ray"),
            ("year", "2001"),
        ]);

        let fields = list_shared_fields([&facts, &other_facts], &item_schema);
        let lines = fields.iter().map(|field| format!("{} {}", field.name, field.values.join("/")));
        assert_eq!(Vec::from_iter(lines), ["genres Drama", "stars Bo Ray", "year 1999/2001"]);
        assert_eq!(list_cross_credits([&facts, &other_facts], &fields, &item_schema), ["Ann Lee"]);
        let distant_facts = build_facts(&[("year", "1989")]);
        assert_eq!(list_shared_fields([&facts, &distant_facts], &item_schema), []);
    }
}
