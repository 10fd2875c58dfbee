//! Parsing the rows of a MovieLens films file and of `links.csv`.

use encoding_rs::WINDOWS_1252;
use guru_schema::{ItemId, tables::CatalogueRow};

use super::layout::Layout;
use crate::{
    Error, Result,
    error::quote_value,
    input::Input,
    interactions::ITEM_ID_ALIASES,
    key_column::KeyColumn,
    rejects::Rejects,
    tabular::{Column, ListKind, Row, TableReader},
    title::{Title, parse_title},
    values,
};

// Indices into `build_film_columns`.
const FILM_ID: usize = 0;
const TITLE: usize = 1;
const GENRES: usize = 2;
const FIRST_GENRE_FLAG: usize = 5;

// Indices into `build_link_columns`, after `FILM_ID`.
const IMDB_ID: usize = 1;
const TMDB_ID: usize = 2;

/// The genres of ml-100k, in the order of the 0/1 columns that end each row.
const GENRE_FLAGS: [&str; 19] = [
    "unknown",
    "Action",
    "Adventure",
    "Animation",
    "Children's",
    "Comedy",
    "Crime",
    "Documentary",
    "Drama",
    "Fantasy",
    "Film-Noir",
    "Horror",
    "Musical",
    "Mystery",
    "Romance",
    "Sci-Fi",
    "Thriller",
    "War",
    "Western",
];

pub(super) fn build_film_columns(layout: &Layout) -> Vec<Column> {
    let mut columns = vec![
        Column::required("item_id", &format!("id {ITEM_ID_ALIASES}")),
        Column::required("title", "movie_title"),
    ];
    if layout.has_genre_flags() {
        let names = ["release_date", "video_release_date", "imdb_url"].iter().chain(&GENRE_FLAGS);
        columns.extend(names.map(|name| Column::optional(name, "")));
    } else {
        columns.push(Column::required("genres", "genre").with_list(ListKind::Labels));
    }
    columns
}

/// Returns each valid film with its line number.
pub(super) fn read_film_rows(
    reader: &TableReader,
    layout: &Layout,
    rejects: &mut Rejects,
) -> Result<Vec<(i64, CatalogueRow)>> {
    let film_ids = KeyColumn::new(reader, FILM_ID);
    reader.read_rows(rejects, |row| {
        let item_id = ItemId(film_ids.read_id("movieId", row)?);
        let Title { name: title, year, aliases } = parse_title(&row.parse_title(TITLE)?);
        if title.is_empty() {
            return Err("the title is missing".into());
        }
        let mut genres = if layout.has_genre_flags() {
            parse_genre_flags(row)
        } else {
            reader.parse_list(row, GENRES)?
        };
        genres.retain(|genre| !matches!(&**genre, "unknown" | "(no genres listed)"));
        let film =
            CatalogueRow { item_id, title, year, aliases, genres, ..CatalogueRow::default() };
        Ok(Some((row.line, film)))
    })
}

fn parse_genre_flags(row: &Row) -> Vec<String> {
    (FIRST_GENRE_FLAG..)
        .zip(GENRE_FLAGS)
        .filter(|&(column, _)| values::parse_integer(row.get_text(column)) == Some(1))
        .map(|(_, genre)| genre.into())
        .collect()
}

/// Fails if a title is UTF-8 that was decoded as Latin-1. Any bytes are valid Latin-1, so decoding
/// cannot detect that.
pub(super) fn check_title_encoding(input: &Input, rows: &[(i64, CatalogueRow)]) -> Result<()> {
    for (line, film) in rows {
        let mut names = [&film.title].into_iter().chain(&film.aliases);
        if let Some(name) = names.find(|name| is_mojibake(name)) {
            let message = format!(
                "{} is garbled, because a dataset of this layout is decoded as Latin-1. Set \
                 `ingest.encoding = \"utf-8\"`",
                quote_value(name)
            );
            return Err(Error::line(input, *line, message));
        }
    }
    Ok(())
}

fn is_mojibake(text: &str) -> bool {
    !text.is_ascii()
        && str::from_utf8(&WINDOWS_1252.encode(text).0).is_ok_and(|utf8| !utf8.is_ascii())
}

pub(super) fn build_link_columns() -> Vec<Column> {
    vec![
        Column::required("item_id", ITEM_ID_ALIASES),
        Column::required("imdb_id", "imdb"),
        Column::optional("tmdb_id", "tmdb"),
    ]
}

/// A row of `links.csv`.
struct Link {
    item_id: ItemId,
    imdb_id: Option<String>,
    tmdb_id: Option<String>,
}

/// Sets `imdb_id` and `tmdb_id` in `films`, which must be sorted by `item_id`.
pub(super) fn apply_links(
    reader: &TableReader,
    films: &mut [CatalogueRow],
    rejects: &mut Rejects,
) -> Result<()> {
    let film_ids = KeyColumn::new(reader, FILM_ID);
    let links = reader.read_rows(rejects, |row| {
        Ok(Some(Link {
            item_id: ItemId(film_ids.read_id("movieId", row)?),
            imdb_id: row.get_value(IMDB_ID).map(values::parse_imdb_id).transpose()?,
            tmdb_id: row.get_value(TMDB_ID).map(values::parse_tmdb_id).transpose()?,
        }))
    })?;
    for link in links {
        if let Ok(index) = films.binary_search_by_key(&link.item_id, |film| film.item_id) {
            films[index].imdb_id = link.imdb_id;
            films[index].tmdb_id = link.tmdb_id;
        }
    }
    Ok(())
}
