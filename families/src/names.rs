//! Names a family after the descriptors that are far more frequent among its members than in the
//! catalogue: `1980s slasher horror`, `1950s thriller directed by Alfred Hitchcock`.

use foldhash::HashMap;
use guru_schema::{
    ItemId, ItemIndex,
    item_schema::ItemSchema,
    tables::{FactValue, Topics},
};
use guru_vectors::dense::prefetch;

use crate::descriptors::{Descriptor, DescriptorIndex, DescriptorKind};

/// The minimum ratio of a descriptor's share of a family to its share of the catalogue.
const MIN_LIFT: f64 = 1.25;
/// The lowest result of [`get_min_share`].
const MIN_SPARSE_SHARE: f64 = 1.0 / 3.0;
/// A keyword precedes a category only if this share of the keyword's items have that category.
/// This excludes keywords about the production, such as `sequel`.
const MIN_KEYWORD_CONCENTRATION: f64 = 0.75;

/// A reusable buffer for the number of a family's members that have each descriptor.
pub(crate) type DescriptorCounts = HashMap<u32, u32>;

/// Builds the names of the families of one catalogue.
pub struct FamilyNamer {
    index: DescriptorIndex,
    /// The text in place of a category.
    plural_noun: String,
}

impl FamilyNamer {
    /// `items` is the whole catalogue, with which each family is contrasted.
    pub fn new(
        items: ItemIndex,
        facts: &[FactValue],
        topics: &[Topics],
        schema: &ItemSchema,
    ) -> Self {
        let index = DescriptorIndex::new(items, facts, topics, schema);
        Self { index, plural_noun: format!("{}s", schema.noun) }
    }

    pub(crate) fn build_name(&self, members: &[ItemId], counts: &mut DescriptorCounts) -> String {
        let ranked_indices = self.rank_descriptors(members, counts);
        let list_descriptors = |kind| {
            let descriptors = ranked_indices
                .iter()
                .map(|&index| (index, &self.index.descriptors[index as usize]));
            descriptors.filter(move |(_, descriptor)| descriptor.kind == kind)
        };
        let find_text =
            |kind| list_descriptors(kind).next().map(|(_, descriptor)| &*descriptor.text);

        let mut words = Vec::from_iter(find_text(DescriptorKind::Decade));
        let mut topic = find_text(DescriptorKind::Topic);
        let mut categories = list_descriptors(DescriptorKind::Category);
        if let Some((category_index, category)) = categories.next() {
            let is_distinct = |other: &&Descriptor| !overlaps(&other.text, &category.text);
            let keyword = list_descriptors(DescriptorKind::Keyword)
                .map(|(_, keyword)| keyword)
                .filter(is_distinct)
                .find(|keyword| self.is_concentrated_in(keyword, category_index));
            if let Some(keyword) = keyword {
                // The topic would usually repeat the keyword: `zombie horror about zombies`.
                topic = None;
                words.extend([&*keyword.text, &category.text]);
            } else {
                // The more distinctive category qualifies the other: `crime thriller`.
                let other_category = categories.map(|(_, other)| other).find(is_distinct);
                words.push(&category.text);
                words.extend(other_category.map(|other| &*other.text));
            }
        } else {
            words.push(&self.plural_noun);
        }

        let topic = topic.filter(|topic| !words.iter().any(|word| overlaps(topic, word)));
        words.extend(topic);
        words.extend(find_text(DescriptorKind::Credit));
        if words == [&self.plural_noun] {
            words.insert(0, "assorted");
        }
        words.join(" ")
    }

    /// Returns the descriptors that are typical of `members`, in descending order of their
    /// contribution to the Kullback-Leibler divergence of the family from the catalogue.
    fn rank_descriptors(&self, members: &[ItemId], counts: &mut DescriptorCounts) -> Vec<u32> {
        let DescriptorIndex { items, descriptors, descriptors_by_item } = &self.index;
        let positions = members.iter().filter_map(|&member| items.position(member));
        let rows = positions.map(|position| descriptors_by_item.row(position));
        rows.clone().for_each(prefetch);
        for entry in rows.flatten() {
            *counts.entry(entry.column).or_default() += 1;
        }

        // Most descriptors are too rare for any kind, and loading one costs a cache miss.
        let min_count = (members.len() as f64 * MIN_SPARSE_SHARE).floor().max(2.0) as u32;
        let mut scored_indices = Vec::new();
        for (index, count) in counts.drain().filter(|&(_, count)| count >= min_count) {
            let descriptor = &descriptors[index as usize];
            if count < get_min_count(descriptor.kind) {
                continue;
            }
            let share = f64::from(count) / members.len() as f64;
            let lift = share * items.len() as f64 / f64::from(descriptor.item_count);
            if share >= get_min_share(descriptor.kind) && lift >= MIN_LIFT {
                scored_indices.push((share * lift.ln(), index));
            }
        }
        scored_indices.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        scored_indices.into_iter().map(|(_, index)| index).collect()
    }

    fn is_concentrated_in(&self, keyword: &Descriptor, category_index: u32) -> bool {
        let categories = keyword.dominant_categories.get_or_init(|| {
            let mut counts = DescriptorCounts::default();
            for &item in &keyword.items {
                for entry in self.index.descriptors_by_item.row(item as usize) {
                    *counts.entry(entry.column).or_default() += 1;
                }
            }
            let min_count = MIN_KEYWORD_CONCENTRATION * f64::from(keyword.item_count);
            counts.retain(|_, &mut count| f64::from(count) >= min_count);
            counts.into_keys().collect()
        });
        categories.contains(&category_index)
    }
}

/// Returns the number of members that must have a descriptor of `kind`. Items have so many keywords
/// that two often share one by chance.
fn get_min_count(kind: DescriptorKind) -> u32 {
    if kind == DescriptorKind::Keyword { 3 } else { 2 }
}

/// Returns the share of the members that must have a descriptor of `kind`. Keywords and topics are
/// recorded for only some of the items that they apply to.
fn get_min_share(kind: DescriptorKind) -> f64 {
    match kind {
        DescriptorKind::Decade | DescriptorKind::Category => 0.6,
        DescriptorKind::Credit => 0.5,
        DescriptorKind::Keyword | DescriptorKind::Topic => MIN_SPARSE_SHARE,
    }
}

fn overlaps(text: &str, other_text: &str) -> bool {
    text.contains(other_text) || other_text.contains(text)
}
