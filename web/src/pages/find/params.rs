//! The query parameters that hold the state of the Find pages.

use guru_schema::ItemId;
use serde::{Deserialize, Deserializer};

use crate::{
    item_reference::ItemReference,
    pages::fields::{Fields, build_url},
};

/// A page offers no more "not this one" after this many, which keeps its URL within the limit.
const MAX_REJECTED_ITEMS: usize = 50;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct FindParams {
    #[serde(deserialize_with = "deserialize_non_empty")]
    pub snapshot: Option<u64>,
    #[serde(deserialize_with = "deserialize_non_empty")]
    pub seed: Option<u32>,
    /// Liked items, besides a starter in the URL's path.
    pub with: Vec<ItemReference>,
    /// A description of what the user wants.
    pub wish: String,
    /// The items rejected with "not this one", in that order. They do not affect the questions.
    pub exclude: Vec<ItemReference>,
    /// See [`DialogueRequest::answers`](crate::dialogue::DialogueRequest::answers).
    pub answers: String,
    /// The answer code that the next question shows as selected. With `stop`, it counts.
    pub selected: String,
    /// Whether to skip the remaining questions.
    pub stop: bool,
}

/// Rejects an empty value, which would otherwise be `None`: it is the sign of a truncated URL.
fn deserialize_non_empty<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl FindParams {
    /// Returns the parameters that have a value. `with` is last.
    pub fn list_fields(&self) -> Fields {
        let mut fields = Fields::new();
        fields.extend(self.snapshot.map(|number| ("snapshot", number.to_string())));
        fields.extend(self.seed.map(|seed| ("seed", seed.to_string())));
        for (name, value) in
            [("wish", &self.wish), ("answers", &self.answers), ("selected", &self.selected)]
        {
            if !value.is_empty() {
                fields.push((name, value.clone()));
            }
        }
        if self.stop {
            fields.push(("stop", "true".into()));
        }
        fields.extend(self.exclude.iter().map(|item| ("exclude", item.to_string())));
        fields.extend(self.with.iter().map(|item| ("with", item.to_string())));
        fields
    }

    pub fn build_url(&self, path: &str) -> String {
        build_url(path, &self.list_fields())
    }

    /// Returns the URL of the page at `path` without `item_id`, unless too many are rejected.
    pub fn build_reject_url(&self, path: &str, item_id: ItemId) -> Option<String> {
        let mut params = self.clone();
        params.exclude.push(item_id.into());
        (self.exclude.len() < MAX_REJECTED_ITEMS).then(|| params.build_url(path))
    }

    /// Moves `selected`, if it has a value, to the end of `answers`.
    pub fn commit_selection(&mut self) {
        if !self.answers.is_empty() && !self.selected.is_empty() {
            self.answers.push(',');
        }
        self.answers.push_str(&std::mem::take(&mut self.selected));
    }
}
