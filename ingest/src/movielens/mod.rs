//! Reading a MovieLens dataset in any of its layouts, from a directory or a zip archive.

pub mod download;
mod films;
mod layout;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use encoding_rs::{UTF_8, WINDOWS_1252};
use guru_schema::{ItemId, UserId, tables::Rating};

use self::layout::Layout;
use crate::{
    Error, Result,
    catalogue::{Catalogue, deduplicate_items},
    input::Input,
    interactions::{self, ITEM, USER},
    item_lookup::ItemLookup,
    key_column::KeyColumn,
    rejects::Rejects,
    settings::{Charset, IngestSettings, InputFile, Scale},
    tabular::{Column, HeaderlessLayout, Row, TableReader},
    unrated::deduplicate_and_impute,
};

const RATING_SCALE: Scale = Scale { min: 0.5, max: 5.0 };

/// The files of one MovieLens dataset.
pub struct Dataset {
    layout: &'static Layout,
    films: Input,
    ratings: Option<Input>,
    tags: Option<Input>,
    links: Option<Input>,
}

impl Dataset {
    /// Finds the dataset in a directory or a zip archive, at the top level or in a subdirectory.
    pub fn from_path(path: &Path) -> Result<Self> {
        let inputs = Input::list_files(path)?;
        let (films, layout) = find_films_file(path, &inputs)?;
        let directory = films.logical_path().parent();
        let find_sibling = |name: &str| {
            let mut siblings =
                inputs.iter().filter(|input| input.logical_path().parent() == directory);
            siblings.find(|input| input.get_normalized_name() == name).cloned()
        };
        Ok(Self {
            layout,
            films: films.clone(),
            ratings: find_sibling(layout.ratings_file),
            tags: find_sibling(layout.tags_file),
            links: find_sibling("links.csv"),
        })
    }

    /// The paths that [`Self::read_films`] and [`Self::read_interactions`] depend on, in that
    /// order.
    pub fn input_paths(&self) -> [Vec<PathBuf>; 2] {
        [
            collect_paths(&[Some(&self.films), self.links.as_ref(), self.tags.as_ref()]),
            collect_paths(&[self.ratings.as_ref(), self.tags.as_ref()]),
        ]
    }

    /// Only ml-100k and ml-1m are Latin-1. ml-10m has the layout of ml-1m, but also has tags.
    fn is_latin1(&self) -> bool {
        let name = self.layout.films_file;
        name == "u.item" || name == "movies.dat" && self.tags.is_none()
    }

    fn open_reader(
        &self,
        settings: &IngestSettings,
        input: &Input,
        columns: Vec<Column>,
        delimiter: &'static str,
    ) -> Result<TableReader> {
        let default_charset = Charset(if self.is_latin1() { WINDOWS_1252 } else { UTF_8 });
        let file = InputFile {
            encoding: Some(settings.encoding.unwrap_or(default_charset)),
            date_order: settings.date_order,
            scale: Some(RATING_SCALE),
            unrated: settings.unrated.clone(),
            ..InputFile::default()
        };
        let headerless_layout = HeaderlessLayout { delimiter, column_count: columns.len() };
        TableReader::open_input(input.clone(), file, columns, &[], Some(headerless_layout))
    }

    /// Reads the films, with their external ids from `links.csv`.
    pub fn read_films(&self, settings: &IngestSettings) -> Result<Catalogue> {
        let mut rejects = Rejects::new(settings.max_reject_share);
        let columns = films::build_film_columns(self.layout);
        let reader =
            self.open_reader(settings, &self.films, columns, self.layout.film_delimiter)?;
        let rows = films::read_film_rows(&reader, self.layout, &mut rejects)?;
        if self.is_latin1() && settings.encoding.is_none() {
            films::check_title_encoding(&self.films, &rows)?;
        }

        let mut catalogue_rows =
            deduplicate_items(&self.films.to_string(), vec![(reader.input, rows)], &mut rejects)?;
        if let Some(input) = &self.links {
            let reader = self.open_reader(settings, input, films::build_link_columns(), ",")?;
            films::apply_links(&reader, &mut catalogue_rows, &mut rejects)?;
        }
        Ok(Catalogue { items: catalogue_rows, rejects: rejects.rows, ..Catalogue::default() })
    }

    /// Reads the ratings and tags, and rejects those whose film is not in `film_ids`. `drain` may
    /// remove leading ratings during the read to bound memory use; the result omits those.
    pub fn read_interactions(
        &self,
        settings: &IngestSettings,
        film_ids: impl Iterator<Item = ItemId>,
        drain: &mut dyn FnMut(&mut Vec<Rating>),
    ) -> Result<Catalogue> {
        let items = ItemLookup::new(film_ids, &[]);
        self.read_ratings_and_tags(settings, &items, drain)
    }

    /// Not generic, so that the row parsers are compiled in this crate and not in the caller's.
    fn read_ratings_and_tags(
        &self,
        settings: &IngestSettings,
        items: &ItemLookup,
        drain: &mut dyn FnMut(&mut Vec<Rating>),
    ) -> Result<Catalogue> {
        let mut catalogue = Catalogue::default();
        let mut rejects = Rejects::new(settings.max_reject_share);
        let delimiter = self.layout.interaction_delimiter;

        if let Some(input) = &self.ratings {
            let columns = interactions::build_columns(Column::required("rating", ""));
            let reader = self.open_reader(settings, input, columns, delimiter)?;
            let parse_ids = self.build_id_parser(&reader, items);
            catalogue.ratings = interactions::read_ratings(
                &reader,
                &mut rejects,
                "ingest",
                items,
                drain,
                parse_ids,
            )?;
            deduplicate_and_impute(&mut catalogue.ratings);
        } else {
            tracing::warn!(
                "{} is missing beside {}, so there are no ratings",
                self.layout.ratings_file,
                self.films
            );
        }

        if let Some(input) = &self.tags {
            let columns = interactions::build_columns(Column::required("tag", ""));
            let reader = self.open_reader(settings, input, columns, delimiter)?;
            let parse_ids = self.build_id_parser(&reader, items);
            catalogue.tags = interactions::read_tags(&reader, &mut rejects, parse_ids)?;
        }
        Ok(Catalogue { rejects: rejects.rows, ..catalogue })
    }

    /// Returns a function that parses the user id and the film id from a row of `reader`.
    fn build_id_parser(
        &self,
        reader: &TableReader,
        items: &ItemLookup,
    ) -> impl Fn(&Row) -> Result<(UserId, ItemId), String> + Sync {
        let user_ids = KeyColumn::new(reader, USER);
        let film_ids = KeyColumn::new(reader, ITEM);
        move |row| {
            let user_id = UserId(user_ids.read_id("userId", row)?);
            let item_id = ItemId(film_ids.read_id("movieId", row)?);
            if !items.contains(item_id) {
                return Err(format!("film {} is not in {}", item_id.0, self.layout.films_file));
            }
            Ok((user_id, item_id))
        }
    }
}

/// Returns the least deeply nested films file among `inputs`, the files under `path`. Fails if
/// there is none, or if another directory at the same depth has one too.
fn find_films_file<'a>(path: &Path, inputs: &'a [Input]) -> Result<(&'a Input, &'static Layout)> {
    let get_depth = |input: &Input| input.logical_path().components().count();
    let mut candidates: Vec<_> =
        inputs.iter().filter_map(|input| Some((input, Layout::from_films_file(input)?))).collect();
    candidates.sort_by_key(|(input, _)| get_depth(input));
    let Some(&(films, layout)) = candidates.first() else {
        let message = "there is no movies.csv, movies.dat or u.item here. Set `movielens` to a \
                       dataset's directory or zip, or to a name such as \"ml-latest-small\"";
        return Err(Error::file(path.display(), message));
    };

    let directory = films.logical_path().parent();
    for (other, _) in candidates {
        if get_depth(other) == get_depth(films) && other.logical_path().parent() != directory {
            let message = format!(
                "it contains both {films} and {other}. Set `movielens` to the directory of one \
                 dataset"
            );
            return Err(Error::file(path.display(), message));
        }
    }
    Ok((films, layout))
}

/// Returns the paths on disk of `inputs`. The members of a zip archive share one path.
fn collect_paths(inputs: &[Option<&Input>]) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(inputs.iter().flatten().map(|input| input.path.clone()));
    paths.dedup();
    paths
}
