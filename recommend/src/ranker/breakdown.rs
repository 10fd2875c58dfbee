//! A similarity score, split by signal group.

use guru_schema::{ItemId, Rationale, tables::Similar};
use serde::Serialize;

/// The contribution of each signal group to a score.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct ScoreBreakdown {
    /// Signals from titles, synopses and keywords.
    pub text: f32,
    /// Signals from the set-valued fields of the item schema.
    pub provenance: f32,
    /// Signals from users' ratings.
    pub ratings: f32,
    /// Signals without a rationale, such as the distance between two numeric values, and the effect
    /// of the items' rating counts.
    pub context: f32,
    /// The signals of custom rationales. It is serialised only if it is not 0.
    #[serde(skip_serializing_if = "is_zero")]
    pub custom: f32,
}

fn is_zero(value: &f32) -> bool {
    *value == 0.0
}

impl ScoreBreakdown {
    /// Reads the contributions from a row of the `similar` table.
    pub fn from_row(row: &Similar) -> Self {
        Self {
            text: row.text,
            provenance: row.provenance,
            ratings: row.ratings,
            context: row.context,
            custom: row.custom.unwrap_or_default(),
        }
    }

    /// Returns the index, in declaration order, of the field that sums the signals of `rationale`.
    pub(super) fn get_field_index(rationale: Option<Rationale>) -> usize {
        match rationale {
            Some(Rationale::Text) => 0,
            Some(Rationale::Provenance) => 1,
            Some(Rationale::Ratings) => 2,
            None => 3,
            Some(Rationale::Custom(_)) => 4,
        }
    }

    /// Attributes the whole `score` to `rationale`.
    pub(crate) fn from_rationale(rationale: Rationale, score: f32) -> Self {
        let mut breakdown = Self::default();
        match rationale {
            Rationale::Text => breakdown.text = score,
            Rationale::Provenance => breakdown.provenance = score,
            Rationale::Ratings => breakdown.ratings = score,
            Rationale::Custom(_) => breakdown.custom = score,
        }
        breakdown
    }

    /// Builds a row of the `similar` table, with `same_series` unset.
    pub(crate) fn to_row(
        self,
        item_id: ItemId,
        rank: i32,
        similar_id: ItemId,
        score: f32,
    ) -> Similar {
        let Self { text, provenance, ratings, context, custom } = self;
        Similar {
            item_id,
            rank,
            similar_id,
            score,
            text,
            provenance,
            ratings,
            context,
            same_series: false,
            custom: (custom != 0.0).then_some(custom),
        }
    }

    /// Returns the built-in rationales with at least a third of their positive contributions.
    pub fn list_leading_rationales(self) -> Vec<Rationale> {
        let contributions = [self.text, self.provenance, self.ratings].map(|value| value.max(0.0));
        let threshold = contributions.iter().sum::<f32>() / 3.0;
        Rationale::ALL
            .into_iter()
            .zip(contributions)
            .filter(|&(_, contribution)| contribution > 0.0 && contribution >= threshold)
            .map(|(rationale, _)| rationale)
            .collect()
    }
}
