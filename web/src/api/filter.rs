//! The query parameters that filter a list of items.

use guru_recommend::{Condition, Filter, FilterScope, Polarity};

use crate::{
    http_error::{HttpError, Result},
    item_reference::ItemReference,
    snapshot::LoadedSnapshot,
};

/// A view of a request's parameters. `serde` cannot flatten it into a struct that denies unknown
/// fields.
pub struct FilterParams<'a> {
    pub category: Option<&'a str>,
    pub from_year: Option<i32>,
    pub to_year: Option<i32>,
    pub exclude: &'a [ItemReference],
}

impl FilterParams<'_> {
    pub fn is_empty(&self) -> bool {
        self.category.is_none() && !self.has_years() && self.exclude.is_empty()
    }

    fn has_years(&self) -> bool {
        self.from_year.is_some() || self.to_year.is_some()
    }

    /// Validates the parameters against `snapshot`. It may read a table.
    pub fn resolve(&self, snapshot: &LoadedSnapshot) -> Result<Filter> {
        let mut conditions = Vec::new();
        if self.has_years() {
            let from_year = self.from_year.unwrap_or(i32::MIN);
            let to_year = self.to_year.unwrap_or(i32::MAX);
            if from_year > to_year {
                let message = format!("`from_year` is after `to_year`: {from_year} > {to_year}.");
                return Err(HttpError::bad_request(message));
            }
            conditions.push(Condition::from_years(from_year..=to_year));
        }
        if let Some(category) = self.category {
            let condition = snapshot
                .recommender
                .resolve_condition(category, FilterScope::Category, Polarity::Include)?
                .map_err(HttpError::bad_request)?;
            conditions.push(condition);
        }
        if !self.exclude.is_empty() {
            conditions.push(Condition::from_excluded_items(&snapshot.resolve_items(self.exclude)?));
        }
        Ok(Filter { conditions })
    }
}
