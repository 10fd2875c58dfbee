//! Item and user keys that spreadsheets and data frames have formatted.

use std::fs;

use guru_schema::tables::{CATALOGUE, KEYS, RATINGS, REJECTS, SUBSET, SYNOPSES};

use super::create_project;
use crate::support::Project;

fn get_keys(project: &Project) -> Vec<String> {
    let mut keys = Vec::from_iter(project.read_table(KEYS).into_iter().map(|row| row.key));
    keys.sort();
    keys
}

#[test]
fn id_with_a_thousands_separator_is_not_parsed_as_a_decimal() {
    for catalogue in ["items = 'movies.csv'\ninteractions = 'ratings.csv'", "movielens = '.'"] {
        for separator in [",", "."] {
            let settings = format!("{catalogue}\nrecords = ['plots.csv']\nsubset = 'subset.csv'");
            let project = create_project(&settings);
            for (name, content) in [
                ("movies.csv", "id,title,genres\n2,Echo,\n\"1#999\",Dune,\n\"2#000\",Tide,\n"),
                ("ratings.csv", "user,item,rating\n1,2,5\n\"1#000\",2,1\n1,\"2#000\",3\n"),
                ("plots.csv", "item_id,plot\n7,Unlisted.\n\"2#000\",A pilot waits for a ship.\n"),
                ("subset.csv", "item_id\n1#999\n2#000\n"),
            ] {
                project.write(name, content.replace('#', separator));
            }
            project.run();
            assert_eq!(project.read_table(REJECTS), []);
            let item_ids = project.read_table(CATALOGUE).into_iter().map(|row| row.item_id.0);
            assert_eq!(Vec::from_iter(item_ids), [2, 1999, 2000]);
            let ratings = project.read_table(RATINGS).into_iter();
            assert_eq!(
                Vec::from_iter(ratings.map(|row| (row.user_id.0, row.item_id.0, row.rating))),
                [(1, 2, 5.0), (1, 2000, 3.0), (1000, 2, 1.0)]
            );
            assert_eq!(project.read_table(SYNOPSES)[0].item_id.0, 2000);
            assert_eq!(project.read_table(SUBSET)[1].item_id.0, 2000);
        }
    }
}

#[test]
fn a_string_key_in_json_or_parquet_keeps_its_spelling() {
    let json_project = create_project("items = 'items.jsonl'\ninteractions = 'loans.csv'");
    let lines =
        ["77", "77.0", "77.00"].map(|key| format!(r#"{{"id": "{key}", "title": "{key}"}}"#));
    json_project
        .write("items.jsonl", lines.join("\n"))
        .write("loans.csv", "user,item\n1,77.0\n")
        .run();
    assert_eq!(get_keys(&json_project), ["77.0", "77.00"]);
    let item =
        json_project.read_table(CATALOGUE).into_iter().find(|item| item.title == "77.0").unwrap();
    assert_eq!(json_project.read_table(RATINGS)[0].item_id, item.item_id);

    // The `keys` table is a Parquet file with those strings.
    let parquet_project = create_project(
        "items = { file = 'keys.parquet', columns = { item_id = 'key', title = 'kind' } }",
    );
    let file = fs::read_dir(json_project.resolve_path("lake/latest/keys"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    parquet_project.write("keys.parquet", fs::read(file.path()).unwrap()).run();
    assert_eq!(parquet_project.read_table(KEYS), json_project.read_table(KEYS));
}

#[test]
fn score_reads_its_own_output() {
    let project = create_project("items = 'items.csv'");
    project.write("items.csv", "id,title\n=1+1,Sums\n-5,Frost\n@home,Hearth\n'tis,Season\n").run();
    project.write("pairs.csv", "item_id,other_id\n=1+1,-5\n@home,'tis\n");
    let scores = project.assert_success(&["score", "pairs.csv"]);
    assert!(scores.contains("\n'=1+1,'-5,") && scores.contains("\n'@home,'tis,"), "{scores}");
    assert_eq!(
        project.write("scores.csv", &scores).assert_success(&["score", "scores.csv"]),
        scores
    );
}

#[test]
fn a_key_that_is_an_imdb_id_joins_records_by_imdb_id() {
    let project = create_project(
        "items = { file = 'list.csv', columns = { item_id = 'Const' } }\nrecords = ['plots.csv']",
    );
    project.write("list.csv", "Const,Title\ntt0000011,Echo\ntt12,Dune\n");
    project.write("plots.csv", "imdb_id,plot\ntt0000011,A pilot waits for a ship.\n").run();
    let mut items = project.read_table(CATALOGUE);
    items.retain(|item| item.imdb_id.is_some());
    assert_eq!((items.len(), items[0].imdb_id.as_deref()), (1, Some("tt0000011")));
    assert_eq!(project.read_table(SYNOPSES)[0].item_id, items[0].item_id);
}

#[test]
fn an_empty_formula_is_a_missing_key() {
    let project = create_project("items = 'books.tsv'");
    let rows = "=\"01\"\tEcho\n=\"\"\tDune\n=\"02\"\tTide\n=\"03\"\tFrost\n";
    project.write("books.tsv", format!("isbn\ttitle\n{rows}")).run();
    assert_eq!(get_keys(&project), ["01", "02", "03"]);
    let rejects = project.read_table(REJECTS);
    let rejects = Vec::from_iter(rejects.iter().map(|row| (row.line, &*row.reason)));
    assert_eq!(rejects, [(3, "item_id is missing")]);
}
