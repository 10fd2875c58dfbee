//! `--want`, `--avoid`, `--genre` and `--mpaa`: value resolution and filter enforcement.

use std::collections::BTreeSet;

use guru_schema::tables::{PROVENANCE, Provenance};
use serde_json::{Value, json};

use super::{collect_column, publish_sample};
use crate::support::Project;

/// The provenance of every item that `recommend` returns for `args` under several seeds.
fn collect_picks(project: &Project, args: &[&str]) -> Vec<Provenance> {
    let mut ids = BTreeSet::new();
    for seed in ["1", "2", "3"] {
        let picks = project.run_json(&[&["recommend", "--seed", seed], args].concat());
        ids.extend(collect_column(&picks, "item_id"));
    }
    let mut rows = project.read_table(PROVENANCE);
    rows.retain(|row| ids.contains(&row.item_id.to_string()));
    assert!(!rows.is_empty(), "no picks for {args:?}");
    rows
}

/// Eight books with a common subject. The first is the starter; the others differ in their traits.
fn create_book_project() -> Project {
    let books = [
        (vec!["Ida Holt"], "Poetry", Some(1991), Some("adult")),
        (vec!["Ida Holt"], "Sci-Fi", Some(1985), Some("adult")),
        (vec!["Ann Reed"], "Poetry", Some(1995), Some("teen")),
        (vec!["Bob Reed"], "Poetry", None, None),
        (vec!["A1", "A2", "A3", "A4", "A5", "A6", "Eve Sixth"], "Poetry", Some(2001), None),
        (vec!["Tom Vale, Jr."], "Poetry", Some(-720), Some("adult")),
        (vec!["Ida Holt"], "喜剧", Some(2001), Some("adult")),
        (vec!["Ida Holt"], "戏剧", Some(2001), Some("adult")),
    ];
    let mut rows = String::new();
    for ((authors, subject, year, level), id) in books.into_iter().zip(1..) {
        let row = json!({
            "item_id": id,
            "title": format!("Book{id}"),
            "authors": authors,
            "subjects": [subject, "Fiction"],
            "year": year,
            "level": level,
        });
        rows += &format!("{row}\n");
    }
    let settings = r#"
        [pipelines.books]
        sources = []
        items = "books.jsonl"
        declaration.noun = "book"
        declaration.category = "subjects"
        [pipelines.books.declaration.fields]
        authors = {}
        subjects = {}
        year = { window = 20 }
        level = { labels = ["child", "teen", "adult"] }
    "#;
    let project = Project::new();
    project.write("books.jsonl", rows).write("pipelines.toml", settings).run();
    project
}

fn collect_book_ids(project: &Project, flags: &[&str]) -> BTreeSet<i32> {
    let picks = collect_picks(project, &[&["#1"], flags].concat());
    picks.iter().map(|row| row.item_id.0).collect()
}

#[test]
fn genre_aliases_and_surnames_are_resolved() {
    let project = publish_sample("");
    let is_science_fiction =
        |row: &Provenance| row.genres.iter().any(|genre| genre == "Science Fiction");
    let has_spielberg =
        |row: &Provenance| row.directors.iter().any(|director| director == "Steven Spielberg");
    let unfiltered = collect_picks(&project, &["jurassic park"]);
    assert!(unfiltered.iter().any(is_science_fiction) && unfiltered.iter().any(has_spielberg));

    let collect_filtered_picks =
        |flag, value| collect_picks(&project, &["jurassic park", flag, value]);
    assert!(!collect_filtered_picks("--avoid", "Sci-Fi").iter().any(is_science_fiction));
    assert!(collect_filtered_picks("--want", "scifi").iter().all(is_science_fiction));
    assert!(!collect_filtered_picks("--avoid", "Spielberg").iter().any(has_spielberg));
    assert!(collect_filtered_picks("--want", "spielberg").iter().all(has_spielberg));
    assert!(
        collect_filtered_picks("--want", "80s")
            .iter()
            .all(|row| matches!(row.year, Some(1980..=1989)))
    );
    assert!(
        collect_filtered_picks("--want", "pg13")
            .iter()
            .all(|row| row.mpaa.as_deref() == Some("PG-13"))
    );
}

#[test]
fn an_unknown_value_is_rejected_with_suggestions() {
    let project = publish_sample("");
    for (flag, value, suggestion) in [
        ("--avoid", "Horor", "`Horror`"),
        ("--avoid", "Comedy,Speilberg", "`Steven Spielberg`"),
        ("--want", "dinosuars", "`dinosaurs`"),
        ("--avoid", "PG-14", "`PG-13`"),
        ("--avoid", ",", "no value"),
    ] {
        project.assert_failure(&["recommend", "jurassic park", flag, value], &[flag, suggestion]);
    }
    project.assert_failure(&["similar", "alien", "--mpaa", "PG-14"], &["--mpaa", "PG-13"]);
}

#[test]
fn an_unsatisfiable_filter_returns_no_items_and_reports_the_counts() {
    let project = publish_sample("");
    for flags in [["--want", "1850s", "--avoid", "R"], ["--want", "G", "--avoid", "G"]] {
        let args = [&["recommend", "alien", "--json"], &flags[..]].concat();
        let output = project.build_command(&args).output().unwrap();
        assert!(output.status.success());
        assert_eq!(serde_json::from_slice::<Value>(&output.stdout).unwrap(), json!([]));
        let stderr = String::from_utf8(output.stderr).unwrap();
        let report: Value = serde_json::from_str(stderr.lines().last().unwrap()).unwrap();
        assert_eq!([&report["returned_count"], &report["requested_count"]], [0, 6]);
    }
}

#[test]
fn avoiding_a_rating_excludes_unrated_films() {
    let project = Project::with_sample();
    let rows: String = (900..920).map(|id| format!("{id},Unrated{id} (1961),Western\n")).collect();
    project.append("sample/movies.csv", &rows).run();
    assert!(collect_picks(&project, &["#900"]).iter().any(|row| row.mpaa.is_none()));
    let picks = collect_picks(&project, &["#900", "--avoid", "R"]);
    assert!(picks.iter().all(|row| row.mpaa.as_deref().is_some_and(|mpaa| mpaa != "R")));
}

#[test]
fn declared_fields_are_filtered_like_film_fields() {
    let project = create_book_project();
    for (flags, expected) in [
        (&["--want", "1990s"][..], &[3][..]),
        (&["--want", "1980 to 2000"], &[2, 3]),
        (&["--avoid", "1990s"], &[2, 5, 6, 7, 8]),
        (&["--avoid", "adult"], &[3]),
        (&["--avoid", "Reed", "--avoid", "Eve Sixth"], &[2, 6, 7, 8]),
        (&["--want", "Tom Vale, Jr.,Ann Reed"], &[3, 6]),
        (&["--want", "Vale"], &[6]),
        (&["--want", "戏剧"], &[8]),
    ] {
        let expected = BTreeSet::from_iter(expected.iter().copied());
        assert_eq!(collect_book_ids(&project, flags), expected, "{flags:?}");
    }
    project.assert_failure(
        &["recommend", "#1", "--want", "Reed"],
        &["ambiguous", "Ann Reed", "Bob Reed"],
    );
    project.assert_failure(&["similar", "#1", "--mpaa", "R"], &["--mpaa", "no item has any"]);
    for (subject, expected) in [("sci-fi", "2"), ("戏剧", "8"), ("喜剧", "7")] {
        let list = project.run_json(&["similar", "#1", "--genre", subject]);
        assert_eq!(collect_column(&list, "item_id"), [expected]);
    }
}
