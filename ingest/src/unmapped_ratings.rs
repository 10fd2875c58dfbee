//! Detecting ratings in a column that is not mapped to `rating`, by its name or by its values.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use guru_schema::text::fold_text;

use crate::{
    Error, InputPart, Result,
    error::quote_value,
    interactions::VALUE,
    tabular::{Column, Row, TableReader, normalize_names},
    values,
};

/// Words that name a rating.
const RATING_WORDS: &str = "rating score star grade vote bewertung valoracion puntuacion \
    calificacion avaliacao valutazione voto ocena beoordeling betyg";
/// Words that attribute a rating to the row's user.
const OWNER_WORDS: &str = "my your user personal";
/// Other words that precede `rating` or `score` without a separator, unlike in `operating`.
const SUBJECT_WORDS: &str = "item movie film book product review star";
/// Words that name an identifier, a time, an aggregate, an attribute or an amount. A column with
/// one is not the user's rating, whatever its values and its other words.
const NON_RATING_WORDS: &str = "id key code number no num index idx unnamed date time timestamp at \
    year quarter month week weekday dow day hour minute second ms duration avg average mean total \
    count imdb tmdb critic mpaa age content maturity parental type category status source version \
    quantity qty amount price cost copies unit play view click visit renewal position pos rank \
    page slot step season episode session device platform channel branch store region level tier";
/// Words that name an amount of use.
const AMOUNT_WORDS: &str =
    "second minute hour ms duration time count play view click visit quantity";

/// Ratings are recognized by value on scales from 0 to 10 in steps of 0.5.
const HALF_STEP_COUNT: usize = 21;
/// The minimum number of rows for classifying a column by its values.
const MIN_ROW_COUNT: usize = 5;

/// Collects the values of the unread columns while a file without a `rating` column is parsed.
#[derive(Default)]
pub(crate) struct UnmappedRatings {
    candidates: Vec<Candidate>,
}

#[derive(Default)]
struct Candidate {
    column_name: String,
    column_index: usize,
    /// Row counts, indexed by twice the value.
    row_counts: [AtomicUsize; HALF_STEP_COUNT],
    has_other_values: AtomicBool,
}

/// Opens a file of interactions. Fails if the name of an unread column names the user's rating.
/// The caller passes each row to [`UnmappedRatings::record_row`] and then checks the result.
pub(crate) fn open_interactions(
    part: &InputPart,
    mut columns: Vec<Column>,
) -> Result<(TableReader, UnmappedRatings)> {
    let file = &part.settings;
    let reader = TableReader::open(part, columns.clone())?;
    if !file.feedback.is_explicit() {
        reader.log_unread_columns();
        return Ok((reader, UnmappedRatings::default()));
    }
    if let Some(name) = file.columns.get("rating")
        && has_word(name, AMOUNT_WORDS)
        && !has_word(name, RATING_WORDS)
        && !part.is_quiet
    {
        tracing::warn!(
            "{part}: {} is read as a rating, so a user's latest row replaces the others. Set \
             `feedback = \"implicit\"` to add them up",
            quote_value(name)
        );
    }
    if !file.has_ratings || file.columns.contains_key("rating") {
        return Ok((reader, UnmappedRatings::default()));
    }
    let mut column_names = reader.unread_column_names.clone();
    column_names.retain(|name| !fold_text(name).is_empty() && !has_word(name, NON_RATING_WORDS));
    let rating_names: Vec<&String> =
        column_names.iter().filter(|name| has_word(name, RATING_WORDS)).collect();
    if let Some(name) = rating_names.iter().find(|name| has_word(name, OWNER_WORDS)) {
        return Err(build_error(&reader, name));
    }
    if reader.has_column(VALUE) {
        return Ok((reader, UnmappedRatings::default()));
    }
    if let Some(name) = rating_names.first() {
        return Err(build_error(&reader, name));
    }
    if !part.is_quiet {
        tracing::info!("{part}: with no `rating` column, each row is an event without a rating");
    }
    reader.log_unread_columns();

    let mut candidates = Vec::new();
    let normalized_names = normalize_names(&column_names);
    for (name, normalized_name) in column_names.into_iter().zip(&normalized_names) {
        // The reader fails if a requested column name occurs twice.
        if normalized_names.iter().filter(|other| *other == normalized_name).count() == 1 {
            let column_index = columns.len();
            columns.push(Column::optional(&name, ""));
            candidates.push(Candidate { column_name: name, column_index, ..Candidate::default() });
        }
    }
    let reader = if candidates.is_empty() { reader } else { TableReader::open(part, columns)? };
    Ok((reader, UnmappedRatings { candidates }))
}

/// Whether `column_name` names a person's rating, as `my_rating` does and `rating_count` does not.
pub(crate) fn is_rating_column_name(column_name: &str) -> bool {
    has_word(column_name, RATING_WORDS) && !has_word(column_name, NON_RATING_WORDS)
}

impl UnmappedRatings {
    #[inline]
    pub(crate) fn record_row(&self, row: &Row) {
        for candidate in &self.candidates {
            if !candidate.has_other_values.load(Relaxed) {
                candidate.record_row(row);
            }
        }
    }

    /// Fails if the recorded values of a column are distributed like ratings.
    pub(crate) fn check_values(&self, reader: &TableReader) -> Result<()> {
        match self.candidates.iter().find(|candidate| candidate.is_rating_scale()) {
            Some(candidate) => Err(build_error(reader, &candidate.column_name)),
            None => Ok(()),
        }
    }
}

impl Candidate {
    fn record_row(&self, row: &Row) {
        let Some(text) = row.get_value(self.column_index) else { return };
        let half_steps = values::parse_number("", text, None).map_or(-1.0, |value| value * 2.0);
        if half_steps.fract() == 0.0 && (0.0..HALF_STEP_COUNT as f64).contains(&half_steps) {
            self.row_counts[half_steps as usize].fetch_add(1, Relaxed);
        } else {
            self.has_other_values.store(true, Relaxed);
        }
    }

    /// Whether there are three or more distinct values up to exactly 5 or 10, and at least 40% of
    /// the rows lie in the upper half, which is not true of counts.
    fn is_rating_scale(&self) -> bool {
        let counts = self.row_counts.each_ref().map(|count| count.load(Relaxed));
        let Some(max_index @ (10 | 20)) = counts.iter().rposition(|&count| count > 0) else {
            return false;
        };
        let row_count: usize = counts.iter().sum();
        let upper_count: usize = counts[max_index / 2 + 1..].iter().sum();
        !self.has_other_values.load(Relaxed)
            && row_count >= MIN_ROW_COUNT
            && counts.iter().filter(|&&count| count > 0).count() >= 3
            && upper_count * 5 >= row_count * 2
    }
}

/// Whether `column_name` contains one of the space-separated `words`, in the singular or the
/// plural.
fn has_word(column_name: &str, words: &str) -> bool {
    let is_match = |word: &String| {
        is_in_word_list(word, words) || is_in_word_list(word.trim_suffix('s'), words)
    };
    split_words(column_name).iter().any(is_match)
}

fn is_in_word_list(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|list_word| list_word == word)
}

/// The lowercase words of `my_rating`, `My Rating`, `myRating`, `myrating` or `rating10`.
fn split_words(column_name: &str) -> Vec<String> {
    let mut spaced_name = String::new();
    let mut previous_character = ' ';
    for character in column_name.chars() {
        if previous_character.is_lowercase() && character.is_uppercase() {
            spaced_name.push(' ');
        }
        spaced_name.push(if character.is_ascii_digit() { ' ' } else { character });
        previous_character = character;
    }
    let mut words = Vec::new();
    for word in fold_text(&spaced_name).split_whitespace() {
        let split_compound = |suffix| {
            let prefix = word.strip_suffix(suffix)?;
            (is_in_word_list(prefix, OWNER_WORDS) || is_in_word_list(prefix, SUBJECT_WORDS))
                .then_some([prefix, suffix])
        };
        match ["rating", "score"].into_iter().find_map(split_compound) {
            Some(parts) => words.extend(parts.map(String::from)),
            None => words.push(word.into()),
        }
    }
    words
}

fn build_error(reader: &TableReader, column_name: &str) -> Error {
    let alternative = if reader.has_column(VALUE) {
        "or map `rating` to the other rating column, which is read by default"
    } else {
        "or `has_ratings = false` if each row is an event without a rating"
    };
    let message = format!(
        "the column {} appears to hold ratings, but is not mapped to `rating`. In `interactions`, \
         set `columns = {{ rating = {column_name:?} }}`, {alternative}",
        quote_value(column_name)
    );
    Error::file(&reader.input, message)
}

#[cfg(test)]
mod tests {
    use guru_schema::{ItemId, tables::EventFile};

    use crate::{
        events::{EventReader, KnownUsers},
        settings::IngestSettings,
        testing::TempDirectory,
    };

    fn is_rejected(header: &str, cells: &[&str]) -> bool {
        let directory = TempDirectory::new();
        let rows = cells.iter().zip(1..).map(|(cell, user)| format!("{user},1,{cell}\n"));
        let content = format!("user_id,item_id,{header}\n{}", String::from_iter(rows));
        let events = directory.write("events.csv", content).into();
        let settings = IngestSettings::default();
        let known_users = KnownUsers::new(Vec::new());
        let reader = EventReader::new([ItemId(1)].into_iter(), &[], known_users, &settings);
        let Err(error) = reader.parse_file(&events, EventFile::default()) else { return false };
        assert!(error.to_string().contains("columns = { rating = "), "{error}");
        true
    }

    const STARS: [&str; 6] = ["4", "5", "3", "1", "4.5", "2"];

    #[test]
    fn rejects_unmapped_column_with_a_rating_name() {
        for column_name in
            ["my_rating", "Your Rating", "userScore", "myrating", "ratings", "Rating10"]
        {
            assert!(is_rejected(column_name, &["4/5"]), "{column_name}");
        }
        assert!(is_rejected("score,my_score", &["8.1,7"]));
    }

    #[test]
    fn rejects_unmapped_column_with_values_on_a_rating_scale() {
        assert!(is_rejected("opinion", &STARS));
        assert!(is_rejected("Note", &["10", "7", "", "8", "3", "6"]));
    }

    #[test]
    fn accepts_event_logs_without_ratings() {
        for column_name in ["quantity", "branch_id", "weekday", "avg_rating", "rating_count"] {
            assert!(!is_rejected(column_name, &STARS), "{column_name}");
        }
        assert!(!is_rejected("mpaa_rating,start,operating_system", &["PG,noon,Linux"]));
        assert!(!is_rejected("extensions", &["0", "0", "1", "0", "2", "5", "0"]));
        assert!(!is_rejected("note,note", &["late,torn"]));
        assert!(!is_rejected("rating,critic_score,story_score", &["4,80,3"]));
    }
}
