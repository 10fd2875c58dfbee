//! What may be asked next, and how it is worded. Both procedures select among these questions.

use compact_str::CompactString;
use guru_schema::{item_schema::TermKind, wording::select_article};
use guru_text::{extract_terms, find_topics_in_label, list_broader_topics};

use super::{Dialogue, Question};
use crate::attribute::{Attribute, Facet};

/// The maximum number of options in a question.
pub(super) const MAX_OPTIONS: usize = 10;
/// Two yes/no questions are the same in other words if the prospects that they cover have at least
/// this Jaccard coefficient, as those of two brothers who write together do.
const MIN_REPEAT_OVERLAP: f32 = 0.6;

impl Dialogue {
    pub(super) fn get_attribute(&self, attribute_index: u32) -> &Attribute {
        &self.prospects.attributes[attribute_index as usize]
    }

    /// Returns, for each attribute, the number of remaining prospects that list it.
    pub(super) fn count_prospects_by_attribute(&self) -> Vec<usize> {
        let mut counts = vec![0; self.prospects.attributes.len()];
        for &index in self.iter_remaining().flat_map(|(_, prospect)| &prospect.attribute_indices) {
            counts[index as usize] += 1;
        }
        counts
    }

    /// Whether the attribute is a topic or a credit of a liked item.
    pub(super) fn is_emphasised(&self, attribute_index: u32) -> bool {
        (attribute_index as usize) < self.prospects.liked_attribute_count
            && !self.get_attribute(attribute_index).facet.is_multi_select(&self.item_schema)
    }

    /// Whether asking about the attribute would repeat a previous question or filter, possibly in
    /// other words.
    pub(super) fn is_repetition(&self, attribute_index: u32) -> bool {
        let attribute = self.get_attribute(attribute_index);
        let is_option = attribute.facet.is_multi_select(&self.item_schema);
        let terms = self.list_theme_terms(attribute, false);
        self.asked_attributes.iter().any(|&asked_index| {
            let asked_attribute = self.get_attribute(asked_index);
            let was_option = asked_attribute.facet.is_multi_select(&self.item_schema);
            if is_option && was_option {
                return asked_attribute.facet == attribute.facet;
            }
            // The values are equal for one person in two roles.
            asked_attribute.value == attribute.value
                || (!terms.is_empty()
                    && self
                        .list_theme_terms(asked_attribute, true)
                        .iter()
                        .any(|term| terms.contains(term)))
                || (!is_option && !was_option && self.has_overlap(attribute_index, asked_index))
        })
    }

    /// Returns the terms of a thematic `attribute`, and with `include_broader` also those of the
    /// topics that it implies. Other attributes have none.
    fn list_theme_terms(&self, attribute: &Attribute, include_broader: bool) -> Vec<CompactString> {
        if !attribute.facet.is_thematic(&self.item_schema) {
            return Vec::new();
        }
        let mut terms = extract_terms(&attribute.value);
        // A genre is a topic by another name: Romance is love.
        let topics = find_topics_in_label(&attribute.value);
        terms.extend(topics.iter().flat_map(|topic| extract_terms(&topic.phrase)));
        if include_broader {
            terms.extend(list_broader_topics(&attribute.value).into_iter().flat_map(extract_terms));
        }
        terms
    }

    fn has_overlap(&self, attribute_index: u32, other_index: u32) -> bool {
        let coverages = [attribute_index, other_index].map(|index| self.build_coverage(index));
        let mut intersection_size = 0;
        let mut union_size = 0;
        for prospect in &self.prospects.items {
            let [is_in_first, is_in_second] =
                coverages.each_ref().map(|coverage| coverage.includes(prospect));
            intersection_size += usize::from(is_in_first && is_in_second);
            union_size += usize::from(is_in_first || is_in_second);
        }
        intersection_size as f32 >= MIN_REPEAT_OVERLAP * union_size as f32
    }

    pub(super) fn build_yes_no_question(&self, attribute_index: u32) -> Question {
        let attribute = self.get_attribute(attribute_index);
        let noun = &self.item_schema.noun;
        let article = select_article(noun);
        let phrase = attribute.facet.format_phrase(&attribute.value, &self.item_schema);
        Question {
            text: format!("Would you like {article} {noun} {phrase}?"),
            options: Vec::new(),
            attributes: vec![attribute.clone()],
            attribute_indices: vec![attribute_index],
        }
    }

    /// Builds the question about the multi-select `facet`, whose options are `attribute_indices`.
    pub(super) fn build_multi_select_question(
        &self,
        facet: Facet,
        mut attribute_indices: Vec<u32>,
    ) -> Question {
        let get_value = |index: u32| &self.get_attribute(index).value;
        match facet.get_field(&self.item_schema).map(|(term, _)| &term.kind) {
            Some(kind @ TermKind::Ordered { .. }) => attribute_indices
                .sort_by_key(|&index| kind.position(get_value(index)).map(|value| value as i32)),
            Some(TermKind::Number { .. }) => attribute_indices.sort_by(|&a, &b| {
                parse_bucket_start(get_value(a)).total_cmp(&parse_bucket_start(get_value(b)))
            }),
            Some(TermKind::Set) | None => attribute_indices.sort_by_key(|&index| get_value(index)),
        }
        let attributes = attribute_indices.iter().map(|&index| self.get_attribute(index));
        Question {
            text: facet.get_multi_select_prompt(&self.item_schema).unwrap_or_default().into(),
            options: attributes.clone().map(|attribute| attribute.value.to_string()).collect(),
            attributes: attributes.cloned().collect(),
            attribute_indices,
        }
    }
}

/// Returns the lower bound in a label of [`format_bucket`](crate::attribute::format_bucket).
fn parse_bucket_start(label: &str) -> f32 {
    label.split([' ', 's']).next().and_then(|number| number.parse().ok()).unwrap_or_default()
}
