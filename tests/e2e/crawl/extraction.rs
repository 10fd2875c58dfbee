//! An extraction that parses only the changed responses gives the rows of a full one.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use guru_schema::tables::{FOUND_IDS, OMISSIONS, PAGE_IDENTITIES, RECORDS};
use guru_testkit::{MockFilm, MockResponse, MockWikimedia};

use super::{
    fixtures::{create_film, create_films, start_default_site},
    project::CrawlProject,
};

/// Runs the pipeline, asserts that a full extraction gives the same rows, and returns the number of
/// pages that the run parsed.
#[track_caller]
fn run_and_compare(project: &CrawlProject) -> u64 {
    project.run();
    let stages = project.open_lake().latest().unwrap().manifest.stages;
    let notes = &stages.iter().find(|stage| stage.name == "extract").unwrap().notes;
    let read_rows = || {
        let mut omissions = project.read_table(OMISSIONS);
        omissions.sort_by(guru_schema::Row::compare);
        let identities = project.read_table(PAGE_IDENTITIES);
        (project.read_table(FOUND_IDS), identities, omissions)
    };
    let read_records = || {
        let mut records = project.read_table(RECORDS);
        records.sort_by(guru_schema::Row::compare);
        records
    };
    let (rows, records) = (read_rows(), read_records());
    project.assert_success(&["run", "--from", "extract", "--force"]);
    assert_eq!(read_rows(), rows);
    assert_eq!(read_records(), records);
    notes["parsed_pages"].as_u64().unwrap()
}

#[test]
fn an_edit_parses_one_page_and_a_catalogue_change_only_its_films() {
    let wiki = MockWikimedia::start(create_films(60)).unwrap();
    let site = start_default_site();
    let project = CrawlProject::new(60)
        .with_wikimedia(&wiki, "max_age_days = 0")
        .with_site("site", &site, "");
    assert!(run_and_compare(&project) >= 180);

    wiki.edit_plot("tt0000007", "A lighthouse keeper adopts a seal, and teaches it to count fish.");
    assert_eq!(run_and_compare(&project), 1);
    assert!(project.read_records("wikipedia")[6].synopsis.as_ref().unwrap().contains("seal"));

    // A build that was not published is updated too.
    wiki.edit_plot(
        "tt0000009",
        "Two rival bakers are snowed in with a single sack of white flour.",
    );
    project.assert_success(&["run", "--to", "extract"]);
    wiki.edit_plot(
        "tt0000010",
        "A retired judge takes up beekeeping, and is sued by her neighbour.",
    );
    assert_eq!(run_and_compare(&project), 1);

    // An article that gains an id changes the film's identity, so its later sources are parsed too.
    let film = MockFilm { links: "{{TMDb title|88}}".into(), ..create_film(8) };
    wiki.edit_page(&film.format_article_title(), &film.render_wikitext());
    assert_eq!(run_and_compare(&project), 2);

    // Item 2 becomes a duplicate of item 1, and item 60 a film that no source has.
    project.edit("ml/links.csv", |text| {
        text.replace("\n2,0000002,", "\n2,0000001,").replace("\n60,0000060,", "\n60,0009999,")
    });
    project.edit("ml/movies.csv", |text| text.replace("Harbour & Tide 60", "Unknown"));
    assert!(run_and_compare(&project) < 15);
    assert_eq!(project.read_records("wikipedia").len(), 59);
}

#[test]
fn a_new_label_response_updates_the_unchanged_entities_that_use_it() {
    let is_failing = Arc::new(AtomicBool::new(true));
    let server_flag = Arc::clone(&is_failing);
    let wiki = MockWikimedia::start_with_interceptor(create_films(30), move |request| {
        let is_label_request = request.get_param("ids").starts_with("Q2");
        (is_label_request && server_flag.load(SeqCst)).then(|| MockResponse::status(404))
    })
    .unwrap();
    let project = CrawlProject::new(30).with_source("wikidata", &wiki, "");
    project.run();
    assert!(project.read_records("wikidata").iter().all(|record| record.directors.is_empty()));

    is_failing.store(false, SeqCst);
    run_and_compare(&project);
    assert_eq!(project.read_records("wikidata")[6].directors, create_film(7).directors);
}
