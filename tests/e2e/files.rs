//! Ingestion of catalogues, ratings, records and labels from files and downloads.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::Path,
    sync::{Arc, Mutex},
    thread,
};

use guru_schema::tables::{
    EDGES_RATINGS, FACTS, ITEMS, KEYS, KeyKind, PROVENANCE, RATINGS, REJECTS, SYNOPSES, TAGS,
};
use serde_json::Value;

use crate::support::{Project, resolve_shared_path};

const MOVIES: &str = "movieId,title,genres\n\
    1,\"Quiet Harbour, The (Havre, Le) (1990)\",Drama|IMAX\n\
    2,Second Wind (1991),Children|Sci-Fi\n";
const LINKS: &str = "movieId,imdbId,tmdbId\n1,0000011,21\n2,0000012,\n";
const RATING_VALUES: &str = "userId,movieId,rating,timestamp\n\
    1,1,4.5,1706659200\n1,2,3.0,1706745600\n2,1,2.0,1706659200\n";
const RECORDS: &str = concat!(
    r#"{"imdb_id": "tt0000011", "source": "imdb", "synopsis": "A pilot &amp; her dog wait for a ship. Written by Bo Ek", "stars": ["Noel Quill"], "ids": {"wikipedia": "The Quiet Harbour"}}"#,
    "\n",
    r#"{"item_id": 2, "source": "notes", "synopsis": "A runner builds herself new lungs.", "stars": ["Noël Quill"], "url": "https://example.org/2"}"#,
    "\n",
    r#"{"imdb_id": "tt0000099", "source": "imdb", "synopsis": "A film of some other catalogue."}"#,
);

fn create_project(settings: &str) -> Project {
    let project = Project::new();
    project.write("pipelines.toml", format!("[pipelines.test]\nsources = []\n{settings}"));
    project
}

fn create_film_project() -> Project {
    let project = create_project("movielens = 'ml'\nrecords = ['records.jsonl']");
    project.write("ml/movies.csv", MOVIES).write("ml/links.csv", LINKS);
    project.write("ml/ratings.csv", RATING_VALUES).write("records.jsonl", RECORDS);
    project
}

#[test]
fn dataset_and_records_are_merged_per_film() {
    let project = create_film_project();
    project.run();
    let items = project.read_table(ITEMS);
    assert_eq!((&*items[0].title, items[0].year), ("The Quiet Harbour", Some(1990)));
    assert_eq!(items[0].aliases, ["Le Havre"]);
    assert_eq!(items[0].wikipedia_title.as_deref(), Some("The Quiet Harbour"));
    let synopses = project.read_table(SYNOPSES);
    assert_eq!(synopses[0].text, "A pilot & her dog wait for a ship.");
    assert_eq!(synopses[1].url.as_deref(), Some("https://example.org/2"));
    let provenance = project.read_table(PROVENANCE);
    assert_eq!(provenance[0].genres, ["Drama"]);
    assert_eq!(provenance[1].genres, ["Family", "Science Fiction"]);
    assert!(provenance.iter().all(|film| film.stars == ["Noël Quill"]));
    assert!(project.run().is_empty());
}

#[test]
fn spreadsheet_export_produces_the_same_tables() {
    let plain_project = create_film_project();
    let spreadsheet_project = create_film_project();
    spreadsheet_project.write(
        "ml/ratings.csv",
        "\u{feff}My ratings;;;\r\n\r\nRating;MOVIEID;User ID;Timestamp\r\n4,5;1.0;1;31/01/2024\r\n\
         ;;;\r\n3;2.0;1;01/02/2024\r\n2;1.0;2;31/01/2024\r\n",
    );
    spreadsheet_project.write("ml/links.csv", "movieId;imdbId;tmdbId\r\n1;11;21.0\r\n2;12;\r\n");
    plain_project.run();
    spreadsheet_project.run();
    assert_eq!(spreadsheet_project.read_table(RATINGS), plain_project.read_table(RATINGS));
    assert_eq!(spreadsheet_project.read_table(ITEMS), plain_project.read_table(ITEMS));
    assert_eq!(spreadsheet_project.read_table(REJECTS), []);
}

#[test]
fn invalid_rows_are_rejected_and_fail_the_run_above_max_reject_share() {
    let project = create_film_project();
    project.write("ml/ratings.csv", format!("{RATING_VALUES}2,2,good,0\n")).run();
    let rejects = project.read_table(REJECTS);
    assert_eq!((&*rejects[0].file, rejects[0].line, rejects.len()), ("ratings.csv", 5, 1));
    project.write("ml/ratings.csv", format!("{RATING_VALUES}{}", "2,2,good,0\n".repeat(9)));
    project.assert_failure(
        &["run"],
        &["ratings.csv", "9 of 12", "line 5", "`good`", "max_reject_share"],
    );
    assert_eq!(project.open_lake().list_snapshot_numbers().unwrap(), [1]);
}

#[test]
fn single_rater_items_have_no_ratings_edges() {
    let project = Project::with_sample();
    project.append("sample/movies.csv", "901,Rare (1990),Drama\n902,Rarer (1990),Drama\n");
    project.append("sample/ratings.csv", "1,901,5.0,0\n1,902,5.0,0\n").run();
    let edges = project.read_table(EDGES_RATINGS);
    assert!(!edges.is_empty() && edges.iter().all(|edge| edge.dst.0 < 901));
}

#[test]
fn unmapped_label_column_is_an_error_or_a_warning() {
    let project = create_film_project();
    project.append("pipelines.toml", "\nlabels = ['pairs.csv']");
    project.write("pairs.csv", "item_id,other_id,opinion\n1,2,no\n");
    project.assert_failure(&["run"], &["pairs.csv", r#"columns = { label = "opinion" }"#]);

    project.write("pairs.csv", "item_id,other_id,opinion\n1,2,a sequel\n");
    let log = String::from_utf8(project.build_command(&["run"]).output().unwrap().stderr).unwrap();
    assert!(log.contains("every pair counts as similar; not read: `opinion`"), "{log}");
}

#[test]
fn settings_with_bom_and_crlf_are_equivalent() {
    let project = create_film_project();
    project.run();
    project.edit("pipelines.toml", |text| format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(project.run(), [""; 0]);
}

#[test]
fn settings_template_lists_every_setting() {
    fn list_setting_paths(prefix: &str, table: &Value) -> Vec<String> {
        let list_entry_paths = |(key, value): (&String, &Value)| match value.as_object() {
            Some(inner) if !inner.is_empty() => {
                list_setting_paths(&format!("{prefix}{key}."), value)
            }
            _ => vec![format!("{prefix}{key}")],
        };
        table.as_object().unwrap().iter().flat_map(list_entry_paths).collect()
    }
    let project = create_film_project();
    project.run();
    let settings = project.open_lake().latest().unwrap().manifest.settings;
    let text = include_str!("../../pipelines.toml").replace("\n# ", "\n");
    for name in [
        list_setting_paths("", &settings["pipeline"]),
        list_setting_paths("", &settings["crawler"]),
    ]
    .concat()
    {
        assert!(text.contains(&format!("\n{name} = ")), "pipelines.toml lacks `{name}`");
    }
}

#[test]
fn records_that_join_no_item_are_an_error() {
    let project = create_film_project();
    fs::remove_file(project.resolve_path("ml/links.csv")).unwrap();
    project.write("records.jsonl", RECORDS.lines().next().unwrap());
    project.assert_failure(&["run"], &["records.jsonl", "no record joins", "links.csv"]);
}

#[test]
fn invalid_input_settings_are_named() {
    for (settings, expected_text) in [
        ("", "has no catalogue"),
        ("movielens = 'ml-1n'", "ml-latest-small"),
        ("movielens = '.'", "no movies.csv"),
        ("movielens = 'ml-1m'\nitems = 'a.csv'", "keep one"),
        ("items = { file = 'a.csv', colums = {} }", "unknown field `colums`"),
        ("items = { file = 'a.csv', encoding = 'ansi' }", "windows-1252"),
        ("items = 'a.csv'\ningest.max_reject_share = 5", "0.05"),
        ("items = 'a.csv'\ndeclaration.fields.pages.window = 0", "declaration.fields.pages"),
        ("items = 'a.csv'", "a.csv"),
    ] {
        create_project(settings).assert_failure(&["run"], &[expected_text]);
    }
}

/// A MovieLens archive with two invented films.
const ZIP_CONTENT: &[u8] = include_bytes!("files/two-films.zip");
const ZIP_MD5: &str = "0b75f25556ab1733690e8f937a4f49be";

/// Returns a project that downloads [`ZIP_CONTENT`] from a loopback mirror, and its request log.
fn create_mirrored_project(checksum: &str) -> (Project, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let checksum = format!("MD5 (ml-1m.zip) = {checksum}\n");
    let requested_paths = Arc::<Mutex<Vec<_>>>::default();
    let log = Arc::clone(&requested_paths);
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            log.lock().unwrap().push(path.to_owned());
            let (status, body) = match path {
                "/sets/ml-1m.zip" => (200, ZIP_CONTENT),
                "/sets/ml-1m.zip.md5" => (200, checksum.as_bytes()),
                _ => (404, &[][..]),
            };
            let length = body.len();
            write!(
                stream,
                "HTTP/1.1 {status} \r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
            )
            .unwrap();
            stream.write_all(body).unwrap();
        }
    });
    (
        create_project(&format!("movielens = 'ml-1m'\ningest.mirror = 'http://{address}/sets/'")),
        requested_paths,
    )
}

#[test]
fn named_dataset_is_downloaded_once_verified_and_cached() {
    let (project, requested_paths) = create_mirrored_project(ZIP_MD5);
    project.run();
    assert_eq!(project.read_table(RATINGS).len(), 2);
    assert_eq!(fs::read(project.resolve_path("downloads/ml-1m.zip")).unwrap(), ZIP_CONTENT);
    fs::remove_dir_all(project.resolve_path("lake")).unwrap();
    project.run();
    assert_eq!(*requested_paths.lock().unwrap(), ["/sets/ml-1m.zip.md5", "/sets/ml-1m.zip"]);
}

#[test]
fn download_with_wrong_checksum_is_deleted() {
    let (project, _) = create_mirrored_project(&"0".repeat(32));
    project.assert_failure(&["run"], &["checksum", ZIP_MD5, "ingest.mirror"]);
    assert_eq!(fs::read_dir(project.resolve_path("downloads")).unwrap().count(), 0);
}

/// Copies `examples/books` to a new project and runs it.
pub fn publish_books_example() -> Project {
    let project = Project::new();
    for name in ["pipelines.toml", "books.csv", "loans.csv"] {
        let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/books").join(name);
        project.write(name, fs::read(example).unwrap());
    }
    project.run();
    project
}

#[test]
fn books_example_ingests_isbns_loans_and_declared_fields() {
    let project = publish_books_example();
    let book =
        project.read_table(ITEMS).into_iter().find(|item| item.title == "The Salt Ledger").unwrap();
    let key = project.read_table(KEYS).into_iter().find(|key| key.id == book.item_id.0).unwrap();
    assert_eq!((key.kind, &*key.key), (KeyKind::Item, "0000001015"));
    let facts = project.read_table(FACTS).into_iter().filter(|fact| fact.item_id == book.item_id);
    assert_eq!(
        facts.map(|fact| format!("{}={}", fact.field, fact.value)).collect::<Vec<_>>(),
        ["authors=Maren Holt", "level=adult", "pages=412", "subjects=Seafaring", "year=1987"]
    );
    let provenance =
        project.read_table(PROVENANCE).into_iter().find(|row| row.item_id == book.item_id);
    assert_eq!(
        provenance.unwrap().declared.unwrap(),
        r#"{"authors":["Maren Holt"],"level":"adult","pages":412,"subjects":["Seafaring"]}"#
    );
    assert_eq!(project.read_table(SYNOPSES).len(), 32);
    let report = project.run_json(&["evaluate"]);
    assert!(report["families"][1]["genre_overlap"].as_f64() > Some(0.2), "{report}");
    let loans = project.read_table(RATINGS);
    assert!(loans.len() > 300 && loans.iter().all(|loan| loan.rating == 1.0));
}

#[test]
fn books_example_recommends_by_subject_and_author() {
    let project = publish_books_example();
    let picks = project.run_json(&[
        "recommend",
        "salt ledger",
        "--lake",
        "lake",
        "--no-questions",
        "--seed",
        "1",
    ]);
    let reasons: Vec<&str> =
        picks.as_array().unwrap().iter().map(|book| book["reason"].as_str().unwrap()).collect();
    assert!(
        reasons.iter().all(|reason| reason.to_lowercase().contains("seafaring")),
        "{reasons:?}"
    );
    assert!(reasons.iter().any(|reason| reason.contains("by Maren Holt")), "{reasons:?}");
}

#[test]
fn commands_accept_and_print_isbn_keys() {
    let project = publish_books_example();
    assert_eq!(
        project.run_json(&["similar", "0000001015"]),
        project.run_json(&["similar", "salt ledger"])
    );
    project.append("books.csv", "=1+1,Sums,Maren Holt\n").run();
    project.write("pairs.csv", "isbn,other_isbn\n0000001015,0000001384\n0000001015,=1+1\n");
    let scores = project.assert_success(&["score", "pairs.csv"]);
    let pairs = Vec::from_iter(scores.lines().map(|line| line.rsplit_once(',').unwrap().0));
    assert_eq!(pairs, ["item_id,other_id", "0000001015,0000001384", "0000001015,'=1+1"]);
    assert_eq!(project.run_json(&["score", "pairs.csv"])[1]["other_id"], "=1+1");
}

#[test]
fn ids_are_stable_when_items_and_users_are_added() {
    let project = publish_books_example();
    let before = project.read_table(KEYS);
    for (name, row) in
        [("books.csv", "0000000019,Almanac"), ("loans.csv", "2025-01-01,A-1,0000000019")]
    {
        let text = fs::read_to_string(project.resolve_path(name)).unwrap();
        project.write(name, text.replacen('\n', &format!("\n{row}\n"), 1));
    }
    project.run();
    let after = project.read_table(KEYS);
    assert!(after.len() == before.len() + 2 && before.iter().all(|key| after.contains(key)));
}

#[test]
#[ignore = "needs ../shared"]
fn movielens_datasets_are_ingested_without_rejects() {
    for (dataset, film_count, rating_count, tag_count) in
        [("ml-100k", 1682, 100_000, 0), ("ml-latest-small", 9742, 100_836, 3683)]
    {
        let project = create_project(&format!(
            "movielens = {:?}",
            resolve_shared_path(&format!("movielens/{dataset}"))
        ));
        project.run();
        let items = project.read_table(ITEMS);
        assert_eq!(
            (items.len(), project.read_table(RATINGS).len(), project.read_table(TAGS).len()),
            (film_count, rating_count, tag_count)
        );
        assert!(items.iter().any(|item| item.title == "Les Misérables" && item.year == Some(1995)));
        assert_eq!(project.read_table(REJECTS), []);
    }
}
