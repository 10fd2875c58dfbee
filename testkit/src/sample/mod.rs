//! The sample catalogue: real credits, model-written synopses and simulated ratings.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    path::Path,
};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::MockFilm;

/// The number of simulated users.
const USER_COUNT: u64 = 600;
/// The number of audience groups that each simulated user belongs to.
const GROUPS_PER_USER: usize = 3;
/// The weights of a film's primary and secondary audience groups.
const GROUP_WEIGHTS: [f32; 2] = [1.0, 0.5];

/// The sample catalogue. Its generated files are the same on every call.
#[derive(Deserialize)]
pub struct Sample {
    #[serde(rename = "film")]
    entries: Vec<SampleEntry>,
}

#[derive(Deserialize)]
struct SampleEntry {
    #[serde(flatten)]
    film: MockFilm,
    /// The groups that rate the film highly, the primary one first.
    #[serde(rename = "tastes")]
    audience_groups: Vec<String>,
}

impl Sample {
    /// The `licence` of every sample synopsis.
    pub const LICENCE: &str = "MIT; a model-written sample synopsis";

    /// Parses the embedded catalogue.
    pub fn load() -> Self {
        toml::from_str(include_str!("films.toml")).expect("films.toml is valid")
    }

    /// The films, in order of their MovieLens ids, which start at 1.
    pub fn films(&self) -> impl ExactSizeIterator<Item = &MockFilm> {
        self.entries.iter().map(|entry| &entry.film)
    }

    /// Writes `movies.csv`, `links.csv` and `ratings.csv` in MovieLens's format.
    pub fn write_movielens(&self, output_directory: &Path) -> Result<()> {
        let mut movies =
            create_csv(&output_directory.join("movies.csv"), &["movieId", "title", "genres"])?;
        let mut links =
            create_csv(&output_directory.join("links.csv"), &["movieId", "imdbId", "tmdbId"])?;
        let mut ratings = create_csv(
            &output_directory.join("ratings.csv"),
            &["userId", "movieId", "rating", "timestamp"],
        )?;

        for (film, movie_id) in self.films().zip(1..) {
            let title = format!("{} ({})", film.title, film.year);
            movies.serialize((movie_id, title, film.genres.join("|")))?;
            links.serialize((movie_id, film.imdb_id.trim_start_matches('t'), ""))?;
        }
        for user_id in 1..=USER_COUNT {
            for (movie_id, rating) in self.simulate_ratings(user_id) {
                ratings.serialize((user_id, movie_id, rating, 0))?;
            }
        }

        movies.flush()?;
        links.flush()?;
        ratings.flush()?;
        Ok(())
    }

    /// Writes the synopses and credits to `path` as JSON Lines, for the `records` setting.
    pub fn write_records(&self, path: &Path) -> Result<()> {
        let lines: String = self.films().map(format_record_line).collect();
        fs::write(path, lines).with_context(|| format!("cannot write {}", path.display()))
    }

    /// Returns one user's `(movie_id, rating)` pairs. A film that shares an audience group with the
    /// user is more likely to be rated, and is rated higher.
    fn simulate_ratings(&self, user_id: u64) -> Vec<(i32, f32)> {
        let all_groups: BTreeSet<&String> =
            self.entries.iter().flat_map(|entry| &entry.audience_groups).collect();
        let mut rng = fastrand::Rng::with_seed(guru_schema::random::mix_bits(user_id));
        let user_groups = rng.choose_multiple(all_groups, GROUPS_PER_USER);
        let user_bias = rng.f32() - 0.5;

        let mut ratings = Vec::new();
        for (entry, movie_id) in self.entries.iter().zip(1..) {
            let affinity: f32 = entry
                .audience_groups
                .iter()
                .zip(GROUP_WEIGHTS)
                .filter(|(group, _)| user_groups.contains(group))
                .map(|(_, weight)| weight)
                .sum();
            let rating = 2.8 + user_bias + 1.5 * affinity + 2.0 * (rng.f32() - 0.5);
            if rng.f32() < 0.15 + 0.55 * affinity {
                ratings.push((movie_id, rating.round().clamp(1.0, 5.0)));
            }
        }
        ratings
    }
}

fn create_csv(path: &Path, header: &[&str]) -> Result<csv::Writer<File>> {
    let mut writer =
        csv::Writer::from_path(path).with_context(|| format!("cannot write {}", path.display()))?;
    writer.write_record(header)?;
    Ok(writer)
}

fn format_record_line(film: &MockFilm) -> String {
    let record = serde_json::json!({
        "imdb_id": film.imdb_id,
        "source": "sample",
        "licence": Sample::LICENCE,
        "synopsis": film.plot,
        "mpaa": film.mpaa,
        "genres": film.genres,
        "directors": film.directors,
        "writers": film.writers,
        "stars": film.stars,
    });
    format!("{record}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `MockFilm` defaults a missing field, so a misspelt key would not fail to parse.
    #[test]
    fn every_film_has_all_required_fields() {
        for film in Sample::load().films() {
            let text_lengths = [&film.title, &film.imdb_id, &film.plot].map(String::len);
            let list_lengths =
                [&film.genres, &film.directors, &film.writers, &film.stars].map(Vec::len);
            assert!(film.year > 0, "{film:?}");
            assert!(!text_lengths.contains(&0), "{film:?}");
            assert!(!list_lengths.contains(&0), "{film:?}");
        }
    }
}
