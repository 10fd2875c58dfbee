//! Matches discovered films to the items that the input files list.

use foldhash::{HashMap, HashSet};
use guru_parsers::to_comparison_key;
use guru_schema::ItemId;

use crate::{
    sources::common::wikimedia::{WIKIDATA, WIKIPEDIA},
    target::CrawlTarget,
};

/// The sites whose ids identify a film, the most reliable first.
const ID_SITES: [&str; 4] = [WIKIPEDIA, WIKIDATA, "imdb", "tmdb"];
/// Without a common id, the greatest difference between the years of one film, as a festival often
/// precedes the release.
const MAX_YEAR_DIFFERENCE: u32 = 1;

/// Maps the ids of films to values.
pub struct IdIndex<'a, T>(HashMap<(&'static str, &'a str), (&'a CrawlTarget, T)>);

impl<'a, T: Copy> IdIndex<'a, T> {
    pub fn new() -> Self {
        Self(HashMap::default())
    }

    /// The first film that has an id keeps it.
    pub fn insert_film(&mut self, film: &'a CrawlTarget, value: T) {
        for site in ID_SITES {
            if let Some(id) = film.get_id(site) {
                self.0.entry((site, id)).or_insert((film, value));
            }
        }
    }

    /// Finds the film that shares an id with `film`.
    pub fn find_film(&self, film: &'a CrawlTarget) -> Option<T> {
        ID_SITES.into_iter().find_map(|site| {
            let &(other, value) = self.0.get(&(site, film.get_id(site)?))?;
            // TMDB gives the same numbers to films and to series.
            (site != "tmdb" || !has_conflicting_id(film, other)).then_some(value)
        })
    }
}

/// Whether the films have different ids on a site. A film may have had several article titles.
fn has_conflicting_id(left: &CrawlTarget, right: &CrawlTarget) -> bool {
    let mut sites = ID_SITES.into_iter().filter(|&site| site != WIKIPEDIA);
    sites.any(|site| left.get_id(site).zip(right.get_id(site)).is_some_and(|(a, b)| a != b))
}

/// Returns the listed item of each of `films`, if it has one. Ids are compared first. Then the
/// remaining films are paired by title, the closest years first, unless their ids conflict.
pub fn match_listed_items(films: &[CrawlTarget], listed: &[CrawlTarget]) -> Vec<Option<ItemId>> {
    let mut id_index = IdIndex::new();
    for (listed_index, target) in listed.iter().enumerate() {
        id_index.insert_film(target, listed_index);
    }
    let mut matches: Vec<_> = films.iter().map(|film| id_index.find_film(film)).collect();

    let mut matched_indices: HashSet<usize> = matches.iter().flatten().copied().collect();
    for (_, film_index, listed_index) in list_title_pairs(films, listed) {
        if matches[film_index].is_none() && matched_indices.insert(listed_index) {
            matches[film_index] = Some(listed_index);
        }
    }
    matches.into_iter().map(|index| Some(listed[index?].items[0])).collect()
}

/// Lists `(year distance, film index, listed index)` for the pairs that share a title, sorted.
fn list_title_pairs(films: &[CrawlTarget], listed: &[CrawlTarget]) -> Vec<(u32, usize, usize)> {
    let mut indices_by_title = HashMap::<String, Vec<usize>>::default();
    for (listed_index, target) in listed.iter().enumerate() {
        for key in iter_title_keys(target) {
            indices_by_title.entry(key).or_default().push(listed_index);
        }
    }

    let mut pairs = Vec::new();
    for (film_index, film) in films.iter().enumerate() {
        for key in iter_title_keys(film) {
            for &listed_index in indices_by_title.get(&key).into_iter().flatten() {
                let target = &listed[listed_index];
                if !has_conflicting_id(film, target)
                    && let Some(distance) = measure_year_distance(film, target)
                {
                    pairs.push((distance, film_index, listed_index));
                }
            }
        }
    }
    pairs.sort_unstable();
    pairs
}

fn iter_title_keys(target: &CrawlTarget) -> impl Iterator<Item = String> {
    target.titles.iter().map(|title| to_comparison_key(title)).filter(|key| !key.is_empty())
}

/// Returns `None` if the years belong to different films. An unknown year ranks after any match.
fn measure_year_distance(left: &CrawlTarget, right: &CrawlTarget) -> Option<u32> {
    let differences =
        left.years.iter().flat_map(|a| right.years.iter().map(move |&b| a.abs_diff(b)));
    match differences.min() {
        Some(difference) => (difference <= MAX_YEAR_DIFFERENCE).then_some(difference),
        None => Some(MAX_YEAR_DIFFERENCE + 1),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_target(item_id: i32, title: &str, year: i32, ids: &[(&str, &str)]) -> CrawlTarget {
        CrawlTarget {
            items: vec![ItemId(item_id)],
            titles: vec![title.into()],
            years: vec![year],
            ids: ids.iter().map(|&(site, id)| (site.into(), id.into())).collect(),
            ..CrawlTarget::default()
        }
    }

    #[test]
    fn ids_take_precedence_over_titles() {
        let listed = [
            build_target(1, "Port", 1990, &[("imdb", "tt1")]),
            build_target(2, "Quay", 1990, &[("imdb", "tt2"), ("tmdb", "7")]),
        ];
        let films = [
            build_target(0, "Port", 1990, &[]),
            build_target(0, "Le Havre", 1985, &[("imdb", "tt1")]),
            build_target(0, "Quay", 1990, &[("imdb", "tt3"), ("tmdb", "7")]),
        ];
        assert_eq!(match_listed_items(&films, &listed), [None, Some(ItemId(1)), None]);
    }

    #[test]
    fn a_listed_title_matches_only_the_film_with_the_closest_year() {
        let listed = [build_target(1, "The Twelve Ferries", 1990, &[])];
        let films = [1988, 1991, 1990].map(|year| build_target(0, "12 Ferries", year, &[]));
        assert_eq!(match_listed_items(&films, &listed), [None, None, Some(ItemId(1))]);
        assert_eq!(match_listed_items(&films[..2], &listed), [None, Some(ItemId(1))]);
        assert_eq!(match_listed_items(&films[..1], &listed), [None]);
    }
}
