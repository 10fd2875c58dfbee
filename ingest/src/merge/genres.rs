//! Canonical names of film genres and MPAA ratings.

use guru_schema::{
    item_schema::{FILM_GENRES, MPAA_RATINGS},
    text::fold_text,
};

/// Folded labels that are formats or null markers, and are dropped.
const NON_GENRE_LABELS: &[&str] =
    &["", "3d", "imax", "n a", "no genres listed", "other", "short", "tv movie", "unknown"];

/// Returns the canonical genres of `label`: none for [`NON_GENRE_LABELS`], `None` if it is unknown.
pub(super) fn look_up_genres(label: &str) -> Option<Vec<&'static str>> {
    let label = fold_text(label);
    let label = label.trim_end_matches(" film");
    let genres: Vec<_> = FILM_GENRES
        .iter()
        .filter(|(genre, aliases)| genre.eq_ignore_ascii_case(label) || aliases.contains(&label))
        .map(|(genre, _)| *genre)
        .collect();
    if genres.is_empty() && !NON_GENRE_LABELS.contains(&label) {
        return None;
    }
    Some(genres)
}

/// Parses an MPAA rating. Obsolete ratings map to their successors: M and GP to PG, X to NC-17.
pub(super) fn parse_mpaa_rating(text: &str) -> Option<&'static str> {
    let text = fold_text(text);
    let text = ["usa ", "us ", "mpaa ", "rated "]
        .iter()
        .fold(&*text, |text, prefix| text.trim_start_matches(prefix));
    let rating = match text.split(' ').collect::<Vec<_>>()[..] {
        ["pg", "13", ..] | ["pg13", ..] => "pg-13",
        ["nc", "17", ..] | ["nc17" | "x", ..] => "nc-17",
        ["m" | "gp"] | ["m", "pg"] => "pg",
        // `R-18` and `PG-12` are other countries' ratings.
        [_, age, ..] if age.starts_with(|c: char| c.is_ascii_digit()) => return None,
        [rating, ..] => rating,
        [] => return None,
    };
    MPAA_RATINGS.into_iter().find(|label| label.eq_ignore_ascii_case(rating))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normalizes_mpaa_ratings() {
        for (text, rating) in
            [("pg13", "PG-13"), ("Rated R for language", "R"), ("GP", "PG"), ("X", "NC-17")]
        {
            assert_eq!(parse_mpaa_rating(text), Some(rating));
        }
        for text in ["Not Rated", "TV-PG", "Approved", "R-18", ""] {
            assert_eq!(parse_mpaa_rating(text), None, "{text}");
        }
    }
}
