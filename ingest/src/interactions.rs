//! Reading interaction files: ratings, events without a rating, and tags.

use guru_schema::{
    ItemId, UserId,
    tables::{Rating, Tag},
    text::normalize_line,
};
use rayon::prelude::*;

use crate::{
    Result,
    dates::DateParser,
    item_lookup::ItemLookup,
    rating_fast_path,
    rating_parser::RatingParser,
    rejects::Rejects,
    scale::infer_scale,
    tabular::{Column, Row, TableReader},
};

/// The space-separated aliases of the `item_id` column.
pub(crate) const ITEM_ID_ALIASES: &str =
    "movie_id film_id book_id product_id isbn item movie film book";
const USER_ID_ALIASES: &str =
    "user reader_id member_id customer_id patron_id reader member customer patron";

// Indices into `build_columns`.
pub(crate) const USER: usize = 0;
pub(crate) const ITEM: usize = 1;
pub(crate) const VALUE: usize = 2;
const TIME: usize = 3;

/// Returns the columns of an interactions file. `value_column` is the rating or the tag.
pub(crate) fn build_columns(value_column: Column) -> Vec<Column> {
    vec![
        Column::required("user_id", USER_ID_ALIASES),
        Column::required("item_id", ITEM_ID_ALIASES),
        value_column,
        Column::optional("rated_at", "timestamp time date datetime created_at rated_on"),
    ]
}

/// Reads ratings in file order. Without a `rating` column each row is rated 1, and a value in
/// `unrated` becomes NaN. `settings_table` is the TOML table that error messages refer to.
/// `drain` may remove leading ratings during the read; the result omits those.
pub(crate) fn read_ratings(
    reader: &TableReader,
    rejects: &mut Rejects,
    settings_table: &str,
    items: &ItemLookup,
    drain: &mut dyn FnMut(&mut Vec<Rating>),
    parse_ids: impl Fn(&Row) -> Result<(UserId, ItemId), String> + Sync,
) -> Result<Vec<Rating>> {
    let parser = RatingParser::new(reader, settings_table);
    let unrated = reader.settings.unrated.as_deref();
    let is_scale_inferred =
        reader.settings.scale.is_none() && reader.settings.feedback.is_explicit();
    // Inferring the scale and imputing unrated events both need every row.
    let can_drain = !is_scale_inferred && unrated.is_none_or(<[f32]>::is_empty);
    let drain: &mut dyn FnMut(&mut Vec<Rating>) = if can_drain { drain } else { &mut |_| {} };
    let previous_reject_count = rejects.rows.len();
    let result = parse_ratings(reader, rejects, &parser, items, drain, &parse_ids);
    parser.check_rejected_markers()?;
    let ratings = result?;
    if !is_scale_inferred {
        return Ok(ratings);
    }

    let Some(scale) = infer_scale(&ratings, unrated) else { return Ok(ratings) };
    parser.check_inferred_markers(&scale.markers)?;
    if !scale.has_outliers {
        return Ok(ratings);
    }
    // A second pass rejects the outliers with their line numbers.
    drop(ratings);
    rejects.rows.truncate(previous_reject_count);
    parse_ratings(reader, rejects, &parser.with_range(scale.range), items, drain, &parse_ids)
}

fn parse_ratings(
    reader: &TableReader,
    rejects: &mut Rejects,
    parser: &RatingParser,
    items: &ItemLookup,
    drain: &mut dyn FnMut(&mut Vec<Rating>),
    parse_ids: &(impl Fn(&Row) -> Result<(UserId, ItemId), String> + Sync),
) -> Result<Vec<Rating>> {
    let delimiter = reader.get_fast_path_delimiter();
    let fast_path = |text: &[u8]| {
        rating_fast_path::parse_row(text, delimiter?.as_bytes())
            .filter(|(row, _)| items.contains(row.item_id) && parser.is_valid(row.rating))
    };
    let previous_reject_count = rejects.rows.len();
    let mut date_order = reader.settings.date_order;
    let mut drained_count = 0;
    let mut is_second_pass = false;

    // A second pass is needed if ambiguous dates turn out to be day-first.
    loop {
        let date_parser = DateParser::new(date_order);
        // Drain only rows that a second pass would parse identically.
        let mut drain_unambiguous = |ratings: &mut Vec<Rating>| {
            if !is_second_pass && !date_parser.has_ambiguous_date() {
                let previous_count = ratings.len();
                drain(ratings);
                drained_count += previous_count - ratings.len();
            }
        };
        let mut ratings =
            reader.stream_rows(rejects, fast_path, &mut drain_unambiguous, |row| {
                let (user_id, item_id) = parse_ids(row)?;
                let rating = parser.parse(row)?;
                let rated_at = match row.get_value(TIME) {
                    Some(text) => date_parser.parse(text, row.line)?,
                    None => None,
                };
                Ok(Some(Rating { user_id, item_id, rating, rated_at, estimated: Some(false) }))
            })?;

        date_order = date_parser.into_reparse_order(&reader.input)?;
        if date_order.is_none() {
            if is_second_pass {
                ratings.drain(..drained_count);
            }
            if ratings.len() + drained_count == 0 && !reader.input.is_quiet {
                tracing::warn!("{} has no rows", reader.input);
            }
            return Ok(ratings);
        }
        rejects.rows.truncate(previous_reject_count);
        is_second_pass = true;
    }
}

/// Sorts `ratings` by `(user_id, item_id)` and keeps one row per key: the one with the latest
/// `rated_at` or, on a tie, the last in the input.
pub fn deduplicate_ratings(ratings: &mut Vec<Rating>) {
    let get_key = |row: &Rating| (row.user_id, row.item_id);
    if ratings.par_windows(2).all(|pair| get_key(&pair[0]) < get_key(&pair[1])) {
        return;
    }
    // Most files are already sorted by user, and sorting each user's rows needs no full-size
    // buffer.
    if ratings.par_windows(2).all(|pair| pair[0].user_id <= pair[1].user_id) {
        ratings
            .par_chunk_by_mut(|a, b| a.user_id == b.user_id)
            .for_each(|user_ratings| user_ratings.sort_by_key(|row| row.item_id));
    } else {
        ratings.par_sort_by_key(get_key);
    }

    let input_count = ratings.len();
    ratings.dedup_by(|row, retained_row| {
        let is_duplicate = get_key(row) == get_key(retained_row);
        if is_duplicate && row.rated_at >= retained_row.rated_at {
            *retained_row = *row;
        }
        is_duplicate
    });
    let duplicate_count = input_count - ratings.len();
    if duplicate_count > 0 {
        tracing::info!("{duplicate_count} duplicate ratings were replaced by later ones");
    }
}

/// Reads the distinct non-empty tags, sorted by key.
pub(crate) fn read_tags(
    reader: &TableReader,
    rejects: &mut Rejects,
    parse_ids: impl Fn(&Row) -> Result<(UserId, ItemId), String> + Sync,
) -> Result<Vec<Tag>> {
    let mut tags = reader.read_rows(rejects, |row| {
        let (user_id, item_id) = parse_ids(row)?;
        let tag = normalize_line(row.get_text(VALUE));
        Ok((!tag.is_empty()).then_some(Tag { user_id, item_id, tag }))
    })?;
    tags.par_sort_unstable_by(guru_schema::Row::compare);
    tags.dedup();
    Ok(tags)
}
