//! Backward compatibility of the lake format. `tests/lakes/format-N` is a stored lake of format N.
//! Write that of the current format with `GURU_KEEP_LAKE=1 cargo test --test e2e formats`.

use std::path::PathBuf;

use guru_lake::FORMAT;
use guru_schema::{ItemId, TimestampMicros, tables::*};
use guru_testkit::{MockFilm, MockWikimedia};

use super::{build_shell_command, run_script};
use crate::support::{Project, assert_exit_code};

/// The title, genre and model-written plot of each fictional film. The stored lakes contain these
/// values, so they must not change.
const FILMS: [(&str, &str, &str); 6] = [
    (
        "The Salt Lamp",
        "Drama",
        "A lighthouse keeper shelters a shipwrecked sailor through a winter of storms on a bare island.",
    ),
    (
        "Low Water",
        "Drama",
        "After a storm, a sailor and the keeper of a ruined lighthouse try to row from their island to the coast.",
    ),
    (
        "Ninth Orbit",
        "Science Fiction",
        "The crew of a mining station in orbit finds that their robot has hidden a signal from a distant planet.",
    ),
    (
        "Cold Relay",
        "Science Fiction",
        "A robot left alone on a frozen planet builds a tower to send one last signal to its crew in orbit.",
    ),
    (
        "Second Helpings",
        "Comedy",
        "Two rival bakers must share one kitchen to finish the cake for a wedding that neither was invited to.",
    ),
    (
        "The Leaning Cake",
        "Comedy",
        "A nervous baker carries a wedding cake across town by bicycle, chased by a rival from his old kitchen.",
    ),
];

fn get_fixture_directory(format: u32) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join(format!("tests/lakes/format-{format}"))
}

/// Writes the first `film_count` of [`FILMS`] to `films/`, in MovieLens format.
fn write_movielens_files(project: &Project, film_count: usize) {
    let mut movies = "movieId,title,genres\n".to_owned();
    let mut links = "movieId,imdbId,tmdbId\n".to_owned();
    let mut ratings = "userId,movieId,rating,timestamp\n".to_owned();
    for (id, (title, genre, _)) in (1..=film_count).zip(FILMS) {
        movies += &format!("{id},{title} (1990),{genre}\n");
        links += &format!("{id},9900000{id},\n");
        for user_index in 0..12 {
            let likes_genre = user_index % 3 == (id - 1) / 2;
            let rating = if likes_genre { 5 } else { 1 + (user_index + id) % 3 };
            ratings += &format!("{},{id},{rating},0\n", user_index + 1);
        }
    }
    project
        .write("films/movies.csv", movies)
        .write("films/links.csv", links)
        .write("films/ratings.csv", ratings);
}

fn create_mock_films() -> Vec<MockFilm> {
    const DIRECTORS: [&str; 3] = ["Ada Roe", "Ian Orr", "Eve Lam"];
    (1..)
        .zip(FILMS)
        .map(|(id, (title, _, plot))| MockFilm {
            title: title.into(),
            year: 1990,
            imdb_id: format!("tt9900000{id}"),
            plot: plot.into(),
            directors: vec![DIRECTORS[(id - 1_usize) / 2].into()],
            ..MockFilm::default()
        })
        .collect()
}

/// Writes a lake with a full snapshot, an incremental snapshot, a tag, an archive and a label.
fn write_small_lake() -> Project {
    let project = Project::new();
    let site = MockWikimedia::start(create_mock_films()).unwrap();
    let source_settings = format!(
        "base_url = '{}'\nrequests_per_second = inf\nlicence = 'MIT; model-written'",
        site.base_url()
    );
    let settings = format!(
        "[crawler]\ncontact = 'ops@example.org'\noffline = false\n\n[sources.wikidata]\n{source_settings}\n\n\
         [sources.wikipedia]\n{source_settings}\n\n[pipelines.small]\nmovielens = 'films'\n\
         incremental = {{ enabled = true, max_drift = 0.5 }}\n"
    );
    write_movielens_files(&project, 5);
    project.write("pipelines.toml", settings).run();
    project.assert_success(&["tag", "first"]);
    let label = LabelRow {
        labeller: "a model".into(),
        item_id: ItemId(1),
        other_id: ItemId(2),
        verdict: Verdict::Similar,
        methods: vec!["learned".into()],
        judged_at: TimestampMicros::now(),
    };
    project.open_lake().append_log(LABELS, &mut [label]).unwrap();
    write_movielens_files(&project, 6);
    project.run();
    project.edit("pipelines.toml", |text| text.replace("offline = false", "offline = true"));
    // These paths are derived, so a lake must open without them.
    run_script(&project, "cd lake && rm -r cache locks latest snapshots");
    project
}

/// Asserts that a lake from [`write_small_lake`] can be read, verified, queried and rebuilt.
fn check_small_lake(project: &Project) {
    let lake = project.open_lake();
    let mut unread_tables = lake.latest().unwrap().manifest.tables;
    let latest_snapshot = lake.latest().unwrap();
    macro_rules! assert_row_counts {
        ($($table:ident)*) => {$(
            if let Some(table_files) = unread_tables.remove($table.name()) {
                assert_eq!(latest_snapshot.read($table).unwrap().len() as u64, table_files.row_count);
            }
        )*};
    }
    assert_row_counts!(
        CATALOGUE RATINGS TAGS RECORDS GIVEN_IDS GIVEN_FACTS KEYS REJECTS FETCHES PAGES FOUND_IDS
        ITEMS SYNOPSES PROVENANCE FACTS TOKENS NAMES VOCABULARY ITEM_BIASES USER_BIASES
        TEXT_FEATURES PROVENANCE_FEATURES TEXT_FACTORS AUDIENCE_FACTORS TASTE_FACTORS TOPICS
        PROTOTYPES EDGES_TEXT EDGES_PROVENANCE EDGES_RATINGS FAMILIES FAMILY_MEMBERS GIVEN_LABELS
        LABELS MODEL SIMILAR FEEDBACK STUDY_ANSWERS RUNS AUDITS POPULARITY SUBSET BASIS
        RECORD_DIGESTS SPELLINGS SOURCE_GENRES TIES LEXICON TOKEN_FACTORS USER_FACTORS
        NEIGHBOURHOODS_TEXT NEIGHBOURHOODS_PROVENANCE NEIGHBOURHOODS_RATINGS RATING_SCALE
        DISCOVERIES EXTRACT_DIGESTS PAGE_IDENTITIES OMISSIONS
        UNAVAILABLE UNNAMED_FAMILIES WITHDRAWN_ITEMS EVENTS EVENT_FILES KEY_TOKENS ITEM_RATINGS
        RATING_RANGE SEARCH_INDEX SEARCH_UPDATES SEEN_ITEMS RATING_TOTALS RATING_STATE
        TITLE_HASHES TITLE_NAMES SIGNAL_STATISTICS RATER_STATISTICS SIMILAR_RESERVE SKETCHES
    );
    assert_eq!(
        Vec::from_iter(unread_tables.into_keys()),
        [""; 0],
        "tables that this test does not read"
    );
    assert_eq!(lake.read_log(LABELS).unwrap()[0].other_id, ItemId(2));
    assert!(latest_snapshot.table_files(RATINGS.name()).unwrap().interleaved);
    assert!(
        latest_snapshot.read(RATINGS).unwrap().is_sorted_by_key(|row| (row.user_id, row.item_id))
    );
    project.assert_success(&["verify", "--all"]);
    for snapshot in ["first", "latest"] {
        let similar_films = project.run_json(&["similar", "salt lamp", "--snapshot", snapshot]);
        assert_eq!(similar_films[0]["title"].as_str().map(|title| &title[..9]), Some("Low Water"));
    }

    // A forced offline run extracts the same synopses from the archive.
    project.assert_success(&["run", "--force"]);
    assert_eq!(
        Vec::from_iter(project.read_table(SYNOPSES).into_iter().map(|row| row.text)),
        FILMS.map(|(_, _, plot)| plot)
    );
    assert_eq!(project.resolve_path("lake/snapshots").read_dir().unwrap().count(), 3);
}

#[test]
fn a_lake_of_every_format_opens_verifies_and_runs() {
    let current_project = write_small_lake();
    if std::env::var_os("GURU_KEEP_LAKE").is_some() {
        let script = r#"rm -rf "$TO" && mkdir -p "$TO" && cp -r ./* "$TO""#;
        let mut copy_command = build_shell_command(&current_project, script);
        assert_exit_code(copy_command.env("TO", get_fixture_directory(FORMAT)), 0, &[]);
    }
    check_small_lake(&current_project);

    for format in 1..=FORMAT {
        let project = Project::new();
        let mut copy_command = build_shell_command(&project, r#"cp -r "$FROM"/. ."#);
        assert_exit_code(copy_command.env("FROM", get_fixture_directory(format)), 0, &[]);
        assert_eq!(project.open_lake().latest().unwrap().manifest.format, format);
        check_small_lake(&project);
    }
}
