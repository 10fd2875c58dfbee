//! The one-sentence reason for a recommendation. Every clause is checked against the lake.

mod audience;
mod comparison;
mod sentence;
mod shared_names;
mod spoilers;
mod themes;

use foldhash::HashMap;
use guru_lake::Result;
use guru_schema::{ItemId, Rationale, tables::get_item_rows};

use self::{
    audience::Fans,
    sentence::{Link, Sentence},
};
pub use self::{
    audience::{SharedAudience, compute_rating_range, group_ratings_by_item},
    comparison::{Comparison, SharedField},
    spoilers::Keywords,
    themes::select_key_tokens,
};
use crate::{
    attribute::Attribute,
    store::{Evidence, ItemReader},
};

/// Why an item is recommended.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Reason {
    /// One sentence.
    pub text: String,
    /// Whether more than a category or a number links the item to a liked one. If not, `text` says so.
    pub is_supported: bool,
}

/// Returns the reason for recommending each of `items` to a user who likes `liked_items` and has
/// asked for `requested_attributes`. Each reason refers to the liked item with the most evidence.
pub(crate) fn explain_items(
    reader: ItemReader,
    liked_items: &[ItemId],
    items: &[ItemId],
    requested_attributes: &[Attribute],
) -> Result<Vec<Reason>> {
    let all_items = [liked_items, items].concat();
    let (attributes, evidence) = reader
        .join_reads(|| reader.read_attributes(&all_items), || reader.read_evidence(&all_items));
    let explainer =
        Explainer { reader, attributes: attributes?, evidence: evidence?, requested_attributes };

    let mut best_sentences: Vec<Option<Sentence>> = items.iter().map(|_| None).collect();
    for &liked_item in liked_items {
        let fans = explainer.collect_fans(liked_item);
        for (&item, best_sentence) in items.iter().zip(&mut best_sentences) {
            let sentence = explainer.build_sentence(liked_item, &fans, item);
            if best_sentence.as_ref().is_none_or(|best| sentence.strength > best.strength) {
                *best_sentence = Some(sentence);
            }
        }
    }
    let must_name_liked_item = liked_items.len() > 1;
    let sentences = best_sentences.into_iter().flatten();
    Ok(sentences.map(|sentence| sentence.format_reason(must_name_liked_item)).collect())
}

/// Lists the custom rationales in whose graph the two `items` are adjacent.
fn list_adjacent_rationales(
    evidence: &Evidence,
    [item, other]: [ItemId; 2],
) -> impl Iterator<Item = Rationale> {
    let pair = (item.min(other), item.max(other));
    let graphs = evidence.custom_edges.iter().filter(move |(_, edges)| {
        edges.binary_search_by_key(&pair, |edge| (edge.src, edge.dst)).is_ok()
    });
    graphs.map(|&(rationale, _)| rationale)
}

/// The rows that one list's reasons are checked against.
struct Explainer<'a> {
    reader: ItemReader<'a>,
    attributes: HashMap<ItemId, Vec<Attribute>>,
    evidence: Evidence,
    requested_attributes: &'a [Attribute],
}

impl Explainer<'_> {
    fn collect_fans(&self, liked_item: ItemId) -> Fans<'_> {
        Fans::new(
            get_item_rows(&self.evidence.ratings, liked_item),
            self.evidence.rating_range,
            self.reader.item_schema.interaction_verb.as_deref(),
        )
    }

    fn build_sentence<'a>(
        &'a self,
        liked_item: ItemId,
        fans: &Fans<'a>,
        item: ItemId,
    ) -> Sentence<'a> {
        let item_attributes = &self.attributes[&item];
        let liked_attributes = &self.attributes[&liked_item];
        let requested = self.requested_attributes.iter();
        let shared = liked_attributes.iter().filter(|a| !self.requested_attributes.contains(a));
        let attributes: Vec<&Attribute> = requested
            .chain(shared)
            .filter(|attribute| item_attributes.contains(attribute))
            .collect();

        let mut links = Vec::new();
        let mut strength = 0.0;
        if let Some(overlap) = fans.measure_overlap(get_item_rows(&self.evidence.ratings, item)) {
            links.push(Link::Audience { verb: fans.verb });
            strength += 1.0 + 4.0 * overlap;
        }
        for rationale in list_adjacent_rationales(&self.evidence, [liked_item, item]) {
            links.push(Link::Custom(rationale.name()));
            strength += 1.0;
        }
        let key_tokens = [liked_item, item].map(|id| get_item_rows(&self.evidence.key_tokens, id));
        if let [[liked_tokens], [item_tokens]] = key_tokens
            && let Some(similarity) = themes::measure_similarity(liked_tokens, item_tokens)
        {
            links.push(Link::Themes);
            strength += 1.0 + 4.0 * similarity;
        }

        let item_schema = self.reader.item_schema;
        for attribute in attributes.iter().filter(|attribute| liked_attributes.contains(attribute))
        {
            strength += if attribute.facet.is_multi_select(item_schema) { 0.2 } else { 1.0 };
        }
        Sentence {
            item_schema,
            liked_title: self.reader.titles.get_title_text(liked_item),
            are_attributes_shared: attributes.iter().all(|a| liked_attributes.contains(a)),
            attributes,
            links,
            strength,
        }
    }
}
