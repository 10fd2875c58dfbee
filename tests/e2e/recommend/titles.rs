//! Resolving a query to an item by title or key.

use crate::support::Project;

fn create_project(rows: &[(&str, &str)]) -> Project {
    let mut csv = String::from("item_id,title,genres\n");
    for (key, title) in rows {
        csv += &format!("{key},\"{title}\",Drama\n");
    }
    let project = Project::new();
    project.write("pipelines.toml", "[pipelines.p]\nitems = \"items.csv\"\nsources = []\n");
    project.write("items.csv", csv).run();
    project
}

#[track_caller]
fn assert_resolves(project: &Project, query: &str, title: &str) {
    let stdout = project.assert_success(&["similar", query]);
    assert!(stdout.starts_with(&format!("More like {title}:")), "{query}: {stdout}");
}

#[test]
fn a_query_without_a_unique_match_is_rejected_with_suggestions() {
    let project = create_project(&[
        ("1", "Alien"),
        ("2", "Aliens"),
        ("3", "Alien³ (a.k.a. Alien 3)"),
        ("4", "Deadpool 2"),
        ("5", "The Shawshank Redemption"),
        ("6", "Amélie"),
    ]);
    project
        .assert_failure(&["similar", "alien, aliens, alien 3"], &["Alien  #1", "Aliens  #2", "#3"]);
    project.assert_failure(&["similar", "deadpool 3"], &["Deadpool 2  #4"]);
    assert_resolves(&project, "dedpool 2", "Deadpool 2");
    assert_resolves(&project, "shawshank", "The Shawshank Redemption");
    assert_resolves(&project, "AMELIE", "Amélie");
}

#[test]
fn transliteration_does_not_equate_non_latin_words() {
    let project =
        create_project(&[("1", "或者"), ("2", "Солярис"), ("3", "Мать"), ("4", "Κυνόδοντας")]);
    for query in ["火车", "活着", "мат"] {
        project.assert_failure(&["similar", query], &[query]);
    }
    assert_resolves(&project, "或者", "或者");
    assert_resolves(&project, "салярис", "Солярис");
    assert_resolves(&project, "κυνοδοντας", "Κυνόδοντας");
}

#[test]
fn every_catalogue_key_is_resolved() {
    let project = create_project(&[
        ("306406152", "Salt"),
        ("0140449132", "Pepper"),
        ("080442957X", "Thyme"),
        ("7", "Sage"),
        ("mints", "Basil"),
        ("8", "Mint"),
        ("300", "Dill"),
        ("9", "300"),
    ]);
    for (query, title) in [
        ("306406152", "Salt"),
        ("0-306-40615-2", "Salt"),
        ("0140449132", "Pepper"),
        ("140449132", "Pepper"),
        ("80442957x", "Thyme"),
        ("7", "Sage"),
        ("mints", "Basil"),
        ("300", "300"),
    ] {
        assert_resolves(&project, query, title);
    }
    project.assert_failure(&["similar", "306406153"], &["306406153"]);
}

#[test]
fn a_short_number_is_not_resolved_as_a_movielens_id() {
    let project = super::publish_sample("");
    project.assert_failure(&["similar", "42"], &["#42"]);
}

#[test]
fn isbn_column_and_series_suffix_are_resolved_and_follow_an_update() {
    let items = "book_id,isbn,isbn13,title,genres\n\
        1,441013597,9.78044101359e+12,Dune (Dune Chronicles #1),Drama\n\
        2,,9780441172696,Dune Messiah (Dune Chronicles #2),Drama\n\
        3,080442957X,,Salt,Drama\n";
    let fillers = (4..80).map(|id| format!("{id},,,Almanac {id},Drama\n"));
    let project = Project::new();
    let settings = "items = 'items.csv'\nsources = []\nincremental.enabled = true\n";
    project.write("pipelines.toml", format!("[pipelines.p]\n{settings}"));
    project.write("items.csv", items.to_owned() + &String::from_iter(fillers)).run();
    for query in ["Dune", "441013597", "0-441-01359-7", "978-0441013593"] {
        assert_resolves(&project, query, "Dune (Dune Chronicles #1)");
        assert_eq!(project.run_json(&["search", query])[0]["item_id"], 1, "{query}");
    }
    assert_resolves(&project, "0441172695", "Dune Messiah (Dune Chronicles #2)");

    project
        .edit("items.csv", |text| text.replace("080442957X,,Salt", "0140449132,,Pepper II"))
        .run();
    assert_resolves(&project, "pepper 2", "Pepper II");
    assert_resolves(&project, "0140449132", "Pepper II");
    for query in ["salt", "080442957X"] {
        project.assert_failure(&["similar", query], &["is called anything like"]);
    }
}

#[test]
fn imdb_id_is_resolved_alone_and_in_a_url() {
    let project = create_project(&[("tt0133093", "The Matrix"), ("tt0113277", "Heat")]);
    for query in ["tt0113277", "TT0113277", "https://www.imdb.com/title/tt0113277/?ref_=x"] {
        assert_resolves(&project, query, "Heat");
    }
}
