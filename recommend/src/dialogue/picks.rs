//! The recommendations at the end of a dialogue.

use guru_lake::Result;
use guru_schema::ItemId;
use serde::Serialize;

use super::{Dialogue, MAX_PICKS};
use crate::{
    attribute::Attribute,
    reason::{Reason, explain_items},
    store::ItemReader,
};

/// The number of candidates that are explained. A list has as many picks as there are candidates
/// with a supported reason, between [`MIN_PICKS`] and [`MAX_PICKS`].
const CANDIDATE_COUNT: usize = 2 * MAX_PICKS;
/// This many leading candidates are picked whatever their reasons, since the ranker weighs more
/// evidence than a reason can state.
const MIN_PICKS: usize = 4;

/// One recommendation.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pick {
    /// The recommended item.
    pub item_id: ItemId,
    /// One sentence that explains the recommendation, and a second for a wish.
    pub reason: String,
}

/// Why a dialogue has fewer than [`MAX_PICKS`] picks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortfall {
    /// No other available item is known to be like the liked items.
    FewProspects,
    /// The answers or the filter rule out the other prospects.
    Preferences,
    /// Too little links the other prospects to the liked items.
    LittleEvidence,
}

impl Shortfall {
    /// Returns a clause without a full stop. `liked_titles` names the liked items.
    pub fn describe(self, liked_titles: &str) -> String {
        match self {
            Self::FewProspects => {
                format!("nothing else is enough like {liked_titles} to recommend")
            }
            Self::Preferences => {
                format!("nothing else that fits your preferences is enough like {liked_titles}")
            }
            Self::LittleEvidence => {
                format!("there is too little evidence that anything else is like {liked_titles}")
            }
        }
    }
}

/// The result of a dialogue.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Picks {
    /// Up to [`MAX_PICKS`] recommendations, best first.
    pub items: Vec<Pick>,
    /// `None` if there are [`MAX_PICKS`] items.
    pub shortfall: Option<Shortfall>,
}

impl Dialogue {
    /// Selects and explains the picks. The same `seed` gives the same ones.
    pub(crate) fn select_picks(&self, reader: ItemReader, seed: u64) -> Result<Picks> {
        let candidates = self.sample_candidates(seed);
        let items: Vec<ItemId> =
            candidates.iter().map(|&index| self.prospects.items[index].item).collect();
        let requested_attributes: Vec<Attribute> = self
            .requested_attributes
            .iter()
            .map(|&index| self.get_attribute(index).clone())
            .collect();
        let reasons = explain_items(reader, self.liked_items(), &items, &requested_attributes)?;
        Ok(self.build_picks(candidates.into_iter().zip(reasons).collect()))
    }

    /// Returns prospect indices, in order of preference.
    pub(super) fn sample_candidates(&self, seed: u64) -> Vec<usize> {
        let mut rng = fastrand::Rng::with_seed(seed);
        if self.settings.ranked_picks {
            self.sample_shortlist(CANDIDATE_COUNT, &mut rng)
        } else {
            self.sample_round_robin(&mut rng)
        }
    }

    /// Selects among `candidates`, which are prospect indices in order of preference.
    pub(super) fn build_picks(&self, mut candidates: Vec<(usize, Reason)>) -> Picks {
        if self.settings.ranked_picks {
            let supported_count =
                candidates.iter().filter(|(_, reason)| reason.is_supported).count();
            if let Some(optional_candidates) = candidates.get_mut(MIN_PICKS..) {
                optional_candidates.sort_by_key(|(_, reason)| !reason.is_supported);
            }
            candidates.truncate(supported_count.clamp(MIN_PICKS, MAX_PICKS));
            candidates.sort_by(|&(a, _), &(b, _)| self.compare_fit(a, b));
        }
        let items: Vec<Pick> = candidates
            .into_iter()
            .map(|(index, reason)| {
                let item_id = self.prospects.items[index].item;
                let reason = match self.wish_reasons.get(&item_id) {
                    Some(wish_reason) => format!("{} {wish_reason}", reason.text),
                    None => reason.text,
                };
                Pick { item_id, reason }
            })
            .collect();
        Picks { shortfall: self.find_shortfall(items.len()), items }
    }

    fn find_shortfall(&self, pick_count: usize) -> Option<Shortfall> {
        if pick_count == MAX_PICKS {
            None
        } else if pick_count < self.prospect_count() {
            Some(Shortfall::LittleEvidence)
        } else if pick_count < self.prospects.items.len() {
            Some(Shortfall::Preferences)
        } else {
            Some(Shortfall::FewProspects)
        }
    }
}
