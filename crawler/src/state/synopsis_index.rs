//! Detects a synopsis that a site serves for several films, such as the text of a login wall.

use foldhash::HashMap;
use guru_schema::ItemId;

use crate::record::ResourceResult;

/// Two films can have the same synopsis for a valid reason: a remake, or a film in two parts.
const MIN_REPEAT_COUNT: usize = 3;

/// The films that have had each synopsis. None is removed, so that a synopsis is still known to be
/// repeated when all but one of its pages have recovered.
#[derive(Default)]
pub struct SynopsisIndex {
    films_by_hash: HashMap<u64, Vec<Film>>,
}

struct Film {
    item_id: Option<ItemId>,
    title_hash: u32,
}

impl SynopsisIndex {
    pub fn insert_result(&mut self, result: &ResourceResult) {
        let Some(synopsis) = result.get_synopsis().filter(|synopsis| synopsis.length > 0) else {
            return;
        };
        let item_id = result.items.first().copied();
        let films = self.films_by_hash.entry(synopsis.hash).or_default();
        // A renamed article keeps its item, and an article that two items share keeps its title.
        let is_known_film = films.iter().any(|film| {
            film.title_hash == synopsis.title_hash || (item_id.is_some() && film.item_id == item_id)
        });
        if !is_known_film && films.len() < MIN_REPEAT_COUNT {
            films.push(Film { item_id, title_hash: synopsis.title_hash });
        }
    }

    pub fn is_repeated(&self, result: &ResourceResult) -> bool {
        let films =
            result.get_synopsis().and_then(|synopsis| self.films_by_hash.get(&synopsis.hash));
        films.is_some_and(|films| films.len() >= MIN_REPEAT_COUNT)
    }
}
