//! Parsing the rating of one row, given the scale and the values that mean "not rated".

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::atomic::{AtomicBool, Ordering},
};

use crate::{
    Error, Result,
    error::quote_value,
    interactions::VALUE,
    rejects::Rejects,
    scale::is_rare,
    settings::Scale,
    tabular::{Row, TableReader},
    values,
};

/// The rating of a row in a file without ratings.
const EVENT_RATING: f32 = 1.0;

/// Parses the `rating` column of one file.
pub(crate) struct RatingParser<'a> {
    reader: &'a TableReader,
    /// The table that holds the file's settings: `interactions` or `ingest`.
    settings_table: &'a str,
    range: RangeInclusive<f32>,
    unrated: &'a [f32],
    /// Whether a value of 0 or less was rejected for being below `range`.
    has_marker_candidates: AtomicBool,
}

impl<'a> RatingParser<'a> {
    pub(crate) fn new(reader: &'a TableReader, settings_table: &'a str) -> Self {
        let range = match reader.settings.scale {
            Some(Scale { min, max }) => min..=max,
            None if reader.settings.feedback.is_explicit() => f32::MIN..=f32::MAX,
            None => 0.0..=f32::MAX,
        };
        let unrated = reader.settings.unrated.as_deref().unwrap_or_default();
        Self { reader, settings_table, range, unrated, has_marker_candidates: false.into() }
    }

    /// A parser that rejects ratings outside an inferred `range`.
    pub(crate) fn with_range(self, range: RangeInclusive<f32>) -> Self {
        Self { range, ..self }
    }

    /// Whether [`Self::parse`] returns `rating` unchanged.
    #[inline]
    pub(crate) fn is_valid(&self, rating: f32) -> bool {
        self.reader.settings.has_ratings
            && self.range.contains(&rating)
            && self.unrated.iter().all(|&marker| marker != rating)
    }

    /// The row's rating, or NaN if the value is listed in `unrated`.
    #[inline]
    pub(crate) fn parse(&self, row: &Row) -> Result<f32, String> {
        if !self.reader.settings.has_ratings {
            return Ok(EVENT_RATING);
        }
        if !self.reader.has_column(VALUE) {
            // The columns of JSON Lines are taken from its first lines.
            return match row.get_value(VALUE) {
                None => Ok(EVENT_RATING),
                Some(text) => Err(format!(
                    "the rating is {}, but the first rows have none",
                    quote_value(text)
                )),
            };
        }
        let rating = self.parse_number(row)?;
        if self.is_valid(rating) {
            Ok(rating)
        } else if self.unrated.contains(&rating) {
            Ok(f32::NAN)
        } else {
            Err(self.reject_rating(rating, row.get_text(VALUE)))
        }
    }

    #[inline]
    fn parse_number(&self, row: &Row) -> Result<f32, String> {
        let number =
            values::parse_number("the rating", row.get_text(VALUE), self.reader.settings.decimal)?;
        Ok(number as f32)
    }

    #[cold]
    fn reject_rating(&self, rating: f32, text: &str) -> String {
        let table = self.settings_table;
        let min = self.range.start();
        let max = self.range.end();
        let mut reason = format!("the rating {} is not from {min} to {max}", quote_value(text));
        if self.range == (0.0..=f32::MAX) {
            reason = format!("the amount {} is negative or too large", quote_value(text));
        } else if self.reader.settings.scale.is_none() {
            reason += &format!(", as the others are; set `{table}.scale` if it is valid");
        }
        if self.is_marker_candidate(rating) {
            self.has_marker_candidates.store(true, Ordering::Relaxed);
            reason += &format!("; list it in `{table}.unrated` if it means \"not rated\"");
        }
        reason
    }

    fn is_marker_candidate(&self, rating: f32) -> bool {
        rating <= 0.0 && rating < *self.range.start()
    }

    /// Fails if `unrated` is not set and the rows parsed so far often had one value of 0 or less
    /// below a declared scale.
    pub(crate) fn check_rejected_markers(&self) -> Result<()> {
        let has_candidates = self.has_marker_candidates.load(Ordering::Relaxed);
        if !has_candidates || self.reader.settings.unrated.is_some() {
            return Ok(());
        }
        let ratings = self.scan_ratings()?;
        let mut counts = BTreeMap::<u32, usize>::new();
        for &(_, rating) in ratings.iter().filter(|(_, rating)| self.is_marker_candidate(*rating)) {
            *counts.entry((rating + 0.0).to_bits()).or_default() += 1;
        }
        counts.retain(|_, count| !is_rare(*count, ratings.len()));
        let markers = Vec::from_iter(counts.into_keys().map(f32::from_bits));
        if markers.is_empty() { Ok(()) } else { Err(self.build_marker_error(&markers, &ratings)) }
    }

    /// Fails unless `markers` is empty.
    pub(crate) fn check_inferred_markers(&self, markers: &[f32]) -> Result<()> {
        if markers.is_empty() {
            return Ok(());
        }
        Err(self.build_marker_error(markers, &self.scan_ratings()?))
    }

    /// The line and the value of every numeric rating.
    fn scan_ratings(&self) -> Result<Vec<(i64, f32)>> {
        let parse = |row: &Row| Ok(self.parse_number(row).ok().map(|rating| (row.line, rating)));
        self.reader.read_rows(&mut Rejects::unlimited(), parse)
    }

    fn build_marker_error(&self, markers: &[f32], ratings: &[(i64, f32)]) -> Error {
        let iter_marked_rows = || ratings.iter().filter(|(_, rating)| markers.contains(rating));
        let first_line = iter_marked_rows().next().map_or(1, |&(line, _)| line);
        let names = Vec::from_iter(markers.iter().map(|marker| format!("`{marker}`")));
        let list = Vec::from_iter(self.unrated.iter().chain(markers).map(f32::to_string));
        let settings = &self.reader.settings;
        let alternative = if settings.scale.is_some() || !settings.feedback.is_explicit() {
            "`unrated = []` to reject those rows"
        } else if self.unrated.is_empty() {
            "`unrated = []` if it is a real rating"
        } else {
            "`scale = [MIN, MAX]` if it is a real rating"
        };
        let message = format!(
            "the rating {} ({} of {} rows) is off the scale of the other ratings and may mean \
             \"not rated\". In `{table}`, set `unrated = [{list}]` to read those rows as events \
             without a rating, or {alternative}",
            names.join(" or "),
            iter_marked_rows().count(),
            ratings.len(),
            table = self.settings_table,
            list = list.join(", "),
        );
        Error::line(&self.reader.input, first_line, message)
    }
}
