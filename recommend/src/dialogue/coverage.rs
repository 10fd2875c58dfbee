//! Which prospects an answer applies to.
//!
//! A question names one attribute, but its answer covers more than the items that list it. "No" to
//! "a film about crime" also rules out a film whose genre, keywords, title or premise say crime,
//! and "No" to an actor also rules out their minor roles.

use compact_str::CompactString;
use guru_text::extract_terms;

use super::{Dialogue, Prospect};
use crate::attribute::Attribute;

/// The set of prospects that one attribute applies to.
pub(super) struct Coverage {
    /// The attribute, as an index into the dialogue's attribute list.
    attribute_index: Option<u32>,
    /// A prospect that has all of these terms is covered, unless there are none.
    terms: Vec<CompactString>,
}

impl Coverage {
    /// Covers the prospects whose terms include those of `topic`.
    pub fn from_topic(topic: &str) -> Self {
        Self { attribute_index: None, terms: extract_terms(topic) }
    }

    /// Whether the attribute may apply to `prospect`, so that "no" removes it.
    pub fn includes(&self, prospect: &Prospect) -> bool {
        let has_term = |term| prospect.terms.binary_search(term).is_ok();
        self.is_listed_by(prospect) || (!self.terms.is_empty() && self.terms.iter().all(has_term))
    }

    /// Whether the attribute does apply to `prospect`, so that "yes" keeps it. The terms of a phrase
    /// prove nothing, since a premise may have "time" and "travel" without time travel.
    pub fn confirms(&self, prospect: &Prospect) -> bool {
        if self.terms.len() > 1 { self.is_listed_by(prospect) } else { self.includes(prospect) }
    }

    fn is_listed_by(&self, prospect: &Prospect) -> bool {
        self.attribute_index.is_some_and(|index| {
            prospect.has_attribute(index) || prospect.minor_credit_indices.contains(&index)
        })
    }
}

impl Dialogue {
    /// Returns the coverage of an answer about the attribute at `attribute_index`. An option of a
    /// multi-select question covers only the items that list it.
    pub(super) fn build_coverage(&self, attribute_index: u32) -> Coverage {
        let Attribute { facet, value } = self.get_attribute(attribute_index);
        let has_terms =
            facet.is_thematic(&self.item_schema) && !facet.is_multi_select(&self.item_schema);
        let terms = if has_terms { extract_terms(value) } else { Vec::new() };
        Coverage { attribute_index: Some(attribute_index), terms }
    }
}
