//! Implicit feedback: a user's events about an item add up to a confidence.
//!
//! ```text
//! confidence = log2(1 + sum(amount * 2^(-age / half_life)) / typical_amount)
//! ```
//!
//! This is the logarithmic confidence of Hu, Koren and Volinsky (2008), scaled so that one event of
//! the typical amount gives 1.

use guru_schema::{
    HumanDuration, TimestampMicros,
    tables::{Rating, RatingTotal},
};
use rayon::prelude::*;

use crate::scale::{Bin, get_percentile};

/// A total below this share of the typical amount is an accidental start, and gets no row. Every
/// later stage counts a row as interest, however small its confidence.
const MIN_AMOUNT_SHARE: f64 = 1.0 / 32.0;
/// The floor of a decayed confidence, which keeps its square within the precision of an `f32`.
const MIN_CONFIDENCE: f64 = 1e-4;
/// Previews and skips may be most events, so the typical amount is a high percentile.
const TYPICAL_PERCENTILE: usize = 90;

/// The period that the events span. An event without a time counts as the oldest.
#[derive(Clone, Copy, Default)]
pub(super) struct Period {
    pub(super) oldest_time: TimestampMicros,
    pub(super) newest_time: TimestampMicros,
}

/// The conversion between a total amount and a confidence.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct ConfidenceScale {
    pub(super) typical_amount: f64,
}

impl ConfidenceScale {
    /// Uses the [`TYPICAL_PERCENTILE`] of `bins`, which count amounts by [`find_amount_bin`].
    pub(super) fn infer(bins: &[Bin]) -> Self {
        let amount = if bins.is_empty() { 1.0 } else { get_percentile(bins, TYPICAL_PERCENTILE) };
        Self { typical_amount: amount.into() }
    }

    /// Returns the amount of `event`, whose `rating` is an amount, or NaN for a typical one.
    fn get_amount(self, event: &Rating) -> f64 {
        if event.rating.is_nan() { self.typical_amount } else { event.rating.into() }
    }

    /// Adds up `events`, which have one user and item.
    pub(super) fn sum_events(self, events: &[Rating]) -> RatingTotal {
        RatingTotal {
            user_id: events[0].user_id,
            item_id: events[0].item_id,
            revision: 0,
            amount: events.iter().map(|event| self.get_amount(event)).sum(),
            rated_at: events.iter().filter_map(|event| event.rated_at).max(),
        }
    }

    /// Returns the row of `total`, unless it is an accidental start.
    pub(super) fn build_rating(self, total: &RatingTotal, decayed_amount: f64) -> Option<Rating> {
        (total.amount / self.typical_amount >= MIN_AMOUNT_SHARE).then(|| Rating {
            user_id: total.user_id,
            item_id: total.item_id,
            rating: (1.0 + decayed_amount / self.typical_amount).log2().max(MIN_CONFIDENCE) as f32,
            rated_at: total.rated_at,
            estimated: Some(false),
        })
    }

    /// Returns the whole number that is nearest to the amount behind an undecayed `rating`. Seconds
    /// and counts are whole numbers, so this is exact for most rows.
    pub(super) fn recover_amount(self, rating: &Rating) -> f64 {
        ((f64::from(rating.rating).exp2() - 1.0) * self.typical_amount).round()
    }

    /// Whether `rating`, the row of `total`, gives its amount back.
    pub(super) fn is_recoverable(self, total: &RatingTotal, rating: Option<&Rating>) -> bool {
        rating.is_some_and(|rating| self.recover_amount(rating) == total.amount)
    }
}

/// Rounds a positive amount down to a power of 2, so that a new day's events rarely change the
/// typical amount, and with it every confidence.
pub(super) fn find_amount_bin(amount: f32) -> Option<f32> {
    const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;
    let power_of_two = f32::from_bits(amount.to_bits() >> MANTISSA_BITS << MANTISSA_BITS);
    (amount >= f32::MIN_POSITIVE).then_some(power_of_two)
}

/// Returns `total` as a row of `rating_totals`, which omits the time that its `rating` holds.
pub(super) fn to_stored_total(total: RatingTotal, rating: Option<&Rating>) -> RatingTotal {
    RatingTotal { rated_at: total.rated_at.filter(|_| rating.is_none()), ..total }
}

/// Returns a number that orders rows by user and item.
pub(super) fn get_sort_key(row: &Rating) -> i64 {
    i64::from(row.user_id.0) << 32 | i64::from(row.item_id.0)
}

/// Replaces `events` with one row per user and item, sorted by key. Without a `half_life`, it
/// returns the totals that those rows do not give back.
pub(super) fn convert_to_confidences(
    events: &mut Vec<Rating>,
    scale: ConfidenceScale,
    half_life: Option<HumanDuration>,
    period: Period,
) -> Vec<RatingTotal> {
    let decay_amount = |event: &Rating, half_life: HumanDuration| {
        let age = period.newest_time.duration_since(event.rated_at.unwrap_or(period.oldest_time));
        scale.get_amount(event) * (-age.div_duration_f64(half_life.0)).exp2()
    };
    let convert_group = |group: &mut [Rating]| {
        let total = scale.sum_events(group);
        let decayed_amount = match half_life {
            Some(half_life) => group.iter().map(|event| decay_amount(event, half_life)).sum(),
            None => total.amount,
        };
        for event in &mut *group {
            event.rating = f32::NAN;
        }
        let rating = scale.build_rating(&total, decayed_amount);
        group[0] = rating.unwrap_or(group[0]);
        (half_life.is_none() && !scale.is_recoverable(&total, rating.as_ref()))
            .then(|| to_stored_total(total, rating.as_ref()))
    };

    // The order of equal keys depends only on the input's order, so sums are reproducible.
    events.par_sort_unstable_by_key(get_sort_key);
    let groups = events.par_chunk_by_mut(|a, b| get_sort_key(a) == get_sort_key(b));
    let totals = groups.filter_map(convert_group).collect();
    events.retain(|row| !row.rating.is_nan());
    totals
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use guru_schema::{ItemId, UserId};

    use super::*;

    /// The items of some rows, each with its confidence or amount.
    type ItemValues = Vec<(i32, f32)>;

    /// Converts one user's `(item, amount, second)` events, of which the newest is at second 20.
    /// Returns the confidences and the stored totals.
    fn convert_events(
        events: &[(i32, f32, i64)],
        typical_amount: f64,
        half_life: Option<HumanDuration>,
    ) -> (ItemValues, ItemValues) {
        let to_row = |&(item, rating, second): &(i32, f32, i64)| Rating {
            user_id: UserId(1),
            item_id: ItemId(item),
            rating,
            rated_at: Some(TimestampMicros(second * 1_000_000)),
            estimated: Some(false),
        };
        let mut rows = events.iter().map(to_row).collect();
        let period = Period { newest_time: TimestampMicros(20_000_000), ..Period::default() };
        let totals = convert_to_confidences(
            &mut rows,
            ConfidenceScale { typical_amount },
            half_life,
            period,
        );
        (
            rows.iter().map(|row| (row.item_id.0, row.rating)).collect(),
            totals.iter().map(|row| (row.item_id.0, row.amount as f32)).collect(),
        )
    }

    #[test]
    fn amounts_add_up_and_an_accidental_start_has_no_row() {
        let events = [(1, 3000.0, 1), (2, 4.0, 1), (1, 3140.0, 2), (1, 4.0, 3), (3, 2048.0, 4)];
        assert_eq!(
            convert_events(&events, 2048.0, None),
            (vec![(1, 2.0), (3, 1.0)], vec![(2, 4.0)])
        );
    }

    #[test]
    fn typical_amount_is_a_high_percentile_rounded_down_to_a_power_of_two() {
        assert_eq!(
            [3000.0, 0.3, 0.0, f32::NAN].map(find_amount_bin),
            [Some(2048.0), Some(0.25), None, None]
        );
        let bins = [(4.0, 80), (2048.0, 15), (8192.0, 5)]
            .map(|(value, row_count)| Bin { value, row_count });
        assert_eq!(ConfidenceScale::infer(&bins).typical_amount, 2048.0);
        assert_eq!(ConfidenceScale::infer(&[]).typical_amount, 1.0);
    }

    #[test]
    fn unknown_amount_is_typical() {
        let events = [(1, f32::NAN, 1), (1, 120.0, 1), (2, 0.0, 1)];
        assert_eq!(convert_events(&events, 60.0, None).0, [(1, 2.0)]);
    }

    #[test]
    fn fractional_and_very_large_totals_are_stored() {
        let events = [(1, 90.5, 1), (2, 90.0, 1), (3, 1e12, 1)];
        assert_eq!(convert_events(&events, 60.0, None).1, [(1, 90.5), (3, 1e12)]);
    }

    #[test]
    fn amount_halves_with_each_half_life_before_the_newest_event() {
        let half_life = Some(HumanDuration(Duration::from_secs(10)));
        let events = [(1, 1.0, 20), (2, 2.0, 10), (3, 4.0, 0), (4, 1.0, 9000), (5, 1.0, -9000)];
        let expected = vec![(1, 1.0), (2, 1.0), (3, 1.0), (4, 1.0), (5, MIN_CONFIDENCE as f32)];
        assert_eq!(convert_events(&events, 1.0, half_life), (expected, vec![]));
    }
}
