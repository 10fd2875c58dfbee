//! The built-in fields that have a special role, so that code after the merge need not name them.

use super::{FILM_GENRES, ItemSchema, TermKind};

/// The field that the merge fills from the `genres` column of `catalogue`.
const GENRE_FIELD: &str = "genres";

impl ItemSchema {
    /// The field that holds the release year, which is also the `year` column of `items`.
    pub const YEAR_FIELD: &str = "year";
    /// The field that holds the age certificate.
    pub const CERTIFICATE_FIELD: &str = "mpaa";
    /// The field that holds free-text keywords, which are pooled with users' tags.
    pub const KEYWORD_FIELD: &str = "keywords";

    /// Returns the kind of the declared field `field_name`.
    pub fn get_field_kind(&self, field_name: &str) -> Option<&TermKind> {
        let (term, _) = self.fields().find(|(_, field)| field.name == field_name)?;
        Some(&term.kind)
    }

    /// Whether the values of the field `field_name` may be personal names.
    pub fn is_name_field(&self, field_name: &str) -> bool {
        field_name != GENRE_FIELD && self.get_field_kind(field_name) == Some(&TermKind::Set)
    }

    /// Whether the `catalogue` table has a column for [`Self::category`].
    pub fn is_category_in_catalogue(&self) -> bool {
        self.category == GENRE_FIELD
    }

    /// Returns each standard category value with its aliases, which are case- and accent-folded.
    pub fn list_category_aliases(&self) -> &'static [(&'static str, &'static [&'static str])] {
        FILM_GENRES
    }
}
