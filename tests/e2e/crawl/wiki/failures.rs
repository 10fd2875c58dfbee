//! Discovery under failures, budgets and caps, and beside other sources. These need the mock.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use guru_schema::tables::{CATALOGUE, ITEMS, RECORDS};
use guru_testkit::{MockFilm, MockResponse, MockWikimedia};
use serde_json::Value;

use super::{
    build_page,
    project::{ALL_FILMS, WikiProject, build_article, load_films},
    servers::Wiki,
    start_wiki,
};
use crate::{
    crawl::fixtures::{create_films, parse_requested_number, render_html, start_site},
    support::{Project, assert_exit_code},
};

fn plan_discovery(project: &Project) -> Value {
    let plan = project.run_json(&["plan"]);
    let mut stages = plan["stages"].as_array().unwrap().iter();
    stages.find(|stage| stage["name"] == "discover").unwrap().clone()
}

#[test]
fn a_failed_or_partial_listing_never_shrinks_the_catalogue() {
    let is_failing = Arc::new(AtomicBool::new(false));
    let server_flag = Arc::clone(&is_failing);
    let wiki = MockWikimedia::start_with_interceptor(Vec::new(), move |request| {
        let should_fail = server_flag.load(SeqCst) && !request.get_param("cmcontinue").is_empty();
        should_fail.then(|| MockResponse::ok("<html>Down for maintenance</html>"))
    })
    .unwrap();
    let mut pages: Vec<_> = load_films(31).iter().map(build_article).collect();
    pages.sort();
    pages[1..].iter().for_each(|(title, wikitext)| wiki.edit_page(title, wikitext));
    wiki.set_max_members_per_response(10);
    let project = WikiProject::new(wiki.base_url(), ALL_FILMS);
    project.run();

    // The new member shifts every later response of the listing.
    wiki.edit_page(&pages[0].0, &pages[0].1);
    is_failing.store(true, SeqCst);
    let report = project.run_json(&["run"]);
    assert_eq!(report["incomplete_sources"][0]["source"], "discover", "{report}");
    let item_ids = project.read_item_ids();
    assert_eq!(item_ids.len(), 31);
    project.assert_success(&["run", "--offline"]);
    assert_eq!(project.read_item_ids(), item_ids);

    // A renamed category is listed as empty.
    is_failing.store(false, SeqCst);
    for (title, wikitext) in &pages {
        wiki.edit_page(title, &wikitext.replace("Test films", "Renamed films"));
    }
    assert!(project.assert_success(&["run"]).contains("\"Test films\" has no members"));
    assert_eq!(project.read_item_ids(), item_ids);
    for crawler_settings in ["max_requests = 1", ""] {
        project.configure(crawler_settings, "discover.categories = ['Renamed films']").run();
        assert_eq!(project.read_item_ids(), item_ids);
    }
}

#[test]
fn the_cap_counts_only_films_and_keeps_the_previous_ones() {
    let mut pages: Vec<_> = load_films(40).iter().map(build_article).collect();
    pages.sort();
    let later_pages: Vec<_> = pages.drain(..5).collect();
    let person = "'''She''' is an actor.\n[[Category:Test films]]";
    pages.extend((0..30).map(|number| build_page(&format!("0 Person {number}"), person)));
    let wiki = <MockWikimedia as Wiki>::start(&pages);
    let project =
        WikiProject::new(wiki.base_url(), &format!("{ALL_FILMS}\ndiscover.max_films = 20"));
    project.run();
    let item_ids = project.read_item_ids();
    assert_eq!(item_ids.len(), 20);

    later_pages.iter().for_each(|(title, wikitext)| wiki.edit_page(title, wikitext));
    project.run();
    assert_eq!(project.read_item_ids(), item_ids);
}

#[test]
fn discovery_and_crawl_share_one_budget_and_plan_shows_what_remains() {
    let wiki: MockWikimedia = start_wiki(&load_films(120));
    wiki.set_max_members_per_response(50);
    let project = WikiProject::new(wiki.base_url(), "");
    project.configure("max_requests = 2", ALL_FILMS).use_default_max_age();
    assert_eq!(plan_discovery(&project)["estimate"]["requests"], 1);
    assert!(project.assert_success(&["plan"]).contains("not all listed yet"));
    assert!(wiki.take_requests().is_empty());

    assert_exit_code(&mut project.build_command(&["run"]), 75, &["crawler.max_requests"]);
    project.run();
    assert_eq!(wiki.take_requests().len(), 4);
    assert_eq!(project.read_table(ITEMS).len(), 50);
    let estimate = &plan_discovery(&project)["estimate"];
    assert_eq!([&estimate["requests"], &estimate["known_films"]], [2, 50]);

    project.run();
    assert_eq!(wiki.take_requests().len(), 2);
    assert_eq!(project.read_table(ITEMS).len(), 120);
    assert_eq!(project.run(), [""; 0]);
    assert_eq!(plan_discovery(&project)["action"], "reuse");
    assert!(wiki.take_requests().is_empty());
}

#[test]
fn init_recent_writes_a_pipeline_that_needs_only_the_wiki() {
    let year = jiff::ZonedDateTime::now().year();
    let mut films = load_films(21);
    for (film, years_ago) in films.iter_mut().zip((0..3).cycle()) {
        film.year = i32::from(year) - years_ago;
    }
    let wiki = MockWikimedia::start(films).unwrap();
    let project = Project::new();
    project.assert_success(&["init", "--recent"]);
    project.edit("pipelines.toml", |text| text.replace("# contact = ", "contact = "));
    for source in ["wikidata", "wikipedia"] {
        let url = wiki.base_url();
        let table = format!("[sources.{source}]\nbase_url = '{url}'\nrequests_per_second = inf\n");
        project.append("pipelines.toml", &table);
    }
    project.assert_success(&["run", "recent"]);
    assert_eq!(project.read_table(ITEMS).len(), 21);
}

#[test]
fn invalid_settings_are_errors_that_name_them() {
    let wiki: MockWikimedia = start_wiki(&load_films(3));
    wiki.edit_page("Ada Roe", "'''Ada Roe''' is an actor.\n[[Category:People]]");
    let project = WikiProject::new(wiki.base_url(), "");
    for (settings, expected) in [
        ("categories = ['Test films', 'Test flims']", "\"Test flims\", which has no members"),
        ("titles = ['No such film']", "\"No such film\", which does not exist"),
        ("categories = ['People']", "none describes a film"),
        ("titles = ['A|B']", "discover.titles has \"A|B\""),
        ("max_films = 0", "discover.max_films must be >= 1"),
    ] {
        project
            .configure("", &format!("discover.{settings}"))
            .assert_failure(&["run"], &[expected]);
    }
    project.configure("", "discover.categories = ['Unlisted']");
    project.assert_failure(&["run", "--offline"], &["the archive lacks the pages"]);
    project.edit("pipelines.toml", |text| text.replace("['wikipedia']", "[]"));
    project.assert_failure(&["run"], &["requires \"wikipedia\""]);
}

#[test]
fn wikidata_matches_an_article_without_ids_and_every_source_is_crawled() {
    let films: Vec<_> = create_films(20)
        .into_iter()
        .zip(load_films(20))
        .map(|(film, sample)| MockFilm { year: 2023, plot: sample.plot, ..film })
        .collect();
    let wiki = MockWikimedia::start(films.clone()).unwrap();
    for film in &films {
        let wikitext = film.render_wikitext().replace("{{IMDb title|", "{{IMDb title}}{{Note|");
        wiki.edit_page(&film.format_article_title(), &wikitext);
    }
    let site_films = films.clone();
    let site = start_site(move |request| {
        Some(MockResponse::ok(render_html(&site_films[parse_requested_number(request)? - 1])))
    });
    let project =
        WikiProject::new(wiki.base_url(), "movielens = 'ml'\ndiscover.categories = ['2023 films']");
    let sources = format!(
        "[sources.wikidata]\nbase_url = '{}'\nrequests_per_second = inf\n[sources.site]\n\
         base_url = '{}'\nrequests_per_second = inf\npath = '/film/{{imdb_id}}'\n",
        wiki.base_url(),
        site.base_url()
    );
    project
        .use_default_max_age()
        .edit("pipelines.toml", |text| {
            text.replace("['wikipedia']", "['wikidata', 'wikipedia', 'site']")
        })
        .append("pipelines.toml", &sources)
        .write("ml/movies.csv", "movieId,title,genres\n5,Another Name (2023),Drama\n")
        .write("ml/links.csv", "movieId,imdbId,tmdbId\n5,0000007,\n")
        .write("ml/ratings.csv", "userId,movieId,rating,timestamp\n1,5,4,0\n");
    let plan = project.assert_success(&["plan"]);
    assert!(plan.contains("wikidata: "), "the listed films have a known cost:\n{plan}");
    project.run();

    assert_eq!(project.read_table(CATALOGUE).len(), 20);
    assert_eq!(project.read_item_ids()[&films[6].format_article_title()].0, 5);
    assert!(project.read_table(ITEMS).iter().all(|item| item.wikidata_id.is_some()));
    let records = project.read_table(RECORDS);
    for source in ["wikidata", "wikipedia", "site"] {
        assert_eq!(records.iter().filter(|record| record.source == source).count(), 20);
    }
    assert_eq!(project.run(), [""; 0]);
}
