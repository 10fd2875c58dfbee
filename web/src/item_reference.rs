//! How a request names an item.

use std::fmt;

use guru_schema::ItemId;
use serde::Deserialize;

/// An item's key or id, which a [`LoadedSnapshot`](crate::snapshot::LoadedSnapshot) resolves.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct ItemReference(pub String);

impl From<ItemId> for ItemReference {
    fn from(item_id: ItemId) -> Self {
        Self(item_id.to_string())
    }
}

impl fmt::Display for ItemReference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
