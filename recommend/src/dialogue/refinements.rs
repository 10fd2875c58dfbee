//! What a user may say besides answers: a free-text wish, and "not this one" about a pick.

use guru_lake::Result;
use guru_schema::ItemId;

use super::{Dialogue, Picks, Shortfall};
use crate::{Condition, Filter, Polarity, store::ItemReader, text_search::match_wish};

impl Dialogue {
    /// Implements [`Recommender::apply_wish`](crate::Recommender::apply_wish).
    pub(crate) fn apply_wish(&mut self, reader: ItemReader, wish: &str) -> Result<()> {
        let items: Vec<ItemId> =
            self.prospects.items.iter().map(|prospect| prospect.item).collect();
        let wish_matches = match_wish(reader, wish, &items)?;
        let is_match: Vec<bool> = wish_matches.iter().map(Option::is_some).collect();
        self.apply_preference(&[], &is_match, Polarity::Include);

        for (index, wish_match) in wish_matches.into_iter().enumerate() {
            let Some(wish_match) = wish_match else { continue };
            self.likelihoods[index] *= wish_match.relevance;
            self.wish_reasons.extend(wish_match.reason.map(|reason| (items[index], reason)));
        }
        Ok(())
    }

    /// Implements [`Recommender::select_picks_without`](crate::Recommender::select_picks_without).
    pub(crate) fn select_picks_without(
        &self,
        reader: ItemReader,
        seed: u64,
        rejected_items: &[ItemId],
    ) -> Result<Picks> {
        let mut picks = self.select_picks(reader, seed)?;
        let mut unshown = self.clone();
        for &rejected_item in rejected_items {
            let mut shown_items: Vec<ItemId> =
                picks.items.iter().map(|pick| pick.item_id).collect();
            let index = shown_items
                .iter()
                .position(|&item| reader.titles.is_same_item(item, rejected_item));
            shown_items.push(rejected_item);
            let conditions = vec![Condition::from_excluded_items(&shown_items)];
            unshown.apply_filter(reader, &Filter { conditions })?;

            let Some(index) = index else { continue };
            if let Some(replacement) = unshown.select_picks(reader, seed)?.items.first() {
                picks.items[index] = replacement.clone();
            } else {
                picks.items.remove(index);
                picks.shortfall = Some(Shortfall::Preferences);
            }
        }
        Ok(picks)
    }
}
