//! The films that the mock serves.

use serde::Deserialize;

/// The data of one film's Wikidata item and Wikipedia article.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[allow(missing_docs, reason = "the undocumented fields are those of `Record`")]
pub struct MockFilm {
    pub title: String,
    pub year: i32,
    pub imdb_id: String,
    pub mpaa: Option<String>,
    pub genres: Vec<String>,
    pub directors: Vec<String>,
    pub writers: Vec<String>,
    pub stars: Vec<String>,
    /// The wikitext of the article's plot section.
    pub plot: String,
    /// Additional wikitext for the article's external links section.
    pub links: String,
    /// Additional claims of the item, as property and value: `("P1258", "m/heat")`.
    pub claims: Vec<(String, String)>,
}

impl MockFilm {
    /// The title of the film's article.
    pub fn format_article_title(&self) -> String {
        format!("{} ({} film)", self.title, self.year)
    }

    /// The wikitext of the film's article, which is in the category `YEAR films`.
    pub fn render_wikitext(&self) -> String {
        let Self { title, year, imdb_id, plot, links, .. } = self;
        let directors = render_list(&self.directors);
        let writers = render_list(&self.writers);
        let stars = render_list(&self.stars);
        let imdb_number = imdb_id.trim_start_matches("tt");
        format!(
            "{{{{Infobox film\n| name = {title}\n| director = {directors}\n| writer = {writers}\n\
             | starring = {stars}\n| released = {{{{Film date|{year}}}}}\n}}}}\n\
             '''''{title}''''' is a {year} film.\n\n== Plot ==\n{plot}\n\n\
             == External links ==\n* {{{{IMDb title|{imdb_number}}}}}\n{links}\n\
             [[Category:{year} films]]\n"
        )
    }

    /// Returns each genre as Wikidata labels it, such as `science fiction film` for `Sci-Fi`.
    pub(super) fn list_genre_labels(&self) -> impl Iterator<Item = String> {
        self.genres.iter().map(|genre| {
            let name = genre
                .to_lowercase()
                .replace("sci-fi", "science fiction")
                .replace("history", "historical");
            format!("{name} film")
        })
    }
}

fn render_list(names: &[String]) -> String {
    let items: String = names.iter().map(|name| format!("\n* [[{name}]]")).collect();
    format!("{{{{Plainlist|{items}\n}}}}")
}
