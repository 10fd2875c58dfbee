//! Generated films, and mock sites that serve their pages.

use std::{io::Read, net::TcpListener};

use flate2::{Compression, read::GzEncoder};
use guru_testkit::{MockFilm, MockResponse, MockServer, RecordedRequest};
use serde_json::json;

/// Generates a film whose item id and IMDb id are both `number`.
pub fn create_film(number: usize) -> MockFilm {
    MockFilm {
        title: format!("Harbour & Tide {number}"),
        year: 1950 + (number % 50) as i32,
        imdb_id: format!("tt{number:07}"),
        mpaa: Some("PG".into()),
        genres: vec!["Drama".into()],
        directors: vec![format!("Ada Roe {}", number % 70)],
        writers: vec!["Ian Orr".into()],
        stars: vec!["Eve Lam".into(), "Tom Vale".into()],
        plot: format!(
            "A ferry pilot loses cargo number {number} in a storm, and rows out to find it."
        ),
        ..MockFilm::default()
    }
}

/// Generates films 1 to `film_count`.
pub fn create_films(film_count: usize) -> Vec<MockFilm> {
    (1..=film_count).map(create_film).collect()
}

/// Parses the film number from the IMDb id that ends the path of `request`.
pub fn parse_requested_number(request: &RecordedRequest) -> Option<usize> {
    let (_, digits) = request.path.split_once("/tt")?;
    digits.trim_end_matches('/').parse().ok()
}

/// Returns the film whose IMDb id ends the path of `request`.
pub fn parse_requested_film(request: &RecordedRequest) -> Option<MockFilm> {
    parse_requested_number(request).map(create_film)
}

/// Renders an HTML page that describes `film` in schema.org JSON-LD.
pub fn render_html(film: &MockFilm) -> String {
    let json_ld = json!({
        "@type": "Movie",
        "name": film.title,
        "datePublished": film.year.to_string(),
        "description": film.plot,
    });
    format!(
        "<!doctype html><html><head><script type=\"application/ld+json\">{json_ld}</script>\
         </head></html>"
    )
}

/// Returns the requested film's page, or 404 for any other path, including `/robots.txt`.
pub fn build_default_response(request: &RecordedRequest) -> MockResponse {
    match parse_requested_film(request) {
        Some(film) => MockResponse::ok(render_html(&film)),
        None => MockResponse::status(404),
    }
}

/// Starts a site that calls `handler`, and falls back to [`build_default_response`] on `None`.
pub fn start_site(
    handler: impl Fn(&RecordedRequest) -> Option<MockResponse> + Send + Sync + 'static,
) -> MockServer {
    MockServer::start(move |request| {
        handler(request).unwrap_or_else(|| build_default_response(request))
    })
    .unwrap()
}

/// Starts a site that always returns [`build_default_response`].
pub fn start_default_site() -> MockServer {
    start_site(|_| None)
}

pub fn build_redirect(location: impl Into<String>) -> MockResponse {
    MockResponse::status(302).header("location", location)
}

/// Returns the URL of a loopback port that was just bound and closed.
pub fn get_closed_port_url() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    format!("http://{}", listener.local_addr().unwrap())
}

pub fn list_paths(requests: &[RecordedRequest]) -> Vec<&str> {
    requests.iter().map(|request| request.path.as_str()).collect()
}

pub fn compress_gzip(bytes: &[u8]) -> Vec<u8> {
    let mut compressed_bytes = Vec::new();
    GzEncoder::new(bytes, Compression::fast()).read_to_end(&mut compressed_bytes).unwrap();
    compressed_bytes
}
