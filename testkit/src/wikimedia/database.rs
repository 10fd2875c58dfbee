//! The state of the Wikimedia mock.

use std::collections::HashMap;

use super::{MockFilm, wikipedia::Wiki};

/// The films, and lookup tables that map to an index in `films`.
pub(super) struct Database {
    pub films: Vec<MockFilm>,
    pub index_by_imdb_id: HashMap<String, usize>,
    /// Keyed by the titles of both articles and redirects.
    pub index_by_title: HashMap<String, usize>,
    /// The sorted, distinct labels of people and genres. A label's index determines its item id.
    pub labels: Vec<String>,
    pub wiki: Wiki,
    /// The replication lag that the Action API reports.
    pub lag_seconds: u32,
}

impl Database {
    pub fn new(films: Vec<MockFilm>) -> Self {
        let mut index_by_imdb_id = HashMap::new();
        let mut index_by_title = HashMap::new();
        let mut labels = Vec::new();
        for (index, film) in films.iter().enumerate() {
            index_by_imdb_id.insert(film.imdb_id.clone(), index);
            index_by_title.insert(film.format_article_title(), index);
            index_by_title.entry(film.title.clone()).or_insert(index);
            labels.extend(film.directors.iter().chain(&film.writers).cloned());
            labels.extend(film.list_genre_labels());
        }
        labels.sort();
        labels.dedup();

        let wiki = Wiki::from_films(&films);
        Self { films, index_by_imdb_id, index_by_title, labels, wiki, lag_seconds: 0 }
    }

    /// Does nothing if no film has `imdb_id`.
    pub fn edit_plot(&mut self, imdb_id: &str, plot: &str) {
        if let Some(&index) = self.index_by_imdb_id.get(imdb_id) {
            let film = &mut self.films[index];
            film.plot = plot.into();
            self.wiki.edit_page(&film.format_article_title(), film.render_wikitext());
        }
    }
}
