//! A crawl of a mock server, with a catalogue of realistic size.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use guru_lake::{Lake, Location};
use guru_schema::{ItemId, tables::CatalogueRow};
use guru_testkit::{MockFilm, MockWikimedia};

use crate::{CrawlTarget, Crawler, Settings, SourceSettings};

/// The number of films in ml-latest-small.
const FILM_COUNT: i32 = 9742;

#[test]
fn batches_fifty_articles_per_request_and_refetches_only_changed_ones() {
    let format_imdb_id = |number: i32| format!("tt{number:07}");
    let build_film = |number| MockFilm {
        title: format!("Tide {number}"),
        year: 1990,
        imdb_id: format_imdb_id(number),
        plot: format!("Ferry {number} sinks."),
        ..MockFilm::default()
    };
    let build_row = |number| CatalogueRow {
        item_id: ItemId(number),
        title: format!("Tide {number}"),
        imdb_id: Some(format_imdb_id(number)),
        ..CatalogueRow::default()
    };
    let wiki = MockWikimedia::start((1..=FILM_COUNT).map(build_film).collect()).unwrap();
    let targets =
        CrawlTarget::from_catalogue((1..=FILM_COUNT).map(build_row).collect(), Vec::new(), |_| 0);
    let build_settings = |max_age_days| SourceSettings {
        base_url: wiki.base_url().parse().ok(),
        requests_per_second: Some(f64::INFINITY),
        max_age_days,
        ..SourceSettings::default()
    };
    let sources = BTreeMap::from([
        ("wikidata".into(), build_settings(None)),
        ("wikipedia".into(), build_settings(Some(0.0))),
    ]);
    let settings = Settings { contact: Some("ops@example.org".into()), ..Settings::default() };
    let names: Vec<String> = sources.keys().cloned().collect();
    let crawler = Crawler::new(&settings, &sources, &names, Path::new("")).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let lake = Lake::create(Location::Local(directory.path().into())).unwrap();
    // Returns the number of Wikipedia requests, and of articles whose content they request.
    let run_crawl = || {
        let pages = crawler.crawl(&lake, &targets, &Arc::default(), &()).unwrap().pages;
        assert_eq!(pages.len(), 2 * targets.len());
        let mut requests = wiki.take_requests();
        requests.retain(|request| request.get_param("prop") == "revisions");
        let content_requests =
            requests.iter().filter(|request| request.get_param("rvprop").contains("content"));
        (
            requests.len(),
            content_requests.flat_map(|request| request.get_param("titles").split('|')).count(),
        )
    };
    assert_eq!(run_crawl(), (195, 9742));
    for number in (100..=FILM_COUNT).step_by(100) {
        wiki.edit_plot(&format_imdb_id(number), &format!("Ferry {number} floats."));
    }
    assert_eq!(run_crawl(), (205, 97));
}
