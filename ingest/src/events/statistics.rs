//! What all events together decide about each rating. Those of two sets of events add up.

use std::ops::RangeInclusive;

use foldhash::{HashMap, HashSet};
use guru_schema::{ItemId, tables::RatingState};

use super::confidence::{ConfidenceScale, find_amount_bin};
use crate::{
    scale::{Bin, infer_scale_from_bins},
    settings::{Feedback, InputFile},
};

/// Counts over some events.
#[derive(Clone, Debug, Default)]
pub struct EventStatistics {
    /// The number of events, including those about withdrawn items.
    pub(super) event_count: i64,
    /// The number of events about withdrawn items, by file id.
    pub(super) withdrawn_counts: HashMap<i32, i64>,
    /// The items of the other events.
    pub(super) items: HashSet<ItemId>,
    /// The histogram of their values, by the bits of each bin's value.
    value_counts: HashMap<u32, i64>,
}

/// How events become ratings. A change to it can change every rating.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Conversion {
    Implicit(ConfidenceScale),
    /// The range of the valid ratings, if some ratings lie outside it.
    Explicit(Option<RangeInclusive<f32>>),
}

impl EventStatistics {
    pub(super) fn from_state(state: &RatingState) -> Self {
        let withdrawn_counts = state.file_ids.iter().zip(&state.withdrawn_events);
        let value_counts = state.values.iter().zip(&state.value_counts);
        Self {
            event_count: state.events,
            withdrawn_counts: withdrawn_counts.map(|(&id, &count)| (id, count)).collect(),
            items: state.items.iter().copied().collect(),
            value_counts: value_counts.map(|(value, &count)| (value.to_bits(), count)).collect(),
        }
    }

    /// Returns the number of events about withdrawn items in the file `file_id`.
    pub fn count_withdrawn_events(&self, file_id: i32) -> i64 {
        self.withdrawn_counts.get(&file_id).copied().unwrap_or(0)
    }

    /// Adds an event's `value` to the histogram, unless `settings` state what it would infer.
    #[inline]
    pub(super) fn count_value(&mut self, value: f32, settings: &InputFile) {
        let bin = match settings.feedback {
            Feedback::Implicit if settings.typical_amount.is_none() => find_amount_bin(value),
            // Adding 0.0 turns -0.0 into 0.0.
            Feedback::Explicit if settings.scale.is_none() => Some(value + 0.0),
            _ => None,
        };
        if let Some(bin) = bin {
            *self.value_counts.entry(bin.to_bits()).or_default() += 1;
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.event_count += other.event_count;
        self.items.extend(&other.items);
        for (&file_id, count) in &other.withdrawn_counts {
            *self.withdrawn_counts.entry(file_id).or_default() += count;
        }
        for (&bin, count) in &other.value_counts {
            *self.value_counts.entry(bin).or_default() += count;
        }
    }

    /// Returns the histogram in ascending order.
    pub(super) fn list_bins(&self) -> Vec<Bin> {
        let to_bin =
            |(&bits, &count)| Bin { value: f32::from_bits(bits), row_count: count as usize };
        let mut bins: Vec<Bin> = self.value_counts.iter().map(to_bin).collect();
        bins.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
        bins
    }

    /// Returns the conversion of these events, which come from `file_count` files.
    pub(super) fn infer_conversion(&self, settings: &InputFile, file_count: usize) -> Conversion {
        let bins = self.list_bins();
        match settings.feedback {
            Feedback::Implicit => Conversion::Implicit(match settings.typical_amount {
                Some(typical_amount) => ConfidenceScale { typical_amount },
                None => ConfidenceScale::infer(&bins),
            }),
            // Each file's own outliers are rejects, but a file may be too short to show its scale.
            Feedback::Explicit => Conversion::Explicit(
                infer_scale_from_bins(&bins, settings.unrated.as_deref())
                    .filter(|scale| scale.has_outliers && file_count > 1)
                    .map(|scale| scale.range),
            ),
        }
    }
}
