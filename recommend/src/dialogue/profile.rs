//! Reading what a dialogue needs to know about each item.

use compact_str::CompactString;
use foldhash::HashMap;
use guru_lake::Result;
use guru_schema::{
    ItemId,
    tables::{FactValue, get_item_rows},
};
use guru_text::extract_terms;
use rayon::prelude::*;

use crate::{
    attribute::{Attribute, Facet, is_minor_credit, is_thematic_field},
    store::ItemReader,
};

/// One item's attributes and terms, as described in [`Prospect`](super::Prospect).
#[derive(Default)]
pub(super) struct Profile {
    pub attributes: Vec<Attribute>,
    pub minor_credits: Vec<Attribute>,
    pub terms: Vec<CompactString>,
}

/// Returns the profile of each of `items`.
pub(super) fn load_profiles(
    reader: ItemReader,
    items: &[ItemId],
) -> Result<HashMap<ItemId, Profile>> {
    let (topics, facts) =
        rayon::join(|| reader.read_topics(items), || reader.read_facts(items.iter().copied()));
    let topics = topics?;
    let facts = facts?;
    let has_stored_terms = topics.iter().all(|row| row.terms.is_some());

    let mut profiles: HashMap<ItemId, Profile> =
        items.iter().map(|&item| (item, Profile::default())).collect();
    for row in topics {
        let profile = profiles.entry(row.item_id).or_default();
        profile.terms = row.terms.unwrap_or_default();
        profile.attributes =
            row.topics.into_iter().map(|value| Attribute { facet: Facet::Topic, value }).collect();
    }
    derive_missing_terms(reader, &mut profiles, &facts, !has_stored_terms)?;

    for fact in facts {
        let profile = profiles.entry(fact.item_id).or_default();
        let position = fact.position;
        let Some(attribute) = Attribute::from_any_fact(fact, reader.item_schema) else { continue };
        if is_minor_credit(attribute.facet, position, reader.item_schema) {
            profile.minor_credits.push(attribute);
        } else {
            profile.attributes.push(attribute);
        }
    }
    Ok(profiles)
}

/// Computes the terms of the `profiles` that have none: those of items without a row in `topics`,
/// and all in a snapshot that predates `topics.terms`. Only the latter need `read_premises`.
/// `profiles` must have no attributes but topics, and `facts` must be sorted by item.
fn derive_missing_terms(
    reader: ItemReader,
    profiles: &mut HashMap<ItemId, Profile>,
    facts: &[FactValue],
    read_premises: bool,
) -> Result<()> {
    let (items, mut profiles): (Vec<ItemId>, Vec<&mut Profile>) = profiles
        .iter_mut()
        .filter(|(_, profile)| profile.terms.is_empty())
        .map(|(&item, profile)| (item, profile))
        .unzip();
    let summaries = if read_premises { reader.read_summaries(&items)? } else { Vec::new() };

    profiles.par_iter_mut().zip(&items).enumerate().for_each(|(index, (profile, &item))| {
        let thematic_values = get_item_rows(facts, item)
            .iter()
            .filter(|fact| is_thematic_field(&fact.field, reader.item_schema))
            .map(|fact| fact.value.as_str());
        let topics = profile.attributes.iter().map(|attribute| attribute.value.as_str());
        let premise = summaries.get(index).and_then(|summary| summary.short.as_deref());
        let texts = topics.chain(thematic_values).chain([reader.titles.get_title_text(item)]);
        profile.terms = texts.chain(premise).flat_map(extract_terms).collect();
        profile.terms.sort_unstable();
    });
    Ok(())
}
