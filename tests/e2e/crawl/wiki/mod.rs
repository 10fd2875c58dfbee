//! Discovery and crawling on a wiki. Each scenario runs against real MediaWiki and against the mock.

mod failures;
mod project;
mod servers;
mod serving;

use std::{collections::BTreeMap, fmt::Write, fs};

use guru_schema::{
    ItemId,
    tables::{CATALOGUE, FETCHES, ITEMS, Outcome, RATINGS, SYNOPSES},
};
use guru_testkit::{MockFilm, MockWikimedia};
use serde_json::json;

use self::{
    project::{ALL_FILMS, WikiProject, build_article, build_article_in, load_films},
    servers::{MediaWiki, Wiki, WikiPage},
    serving::every_page_is_served_from_a_crawled_lake,
};

const NEW_PLOT: &str = "A lighthouse keeper finds a stranded violinist on the northern rocks. They \
    spend the winter repairing her instrument with driftwood and fishing line. When spring comes, \
    the supply boat brings a detective who is looking for her, and the keeper must choose between \
    his lamp and his guest.";

macro_rules! test_on_both_wikis {
    ($($scenario:ident),+ $(,)?) => {
        mod on_mock {
            $(#[test]
            fn $scenario() {
                super::$scenario::<super::MockWikimedia>();
            })+
        }

        mod on_mediawiki {
            $(#[test]
            #[ignore = "needs Debian's mediawiki package and PHP"]
            fn $scenario() {
                super::$scenario::<super::MediaWiki>();
            })+
        }
    };
}

test_on_both_wikis!(
    a_category_alone_gives_similar_lists_despite_continuations,
    discovery_follows_subcategories_and_redirects_and_keeps_only_films,
    listed_films_are_matched_by_ids_or_by_title_and_year,
    ids_survive_edits_moves_deletions_and_new_members,
    vandalism_never_replaces_a_plot_or_removes_a_film,
    lag_leaves_the_catalogue_intact_and_is_reported_as_temporary,
    every_page_is_served_from_a_crawled_lake,
);

fn build_page(title: &str, wikitext: &str) -> WikiPage {
    (title.into(), wikitext.into())
}

fn start_wiki<W: Wiki>(films: &[MockFilm]) -> W {
    W::start(&Vec::from_iter(films.iter().map(build_article)))
}

fn edit_plot(wiki: &impl Wiki, film: &MockFilm, plot: &str) {
    let (title, wikitext) = build_article(&MockFilm { plot: plot.into(), ..film.clone() });
    wiki.edit_page(&title, &wikitext);
}

fn a_category_alone_gives_similar_lists_despite_continuations<W: Wiki>() {
    let films = load_films(150);
    let wiki: W = start_wiki(&films);
    wiki.force_continuation();
    let project = WikiProject::new(wiki.get_base_url(), ALL_FILMS);
    project.use_default_max_age().run();

    assert_eq!(project.read_table(SYNOPSES).len(), 150);
    assert!(project.read_table(RATINGS).is_empty());
    let fetches = project.read_table(FETCHES);
    assert!(fetches.iter().any(|row| row.subject.as_deref() == Some("category:Test films|1")));
    let mut request_times: Vec<_> = fetches.iter().map(|row| row.fetched_at).collect();
    request_times.dedup();
    assert!(request_times.len() > 20, "{} requests", request_times.len());
    assert!(fetches.iter().all(|row| row.outcome == Outcome::Fetched));

    for (title, expected_title) in [
        ("Jurassic Park", "The Lost World: Jurassic Park"),
        ("Toy Story", "Toy Story 3"),
        ("Alien", "Aliens"),
    ] {
        let list = project.run_json(&["similar", title, "-n", "3"]);
        let mut titles = list.as_array().unwrap().iter().map(|row| row["title"].as_str().unwrap());
        assert!(titles.any(|title| title.starts_with(expected_title)), "{title}: {list}");
    }
    assert_eq!(project.run(), [""; 0]);
    assert_eq!(project.open_lake().read_log(FETCHES).unwrap().len(), fetches.len());

    // The archive alone gives the same catalogue.
    let item_ids = project.read_item_ids();
    drop(wiki);
    for directory in ["manifests", "cache"] {
        fs::remove_dir_all(project.resolve_path("lake").join(directory)).unwrap();
    }
    project.assert_success(&["run", "--offline"]);
    assert_eq!(project.read_item_ids(), item_ids);
}

fn discovery_follows_subcategories_and_redirects_and_keeps_only_films<W: Wiki>() {
    let films = load_films(24);
    let title = |index: usize| films[index].format_article_title();
    let build_redirect = |name, index| {
        build_page(name, &format!("#REDIRECT [[{}]]\n[[Category:Test films]]", title(index)))
    };
    let mut pages: Vec<_> = films[..20].iter().map(build_article).collect();
    pages.extend([
        build_article_in(&films[20], "Child"),
        build_article_in(&films[21], "Grandchild"),
        build_article_in(&films[22], "Elsewhere"),
        build_article_in(&films[23], "Elsewhere"),
        build_page("Category:Test films", "[[Category:Child]]"),
        build_page("Category:Child", "[[Category:Test films]]"),
        build_page("Category:Grandchild", "[[Category:Child]]"),
        build_redirect("Working title", 0),
        build_redirect("Foreign title", 22),
        build_page("Short title", &format!("#REDIRECT [[{}]]", title(23))),
        build_page("Ada Roe", "'''Ada Roe''' is a film director.\n[[Category:Test films]]"),
        build_page("Tides", "{{Infobox television|name=Tides}}\n[[Category:Test films]]"),
    ]);
    let wiki = W::start(&pages);
    let settings =
        "discover = { categories = ['Category:Test_films'], titles = ['Short title'], depth = 1 }";
    let project = WikiProject::new(wiki.get_base_url(), settings);
    project.run();

    let added_titles = (0..=20).chain([23]).map(|index| (title(index), "added"));
    let mut expected: BTreeMap<_, _> = added_titles.collect();
    expected.insert("Foreign title".into(), "added");
    expected.insert("Working title".into(), "duplicate");
    expected.extend(["Ada Roe", "Tides"].map(|title| (title.into(), "not_film")));
    assert_eq!(project.read_statuses(), expected);
    let item_ids = project.read_item_ids();
    assert_eq!(item_ids.len(), 23);
    assert_eq!(project.read_synopsis(item_ids[&title(22)]), Some(films[22].plot.clone()));

    project.configure("", &settings.replace("depth = 1", "depth = 9")).run();
    let mut new_item_ids = project.read_item_ids();
    assert!(new_item_ids.remove(&title(21)).is_some());
    assert_eq!(new_item_ids, item_ids);
}

fn listed_films_are_matched_by_ids_or_by_title_and_year<W: Wiki>() {
    let films = load_films(20);
    let wiki: W = start_wiki(&films);
    let mut items = String::new();
    for item in [
        json!({"item_id": "a", "title": "Parque", "year": films[0].year, "imdb_id": films[0].imdb_id}),
        json!({"item_id": "b", "title": films[1].title, "year": films[1].year + 1}),
        json!({"item_id": "c", "title": "Otra", "ids": {"wikipedia": films[2].format_article_title()}}),
        json!({"item_id": "d", "title": films[3].title, "year": films[3].year, "imdb_id": "tt9999999"}),
    ] {
        writeln!(items, "{item}").unwrap();
    }
    let settings = format!("{ALL_FILMS}\nitems = 'items.jsonl'\nrecords = ['notes.csv']");
    let project = WikiProject::new(wiki.get_base_url(), &settings);
    let notes = format!("imdb_id,synopsis\n{},\"{NEW_PLOT}\"\n", films[9].imdb_id);
    project.write("items.jsonl", items).write("notes.csv", notes).run();

    let statuses = project.read_statuses();
    let get_status = |film: &MockFilm| statuses[&film.format_article_title()];
    assert_eq!(
        Vec::from_iter(films[..4].iter().map(get_status)),
        ["matched", "matched", "matched", "added"]
    );
    let catalogue = project.read_table(CATALOGUE);
    assert_eq!(catalogue.len(), 4 + 17);
    assert!(catalogue.is_sorted_by_key(|row| row.item_id));

    // No guess from its title would find this item's article.
    let renamed_item = catalogue.iter().find(|row| row.title == "Parque").unwrap();
    assert_eq!(project.read_synopsis(renamed_item.item_id), Some(films[0].plot.clone()));
    let synopses = project.read_table(SYNOPSES);
    let note = synopses.iter().find(|row| row.source == "notes").unwrap();
    assert_eq!(note.item_id, project.read_item_ids()[&films[9].format_article_title()]);
}

fn ids_survive_edits_moves_deletions_and_new_members<W: Wiki>() {
    let films = load_films(33);
    let title = |index: usize| films[index].format_article_title();
    let mut pages: Vec<_> = films[..30].iter().map(build_article).collect();
    pages.push(build_article_in(&films[30], "Elsewhere"));
    let wiki = W::start(&pages);
    let settings =
        format!("{ALL_FILMS}\ndiscover.titles = [{:?}]\nincremental.enabled = true", title(30));
    let project = WikiProject::new(wiki.get_base_url(), &settings);
    project.run();
    let mut expected_ids = project.read_item_ids();

    edit_plot(&wiki, &films[0], NEW_PLOT);
    wiki.delete_page(&title(1));
    wiki.edit_page(&title(2), &build_article_in(&films[2], "Elsewhere").1);
    // Another film takes one former title, and a disambiguation page the other.
    wiki.move_page(&title(3), "Moved (film)");
    wiki.edit_page(&title(3), &build_article(&films[31]).1);
    wiki.move_page(&title(30), "Also moved (film)");
    wiki.edit_page(&title(30), "It may refer to:\n* [[Also moved (film)]]\n{{disambiguation}}");
    edit_plot(&wiki, &films[32], &films[32].plot);
    project.run();

    let mut item_ids = project.read_item_ids();
    for (new_title, film_index) in [(title(3), 31), (title(32), 32)] {
        let item_id = item_ids.remove(&new_title).unwrap();
        assert!(!expected_ids.values().any(|&id| id == item_id));
        assert_eq!(project.read_synopsis(item_id), Some(films[film_index].plot.clone()));
    }
    for (film_index, new_title) in [(3, "Moved (film)"), (30, "Also moved (film)")] {
        let item_id = expected_ids.remove(&title(film_index)).unwrap();
        assert_eq!(project.read_synopsis(item_id), Some(films[film_index].plot.clone()));
        expected_ids.insert(new_title.into(), item_id);
    }
    expected_ids.retain(|article, _| ![title(1), title(2)].contains(article));
    assert_eq!(item_ids, expected_ids);
    assert_eq!(project.read_synopsis(item_ids[&title(0)]).as_deref(), Some(NEW_PLOT));
}

fn vandalism_never_replaces_a_plot_or_removes_a_film<W: Wiki>() {
    let films = load_films(20);
    let wiki: W = start_wiki(&films);
    let project = WikiProject::new(wiki.get_base_url(), ALL_FILMS);
    project.run();
    let item_ids = project.read_item_ids();
    let synopses = project.read_table(SYNOPSES);

    edit_plot(&wiki, &films[0], "This film is rubbish.");
    wiki.edit_page(&films[1].format_article_title(), "lol");
    for _ in 0..2 {
        project.run();
        assert_eq!(project.read_item_ids(), item_ids);
        assert_eq!(project.read_table(SYNOPSES), synopses);
    }

    edit_plot(&wiki, &films[0], &films[0].plot);
    edit_plot(&wiki, &films[1], NEW_PLOT);
    let report = project.run_json(&["run"]);
    assert_eq!(report["incomplete_sources"], json!([]));
    assert_eq!(project.read_item_ids(), item_ids);
    let get_id = |index: usize| -> ItemId { item_ids[&films[index].format_article_title()] };
    assert_eq!(project.read_synopsis(get_id(0)), Some(films[0].plot.clone()));
    assert_eq!(project.read_synopsis(get_id(1)).as_deref(), Some(NEW_PLOT));
}

fn lag_leaves_the_catalogue_intact_and_is_reported_as_temporary<W: Wiki>() {
    let films = load_films(21);
    let wiki: W = start_wiki(&films[..20]);
    let project = WikiProject::new(wiki.get_base_url(), ALL_FILMS);
    project.configure("max_lag_seconds = 0", ALL_FILMS).run();

    edit_plot(&wiki, &films[20], &films[20].plot);
    wiki.set_lag(60);
    let report = project.run_json(&["run"]);
    let incomplete_sources = report["incomplete_sources"].as_array().unwrap();
    let discovery =
        incomplete_sources.iter().find(|source| source["source"] == "discover").unwrap();
    assert!(discovery["reason"].as_str().unwrap().contains("temporary"), "{discovery}");
    assert_eq!(project.read_table(SYNOPSES).len(), 20);
    let fetches = project.open_lake().read_log(FETCHES).unwrap();
    assert_eq!(fetches.last().unwrap().outcome, Outcome::Throttled);

    wiki.set_lag(0);
    project.configure("", ALL_FILMS).run();
    assert_eq!(project.read_table(ITEMS).len(), 21);
}
