//! `guru search`.

use guru_schema::tables::{BASIS, BuildMode, SEARCH_UPDATES};

use crate::support::{Project, datasets};

const ITEMS: &str = "\
item_id,title,year,genres,directors,synopsis
a,Vault Nine,1984,Science Fiction,Ann Lee,Thieves plan a heist aboard a space station.
b,The Long Weekend,1995,Crime,Bo Lee,A safecracker joins one last caper in Lisbon.
c,Orbit,2001,Science Fiction|Comedy,Ann Lee,Two astronauts quarrel in space.
d,Night Shift,1987,Horror,Ann Orr,A vampire works at a hotel. The hotel is full.
e,Room Service,1988,Horror,Cy Orr,Something is wrong with the hotel.
f,It,1990,Drama,Cy Orr,An aunt pours tea.
";

fn publish_catalogue(settings: &str) -> Project {
    let project = Project::new();
    project.write("items.csv", ITEMS);
    project
        .write(
            "pipelines.toml",
            format!("[pipelines.p]\nsources = []\nitems = 'items.csv'\n{settings}"),
        )
        .run();
    project
}

fn search_column(project: &Project, args: &[&str], column: &str) -> Vec<String> {
    let results = project.run_json(&[&["search"], args].concat());
    results
        .as_array()
        .unwrap()
        .iter()
        .map(|result| result[column].as_str().unwrap().into())
        .collect()
}

#[test]
fn finds_subjects_synonyms_people_genres_decades_and_titles() {
    let project = publish_catalogue("");
    for (text, expected_key) in [
        ("a heist in space", "a"),
        ("a heist in Lisbon", "b"),
        ("funny sci-fi", "c"),
        ("80s films by Ann Lee", "a"),
        ("cosmonaut", "c"),
        ("horror in a hotel without vampires", "e"),
        ("it", "f"),
        ("the long wekend", "b"),
    ] {
        assert_eq!(search_column(&project, &[text], "key")[0], expected_key, "{text}");
    }

    let reasons = search_column(&project, &["Ann Lee 80s"], "reason");
    assert_eq!(reasons[0], r#"Matches "ann lee" in its credits and "80s" by its year, 1984."#);
    assert_eq!(reasons[1], r#"Matches "ann lee" in its credits, but not "80s"."#);
}

#[test]
fn applies_filters_exclusions_and_availability() {
    let project = publish_catalogue("");
    assert_eq!(search_column(&project, &["heist", "--genre", "Crime"], "key"), ["b"]);
    assert_eq!(search_column(&project, &["heist", "--years", "-1990"], "key"), ["a"]);
    assert_eq!(search_column(&project, &["heist", "--exclude", "Vault Nine"], "key"), ["b"]);

    project.write("available.csv", "item_id\na\nc\n");
    project.append("pipelines.toml", "available = 'available.csv'\n").run();
    assert_eq!(search_column(&project, &["heist"], "key"), ["a"]);
}

#[test]
fn reports_that_nothing_matches() {
    let project = publish_catalogue("");
    for text in ["xylophone quokka", "a film about the", "", "?!"] {
        let output = project.build_command(&["search", text, "--json"]).output().unwrap();
        assert!(output.status.success());
        assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), "[]");
        assert!(String::from_utf8_lossy(&output.stderr).contains("nothing matches"), "{text}");
    }
}

#[test]
fn incremental_builds_add_change_and_remove_results() {
    let project = publish_catalogue(
        "incremental = { enabled = true, max_drift = 1.0 }\naudits.max_drop = 1.0\n",
    );
    project.edit("items.csv", |text| {
        text.replace("A safecracker joins one last caper", "A pirate retires")
    });
    project.run();
    project.edit("items.csv", |text| text.replace("a,Vault Nine", "g,Vault Ten"));
    project.run();

    assert_eq!(project.read_table(BASIS)[0].mode, BuildMode::Incremental);
    assert_eq!(project.read_table(SEARCH_UPDATES).len(), 2);
    assert_eq!(search_column(&project, &["heist"], "key"), ["g"]);
    assert_eq!(search_column(&project, &["pirates"], "key"), ["b"]);
}

#[test]
fn snapshot_without_query_indices_gives_the_same_results_and_reasons() {
    let project = Project::with_published_sample();
    let run_queries = || {
        [["search", "spielberg dinosaurs"], ["similar", "jurassic park"]]
            .map(|args| project.run_json(&args))
    };
    let expected = run_queries();
    project.edit_manifest(1, |manifest| {
        let tables = manifest["tables"].as_object_mut().unwrap();
        for name in ["item_ratings", "rating_range", "key_tokens", "search_index", "search_updates"]
        {
            tables.remove(name).unwrap();
        }
    });
    assert_eq!(run_queries(), expected);
}

#[test]
#[ignore = "needs ../shared/data"]
fn finds_real_films_and_books_by_description() {
    for (project, text, expected_title) in [
        (datasets::get_ml_latest_small(), "a shark terrorizes a beach town", "Jaws"),
        (datasets::get_ml_latest_small(), "90s tom hanks astronauts", "Apollo 13"),
        (datasets::get_goodbooks(), "an astronaut stranded on Mars", "The Martian"),
    ] {
        let titles = search_column(project, &[text, "-n", "3"], "title");
        assert!(titles.iter().any(|title| title == expected_title), "{text}: {titles:?}");
    }
}
