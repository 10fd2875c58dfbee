//! A generated catalogue, and the mock site that serves its pages.

use guru_testkit::{MockResponse, MockServer, RecordedRequest};
use serde_json::json;

use super::Project;

impl Project {
    /// Creates a project with `film_count` generated films. Their only source of synopses is
    /// `site`, configured as `[sources.reels]` with the extra TOML lines in `source_settings`.
    pub fn with_mock_site(film_count: usize, site: &MockServer, source_settings: &str) -> Self {
        let mut movies = "movieId,title,genres\n".to_owned();
        let mut links = "movieId,imdbId,tmdbId\n".to_owned();
        let mut ratings = "userId,movieId,rating,timestamp\n".to_owned();
        for id in 1..=film_count {
            movies += &format!("{id},Lantern {id} (1990),Drama\n");
            links += &format!("{id},{id},\n");
            ratings += &format!("1,{id},4,0\n");
        }

        let base_url = site.base_url();
        let settings = format!(
            "[crawler]\ncontact = 'ops@example.org'\nretries = 0\n\
             [sources.reels]\nbase_url = '{base_url}'\npath = '/{{imdb_id}}'\n\
             requests_per_second = inf\nselectors.synopsis = 'p.tale'\n{source_settings}\n\
             [pipelines.test]\nmovielens = 'ml'\nsources = ['reels']\n"
        );

        let project = Self::new();
        project
            .write("ml/movies.csv", movies)
            .write("ml/links.csv", links)
            .write("ml/ratings.csv", ratings)
            .write("pipelines.toml", settings);
        project
    }
}

/// Parses the number of a [`Project::with_mock_site`] film from the path of `request`.
pub fn parse_film_number(request: &RecordedRequest) -> Option<usize> {
    request.path.strip_prefix("/tt")?.parse().ok()
}

/// Renders the requested film's page, with its synopsis in a `<p>` of class `css_class`.
/// Returns 404 for any other path.
pub fn render_film_page(request: &RecordedRequest, css_class: &str) -> MockResponse {
    let Some(number) = parse_film_number(request) else {
        return MockResponse::status(404);
    };
    let json_ld =
        json!({"@type": "Movie", "name": format!("Lantern {number}"), "datePublished": "1990"});
    MockResponse::ok(format!(
        "<html><script type='application/ld+json'>{json_ld}</script><p class='{css_class}'>A \
         keeper tends lamp number {number} through a long winter, until a wreck brings strangers \
         ashore.</p></html>"
    ))
}
