//! The initial candidates of a dialogue, with their families and attributes.

use std::collections::BTreeMap;

use compact_str::CompactString;
use foldhash::HashMap;
use guru_lake::Result;
use guru_schema::{ItemId, tables::Member};

use super::{
    Settings,
    profile::load_profiles,
    ranking::{RankedItem, append_items, compute_relevances},
};
use crate::{
    attribute::Attribute,
    store::{FamilyMembers, ItemReader},
};

/// A ranking that is shorter than this is extended to it with members of the liked items' families.
pub(crate) const MIN_RANKED_PROSPECTS: usize = 50;
/// In a larger catalogue, a popular item is in thousands of families.
const MAX_ITEM_COUNT_FOR_ALL_FAMILIES: usize = 20_000;
/// The exponent of an item's rating count in [`Prospect::familiarity`].
const FAMILIARITY_EXPONENT: f32 = 0.25;

/// An item that may be recommended.
#[derive(Clone, Debug, Default)]
pub(super) struct Prospect {
    pub item: ItemId,
    pub title: String,
    /// The attributes that a question may be about, as sorted indices into
    /// [`ProspectSet::attributes`].
    pub attribute_indices: Vec<u32>,
    /// The credits that are too minor to ask about, likewise. An answer still applies to them.
    pub minor_credit_indices: Vec<u32>,
    /// The sorted terms of the item's topics, category, keywords, title and premise.
    pub terms: Vec<CompactString>,
    /// The sorted indices of the item's families, among all that contain a liked item.
    pub family_indices: Vec<u32>,
    /// See [`compute_relevances`].
    pub relevance: f32,
    /// Grows slowly with the item's rating count, up to that of the liked items, so that the fan of
    /// an obscure item is not given blockbusters.
    pub familiarity: f32,
    /// See [`RankedItem::is_in_liked_series`].
    pub is_in_liked_series: bool,
}

impl Prospect {
    pub fn has_attribute(&self, attribute_index: u32) -> bool {
        self.attribute_indices.binary_search(&attribute_index).is_ok()
    }
}

/// A family that contains a liked item.
#[derive(Clone, Debug)]
pub(super) struct Family {
    /// The members that are prospects, as indices into [`ProspectSet::items`].
    pub members: Vec<u32>,
    /// Initially the liked items' mean edge weight in the family. Answers raise or lower it.
    pub utility: f32,
}

/// The part of a dialogue that answers do not change.
#[derive(Debug, Default)]
pub(super) struct ProspectSet {
    /// The starter, followed by the other items that the user liked.
    pub liked_items: Vec<ItemId>,
    /// In descending order of relevance.
    pub items: Vec<Prospect>,
    /// The distinct attributes of the liked items, in their stored order, and then of the
    /// prospects.
    pub attributes: Vec<Attribute>,
    pub liked_attribute_count: usize,
}

impl ProspectSet {
    /// Returns the prospects of `liked_items`, and the families that have any of them. Under the
    /// paper's procedure `ranking` is empty, and every member of those families is a prospect.
    pub fn load(
        reader: ItemReader,
        settings: &Settings,
        liked_items: &[ItemId],
        mut ranking: Vec<RankedItem>,
    ) -> Result<(Self, Vec<Family>)> {
        let member_rows = read_liked_families(reader, liked_items, &ranking)?;

        let ranked_count = ranking.len();
        if ranked_count < MIN_RANKED_PROSPECTS {
            append_items(&mut ranking, member_rows.values().flatten().map(|row| row.item_id));
        }
        reader.titles.load_items(ranking.iter().map(|entry| entry.item))?;
        let mut builder = ProspectSetBuilder::new(reader, liked_items);
        for (index, (entry, relevance)) in
            ranking.iter().zip(compute_relevances(&ranking)).enumerate()
        {
            let is_full = index >= ranked_count && builder.prospects.len() >= MIN_RANKED_PROSPECTS;
            if settings.ranked_picks && is_full {
                break;
            }
            builder.insert_prospect(entry, relevance);
        }
        let families = builder.build_families(&member_rows, settings.level_rationales);

        let mut prospects =
            Self { liked_items: liked_items.into(), items: builder.prospects, ..Self::default() };
        prospects.load_attributes(reader)?;
        Ok((prospects, families))
    }

    fn load_attributes(&mut self, reader: ItemReader) -> Result<()> {
        let mut items = self.liked_items.clone();
        items.extend(self.items.iter().map(|prospect| prospect.item));
        let mut profiles = load_profiles(reader, &items)?;

        let mut interner = AttributeInterner::default();
        for item in &self.liked_items {
            interner.intern_all(profiles.remove(item).unwrap_or_default().attributes);
        }
        self.liked_attribute_count = interner.attributes.len();
        for prospect in &mut self.items {
            let profile = profiles.remove(&prospect.item).unwrap_or_default();
            prospect.attribute_indices = interner.intern_all(profile.attributes);
            prospect.minor_credit_indices = interner.intern_all(profile.minor_credits);
            prospect.terms = profile.terms;
        }
        self.attributes = interner.attributes;
        Ok(())
    }
}

/// Returns the families that contain one of `liked_items`. With a long `ranking` they only spread
/// the picks, for which a large catalogue takes those whose seed is liked or ranks high.
fn read_liked_families(
    reader: ItemReader,
    liked_items: &[ItemId],
    ranking: &[RankedItem],
) -> Result<FamilyMembers> {
    if let Some(first_entries) = ranking.get(..MIN_RANKED_PROSPECTS)
        && reader.titles.item_count() > MAX_ITEM_COUNT_FOR_ALL_FAMILIES
    {
        let seeds = first_entries.iter().map(|entry| entry.item).chain(liked_items.iter().copied());
        return reader.read_families_by_seed(seeds, liked_items);
    }
    let mut families = FamilyMembers::new();
    for &item in liked_items {
        families.extend(reader.read_families(item)?);
    }
    Ok(families)
}

/// Assigns each distinct item a prospect index.
struct ProspectSetBuilder<'a> {
    reader: ItemReader<'a>,
    liked_items: &'a [ItemId],
    /// The highest rating count of a liked item.
    liked_rating_count: i32,
    prospects: Vec<Prospect>,
    /// All items with one IMDb id have the same index.
    indices_by_item: HashMap<ItemId, u32>,
    indices_by_imdb_id: HashMap<&'a str, u32>,
}

impl<'a> ProspectSetBuilder<'a> {
    fn new(reader: ItemReader<'a>, liked_items: &'a [ItemId]) -> Self {
        let rating_counts = liked_items.iter().map(|&item| reader.titles.rating_count(item));
        Self {
            reader,
            liked_items,
            liked_rating_count: rating_counts.max().unwrap_or_default(),
            prospects: Vec::new(),
            indices_by_item: HashMap::default(),
            indices_by_imdb_id: HashMap::default(),
        }
    }

    /// Adds the item of `entry`, unless it is unavailable, has no title, or is a liked item, a
    /// prospect or a duplicate of either.
    fn insert_prospect(&mut self, entry: &RankedItem, relevance: f32) {
        let item = entry.item;
        if self.indices_by_item.contains_key(&item) || !self.reader.is_available(item) {
            return;
        }
        let titles = self.reader.titles;
        let Some(title) = titles.get(item) else { return };
        if self.liked_items.iter().any(|&other| titles.is_same_item(item, other)) {
            return;
        }

        let next_index = self.prospects.len() as u32;
        let index = match title.imdb_id.as_deref() {
            Some(imdb_id) => *self.indices_by_imdb_id.entry(imdb_id).or_insert(next_index),
            None => next_index,
        };
        self.indices_by_item.insert(item, index);
        if index == next_index {
            let rating_count = titles.rating_count(item).min(self.liked_rating_count);
            self.prospects.push(Prospect {
                item,
                title: title.title.clone(),
                relevance,
                familiarity: (1.0 + rating_count as f32).powf(FAMILIARITY_EXPONENT),
                is_in_liked_series: entry.is_in_liked_series,
                ..Prospect::default()
            });
        }
    }

    /// Returns the families of `member_rows` that have a prospect, and records them in their
    /// members. With `normalise_utility`, each rationale's maximum utility is 1.
    fn build_families(
        &mut self,
        member_rows: &FamilyMembers,
        normalise_utility: bool,
    ) -> Vec<Family> {
        let mut max_utilities = BTreeMap::new();
        for ((rationale, _), rows) in member_rows {
            let max_utility = max_utilities.entry(rationale).or_insert(f32::MIN_POSITIVE);
            *max_utility = self.compute_utility(rows).max(*max_utility);
        }

        let mut families = Vec::new();
        for ((rationale, _), rows) in member_rows {
            let mut members: Vec<u32> = rows
                .iter()
                .filter_map(|row| self.indices_by_item.get(&row.item_id).copied())
                .collect();
            members.sort_unstable();
            members.dedup();
            if members.is_empty() {
                continue;
            }
            for &member in &members {
                self.prospects[member as usize].family_indices.push(families.len() as u32);
            }
            let divisor = if normalise_utility { max_utilities[rationale] } else { 1.0 };
            families.push(Family { members, utility: self.compute_utility(rows) / divisor });
        }
        families
    }

    /// Returns the mean, over the liked items, of their mean edge weight among `members`. A liked
    /// item that is not a member counts as 0.
    fn compute_utility(&self, members: &[Member]) -> f32 {
        let liked_rows = members.iter().filter(|row| self.liked_items.contains(&row.item_id));
        liked_rows.map(|row| row.mean_weight).sum::<f32>() / self.liked_items.len() as f32
    }
}

/// Assigns consecutive indices to distinct attributes.
#[derive(Default)]
struct AttributeInterner {
    attributes: Vec<Attribute>,
    indices: HashMap<Attribute, u32>,
}

impl AttributeInterner {
    /// Returns the sorted, distinct indices of `attributes`.
    fn intern_all(&mut self, attributes: Vec<Attribute>) -> Vec<u32> {
        let mut indices: Vec<u32> =
            attributes.into_iter().map(|attribute| self.intern_attribute(attribute)).collect();
        indices.sort_unstable();
        indices.dedup();
        indices
    }

    fn intern_attribute(&mut self, attribute: Attribute) -> u32 {
        *self.indices.entry(attribute).or_insert_with_key(|attribute| {
            self.attributes.push(attribute.clone());
            self.attributes.len() as u32 - 1
        })
    }
}
