//! The summary of an item that lists display.

use guru_recommend::SynopsisSummary;
use guru_schema::{
    ItemId,
    item_schema::{ItemSchema, QuestionType},
    tables::FactValue,
    wording::format_list,
};

use crate::{http_error::Result, snapshot::LoadedSnapshot};

const MAX_BYLINE_CATEGORIES: usize = 3;
const MAX_BYLINE_CREATORS: usize = 2;

pub struct Card {
    pub item_id: ItemId,
    pub title: String,
    pub year: Option<i32>,
    /// Categories and creators, such as "Comedy, Romance · directed by Nora Ephron".
    pub byline: String,
    pub summary: SynopsisSummary,
}

impl Card {
    pub fn load(snapshot: &LoadedSnapshot, item_id: ItemId) -> Result<Self> {
        let recommender = &snapshot.recommender;
        let title = snapshot.require_item(item_id)?;
        let facts = recommender.read_facts([item_id])?;
        Ok(Self {
            item_id,
            title: title.title.clone(),
            year: title.year,
            byline: format_byline(&recommender.item_schema, &facts),
            summary: recommender.read_summary(item_id)?,
        })
    }

    pub fn load_all(snapshot: &LoadedSnapshot, item_ids: &[ItemId]) -> Result<Vec<Self>> {
        item_ids.iter().map(|&item_id| Self::load(snapshot, item_id)).collect()
    }
}

fn format_byline(item_schema: &ItemSchema, facts: &[FactValue]) -> String {
    let mut phrases = Vec::new();
    let categories = list_values(facts, &item_schema.category, MAX_BYLINE_CATEGORIES).join(", ");
    if !categories.is_empty() {
        phrases.push(categories);
    }

    // The creators are the values of the first non-empty field that has yes/no questions.
    for (_, field) in item_schema.fields() {
        if field.question_type != QuestionType::YesNo || field.name == item_schema.category {
            continue;
        }
        let creators = list_values(facts, &field.name, MAX_BYLINE_CREATORS);
        if !creators.is_empty() {
            phrases.push(field.phrase.replace("{}", &format_list(&creators)));
            break;
        }
    }
    phrases.join(" · ")
}

fn list_values<'a>(facts: &'a [FactValue], field_name: &str, limit: usize) -> Vec<&'a str> {
    facts
        .iter()
        .filter(|fact| fact.field == field_name)
        .map(|fact| fact.value.as_str())
        .take(limit)
        .collect()
}
