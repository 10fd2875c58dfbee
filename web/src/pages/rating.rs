//! The form that rates one item, in the dialogue and in the study.

use std::borrow::Borrow;

use guru_schema::ItemId;
use serde::Deserialize;

/// An enjoyment rating on the GURU paper's scale of 1 to 5.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "i32")]
struct Rating(i32);

impl TryFrom<i32> for Rating {
    type Error = String;

    fn try_from(value: i32) -> Result<Self, String> {
        if !(1..=5).contains(&value) {
            return Err(format!("`rating` must be from 1 to 5, got {value}"));
        }
        Ok(Self(value))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RatingForm {
    pub item_id: ItemId,
    #[serde(default)]
    seen: bool,
    /// `None` if only the checkbox has changed.
    rating: Option<Rating>,
}

impl RatingForm {
    pub fn to_state(&self) -> RatingState {
        RatingState { rating: self.rating.map(|rating| rating.0), seen: self.seen }
    }
}

/// The values of the controls of a [`RatingForm`].
#[derive(Clone, Copy, Default, PartialEq)]
pub struct RatingState {
    pub rating: Option<i32>,
    /// Whether the user already knows the item.
    pub seen: bool,
}

impl RatingState {
    pub fn has_rating(&self, rating: impl Borrow<i32>) -> bool {
        self.rating == Some(*rating.borrow())
    }

    pub fn is_blank(&self) -> bool {
        *self == Self::default()
    }
}
