//! The file names and delimiters of the three MovieLens layouts.

use crate::input::Input;

/// The file names and delimiters of a dataset.
pub(super) struct Layout {
    pub(super) films_file: &'static str,
    pub(super) ratings_file: &'static str,
    pub(super) tags_file: &'static str,
    pub(super) film_delimiter: &'static str,
    /// The delimiter of `ratings_file` and `tags_file`.
    pub(super) interaction_delimiter: &'static str,
}

const LAYOUTS: [Layout; 3] = [
    Layout {
        films_file: "movies.csv",
        ratings_file: "ratings.csv",
        tags_file: "tags.csv",
        film_delimiter: ",",
        interaction_delimiter: ",",
    },
    Layout {
        films_file: "movies.dat",
        ratings_file: "ratings.dat",
        tags_file: "tags.dat",
        film_delimiter: "::",
        interaction_delimiter: "::",
    },
    Layout {
        films_file: "u.item",
        ratings_file: "u.data",
        tags_file: "tags.csv",
        film_delimiter: "|",
        interaction_delimiter: "\t",
    },
];

impl Layout {
    /// Returns the layout whose `films_file` is `input`.
    pub(super) fn from_films_file(input: &Input) -> Option<&'static Self> {
        let name = input.get_normalized_name();
        LAYOUTS.iter().find(|layout| layout.films_file == name)
    }

    /// Whether each genre has a 0/1 column, as in ml-100k.
    pub(super) fn has_genre_flags(&self) -> bool {
        self.films_file == "u.item"
    }
}
