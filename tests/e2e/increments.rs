//! Incremental builds.

mod graphs;

use std::{
    collections::HashMap,
    fmt::Debug,
    fs,
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
};

use guru_lake::Reader;
use guru_schema::{ItemId, Row, Table, tables::*};
use guru_testkit::{MockServer, RecordedRequest};
use serde_json::Value;

use crate::support::{Project, render_film_page};

/// The maximum absolute difference between weights that are summed in different orders.
const TOLERANCE: f32 = 1e-5;

/// The films that [`build_incrementally`] adds.
const ADDED_IDS: [i32; 3] = [7, 80, 150];
/// The films that [`apply_mixed_changes`] removes.
const REMOVED_IDS: [i32; 2] = [20, 149];
/// The films whose ratings or records [`apply_mixed_changes`] affects.
const UPDATED_IDS: [i32; 6] = [3, 4, 10, 11, 12, 31];

/// Rewrites the sample's catalogue, links and ratings with the films whose id passes `is_retained`.
fn retain_films(project: &Project, is_retained: impl Fn(i32) -> bool) {
    let original_project = Project::with_sample();
    for (path, id_column) in
        [("sample/movies.csv", 0), ("sample/links.csv", 0), ("sample/ratings.csv", 1)]
    {
        let text = fs::read_to_string(original_project.resolve_path(path)).unwrap();
        // The header has no numeric id, and is retained.
        let lines = text.split_inclusive('\n').filter(|line| {
            line.split(',').nth(id_column).unwrap().parse().map_or(true, &is_retained)
        });
        project.write(path, String::from_iter(lines));
    }
}

fn retain_films_up_to(project: &Project, last_id: i32) {
    retain_films(project, |film| film <= last_id);
}

/// Rewrites the sample's records. The record at index `i` is that of film `i + 1`.
fn edit_records(project: &Project, edit: impl Fn(&mut [Value])) {
    project.edit("sample/records.jsonl", |text| {
        let mut records = Vec::from_iter(text.lines().map(|line| line.parse().unwrap()));
        edit(&mut records);
        records.iter().map(|record| format!("{record}\n")).collect()
    });
}

/// Restores every film except `REMOVED_IDS`, and changes the ratings or records of `UPDATED_IDS`.
fn apply_mixed_changes(project: &Project) {
    retain_films(project, |film| !REMOVED_IDS.contains(&film));
    project.append("sample/ratings.csv", "9999,3,5,0\n1,4,1,2000000000\n");
    edit_records(project, |records| {
        records[9]["synopsis"] = "A shark and a robot hunt for treasure on an island.".into();
        records[10]["directors"] = records[0]["directors"].clone();
        records[11]["synopsis"] = Value::Null;
        // An added film duplicates the plot of an existing film. The merge assigns it to only one.
        records[149]["synopsis"] = records[30]["synopsis"].clone();
    });
}

/// Publishes a full build with `settings`, then an incremental one after [`apply_mixed_changes`].
fn build_incrementally(settings: &str) -> Project {
    let project = Project::with_sample();
    retain_films(&project, |film| !ADDED_IDS.contains(&film));
    project.append("pipelines.toml", &format!("{settings}incremental.enabled = true\n"));
    project.run();
    apply_mixed_changes(&project);
    project.run();
    assert_eq!(project.read_table(BASIS)[0].mode, BuildMode::Incremental);
    project
}

#[track_caller]
fn assert_rows_match<R: Row + Debug>(
    snapshots: [&Reader; 2],
    table: Table<R>,
    is_match: fn(&R, &R) -> bool,
) {
    let [actual, expected] = snapshots.map(|snapshot| snapshot.read(table).unwrap());
    assert!(!actual.is_empty() && actual.len() == expected.len(), "{}", table.name());
    for (actual, expected) in actual.iter().zip(&expected) {
        assert!(
            actual.compare(expected).is_eq() && is_match(actual, expected),
            "{actual:?}\n{expected:?}"
        );
    }
}

macro_rules! assert_tables_equal {
    ($snapshots:expr; $($table:ident)*) => { $(assert_rows_match($snapshots, $table, PartialEq::eq);)* };
}

#[test]
fn tables_without_statistics_equal_a_full_build() {
    let project = build_incrementally("preset = 'tuned'\n");
    let full_build_project = Project::with_sample();
    apply_mixed_changes(&full_build_project);
    full_build_project.run();
    let [actual, expected] =
        [&project, &full_build_project].map(|project| project.open_lake().latest().unwrap());
    assert_tables_equal!([&actual, &expected]; CATALOGUE RATINGS RECORDS GIVEN_IDS ITEMS SYNOPSES PROVENANCE
        FACTS POPULARITY PROVENANCE_FEATURES);
}

#[test]
fn features_and_unpruned_edges_equal_a_full_build_with_the_same_statistics() {
    for preset in ["tuned", "paper"] {
        let project = build_incrementally(&format!("preset = '{preset}'\n"));
        let actual = project.open_lake().latest().unwrap();
        project.assert_success(&["run", "--force", "--from", "merge"]);
        project.assert_success(&["run", "--force", "--from", "biases"]);
        let expected = project.open_lake().latest().unwrap();
        let snapshots: [&Reader; 2] = [&actual, &expected];
        assert_tables_equal!(snapshots; BASIS FACTS TOKENS NAMES TOPICS VOCABULARY TEXT_FEATURES RATING_SCALE ITEM_BIASES USER_BIASES);
        for table in [TEXT_FACTORS, AUDIENCE_FACTORS, TASTE_FACTORS] {
            assert_rows_match(snapshots, table, |a, b| {
                a.vector.iter().zip(&b.vector).all(|(a, b)| (a - b).abs() < TOLERANCE)
            });
        }
        // The tuned preset's nearest-neighbour graphs are checked in the `graphs` module.
        if preset == "paper" {
            for table in [EDGES_TEXT, EDGES_PROVENANCE, EDGES_RATINGS] {
                assert_rows_match(snapshots, table, |a, b| (a.weight - b.weight).abs() < TOLERANCE);
            }
        }
    }
}

#[test]
fn interleaved_tables_are_readable_after_their_base_snapshot_is_collected() {
    let project = build_incrementally("preset = 'tuned'\n");
    let before = project.hash_tables();
    assert!(
        project
            .open_lake()
            .latest()
            .unwrap()
            .manifest
            .tables
            .values()
            .any(|table| table.interleaved)
    );
    project.assert_success(&["gc", "--keep", "1", "--grace", "0"]);
    project.assert_success(&["verify", "--all"]);
    assert_eq!((project.list_snapshots(), project.hash_tables()), (vec![2], before));
    for command in ["similar", "recommend"] {
        assert!(project.run_json(&[command, "#7"]).as_array().unwrap().len() >= 6);
    }
    project.assert_success(&["family", "#7"]);
}

#[test]
fn changing_the_subset_rebuilds_the_graphs() {
    let format_ids = |last_id: i32| String::from_iter((1..=last_id).map(|id| format!("{id}\n")));
    let [project, full_build_project] = [40, 42].map(|last_id| {
        let project = Project::with_sample();
        project.write("subset.csv", format!("movieId\n{}", format_ids(last_id)));
        project
            .append("pipelines.toml", "subset = 'subset.csv'\nincremental.enabled = true\n")
            .run();
        project
    });
    project.append("subset.csv", "41\n42\n").run();
    let [actual, expected] =
        [&project, &full_build_project].map(|project| project.open_lake().latest().unwrap());
    assert_tables_equal!([&actual, &expected]; EDGES_TEXT EDGES_PROVENANCE EDGES_RATINGS SIMILAR);
}

#[test]
fn statistics_are_reused_until_max_drift_or_rebuild() {
    let project = Project::with_sample();
    retain_films_up_to(&project, 140);
    project.append("pipelines.toml", "preset = \"paper\"\nincremental.enabled = true\n").run();
    let vocabulary = project.read_table(VOCABULARY);
    let biases = project.read_table(ITEM_BIASES);
    let edges = project.read_table(EDGES_RATINGS);
    let read_basis = || {
        let basis = project.read_table(BASIS).remove(0);
        (basis.mode, basis.base_snapshot, basis.statistics_snapshot, basis.added)
    };
    let count_families_with = |item| {
        project
            .read_table(FAMILY_MEMBERS)
            .iter()
            .filter(|member| member.item_id == ItemId(item) && member.seed_id.0 <= 140)
            .count()
    };
    assert_eq!(read_basis(), (BuildMode::Full, None, 1, 0));

    retain_films_up_to(&project, 145);
    project.run();
    assert_eq!(read_basis(), (BuildMode::Incremental, Some(1), 1, 5));
    let manifest = project.open_lake().latest().unwrap().manifest;
    assert!(manifest.stages.iter().any(
        |stage| stage.notes["mode"] == "incremental" && stage.notes["statistics_snapshot"] == 1
    ));
    assert_eq!(
        (project.read_table(VOCABULARY), &project.read_table(ITEM_BIASES)[..140]),
        (vocabulary, &biases[..])
    );
    assert!(project.read_table(EDGES_RATINGS).iter().filter(|edge| edge.dst.0 <= 140).eq(&edges));
    assert!(
        project.read_table(FAMILIES).iter().any(|family| family.seed_id == ItemId(145))
            && count_families_with(145) > 0
    );
    assert_eq!(project.run(), [""; 0]);

    retain_films_up_to(&project, 144);
    project.run();
    assert_eq!(
        (read_basis(), count_families_with(145)),
        ((BuildMode::Incremental, Some(2), 1, 4), 0)
    );

    project.assert_success(&["run", "--rebuild"]);
    assert_eq!((read_basis(), project.run().len()), ((BuildMode::Full, None, 4, 0), 0));
    let full_build_project = Project::with_sample();
    retain_films_up_to(&full_build_project, 144);
    full_build_project.append("pipelines.toml", "preset = \"paper\"\n").run();
    assert_eq!(project.read_table(FAMILY_MEMBERS), full_build_project.read_table(FAMILY_MEMBERS));

    retain_films_up_to(&project, 150);
    project.append("pipelines.toml", "incremental.max_drift = 0.02\n").run();
    assert_eq!(read_basis(), (BuildMode::Full, None, 5, 0));
}

#[test]
fn updated_rows_accumulate_drift_across_builds() {
    let project = Project::with_sample();
    project.append("pipelines.toml", "incremental.enabled = true\n").run();
    let run_and_read_basis = || {
        project.run();
        let basis = project.read_table(BASIS).remove(0);
        (basis.mode, basis.changed_ratings, basis.changed_records)
    };
    let rewrite_synopses = |indices: Range<usize>| {
        edit_records(&project, |records| {
            for index in indices.clone() {
                records[index]["synopsis"] = format!("A keeper tends lamp number {index}.").into();
            }
        });
        run_and_read_basis()
    };
    assert_eq!(rewrite_synopses(0..9), (BuildMode::Incremental, 0, 9));
    assert_eq!(rewrite_synopses(9..18), (BuildMode::Full, 0, 0));

    // Each batch changes a different 6% of the ratings by 0.5.
    let batch_size = project.read_table(RATINGS).len() * 6 / 100;
    let change_ratings = |lines: Range<usize>| {
        project.edit("sample/ratings.csv", |text| {
            let edit_line = |(line_index, line): (usize, &str)| {
                let mut cells = Vec::from_iter(line.split(',').map(String::from));
                if lines.contains(&line_index) {
                    let rating: f32 = cells[2].parse().unwrap();
                    cells[2] = (rating + if rating > 3.0 { -0.5 } else { 0.5 }).to_string();
                }
                cells.join(",") + "\n"
            };
            text.lines().enumerate().map(edit_line).collect()
        });
        run_and_read_basis()
    };
    assert_eq!(change_ratings(1..1 + batch_size), (BuildMode::Incremental, batch_size as i64, 0));
    assert_eq!(change_ratings(1 + batch_size..1 + 2 * batch_size), (BuildMode::Full, 0, 0));
}

#[test]
fn refetched_pages_with_equal_records_add_no_drift() {
    let request_count = AtomicUsize::new(0);
    let render_restyled_page = move |request: &RecordedRequest| {
        render_film_page(request, &format!("tale v{}", request_count.fetch_add(1, SeqCst)))
    };
    let site = MockServer::start(render_restyled_page).unwrap();
    let project = Project::with_mock_site(20, &site, "max_age_days = 1e-9");
    project.append("pipelines.toml", "incremental.enabled = true\n").run();
    let before = project.read_table(RECORDS);
    project.run();
    assert!(
        project.read_table(RECORDS).iter().zip(&before).all(|(a, b)| a.fetched_at > b.fetched_at)
    );
    let basis = project.read_table(BASIS).remove(0);
    assert_eq!((basis.mode, basis.drift, before.len()), (BuildMode::Incremental, 0.0, 20));
}

#[test]
fn similar_table_ranks_changed_items_and_preserves_other_scores() {
    let project = Project::with_sample();
    retain_films_up_to(&project, 140);
    project.append("pipelines.toml", "incremental.enabled = true\n").run();
    let read_scores = || -> HashMap<_, _> {
        project
            .read_table(SIMILAR)
            .iter()
            .map(|row| ((row.item_id.0, row.similar_id.0), row.score))
            .collect()
    };
    let before = read_scores();

    retain_films_up_to(&project, 143);
    project.run();
    let after = read_scores();
    assert_eq!(after.len(), 143 * 50);
    assert!(after.keys().any(|&(item, other)| item <= 140 && other > 140));
    let unchanged_pairs = after.iter().filter(|((item, other), _)| *item.max(other) <= 140);
    assert!(
        unchanged_pairs.clone().count() > 140 * 45
            && unchanged_pairs.into_iter().all(|(pair, score)| before[pair] == *score)
    );

    retain_films_up_to(&project, 142);
    project.run();
    assert!(
        read_scores().len() == 142 * 50 && read_scores().keys().all(|&(_, other)| other != 143)
    );

    // Changing `similar.measure` invalidates the stored scores.
    project.append("pipelines.toml", "similar.measure = \"jaccard\"\n").run();
    assert!(
        read_scores().iter().filter(|&(pair, score)| before.get(pair) == Some(score)).count() < 100
    );
}

#[test]
fn sketches_follow_added_and_removed_items() {
    let assert_every_item_has_sketches = |project: &Project| {
        assert_eq!(project.read_table(BASIS)[0].mode, BuildMode::Incremental);
        let actual = Vec::from_iter(project.read_table(SKETCHES).iter().map(|row| row.item_id));
        assert_eq!(
            actual,
            Vec::from_iter(project.read_table(ITEM_IDS).iter().map(|row| row.item_id))
        );
    };
    let project = Project::with_sample();
    retain_films(&project, |film| !ADDED_IDS.contains(&film));
    project
        .append("pipelines.toml", "neighbour_search = 'approximate'\nincremental.enabled = true\n")
        .run();

    retain_films(&project, |_| true);
    project.run();
    assert_every_item_has_sketches(&project);

    retain_films(&project, |film| !REMOVED_IDS.contains(&film));
    project.run();
    assert_every_item_has_sketches(&project);
}

#[test]
fn removed_user_has_no_row_in_any_table() {
    for factorisation in ["biased", "plain"] {
        let project = Project::with_sample();
        project.write(
            "sample/tags.csv",
            "userId,movieId,tag,timestamp\n2,1,dinosaurs,0\n3,1,island,0\n",
        );
        project.append("pipelines.toml", "incremental.enabled = true\n");
        project
            .append("pipelines.toml", &format!("features.factorisation = '{factorisation}'\n"))
            .run();
        let mut expected_factors = project.read_table(USER_FACTORS);
        assert!(expected_factors.iter().any(|row| row.user_id.0 == 2));
        expected_factors.retain(|row| row.user_id.0 != 2);

        for file in ["sample/ratings.csv", "sample/tags.csv"] {
            project.edit(file, |text| {
                text.split_inclusive('\n').filter(|line| !line.starts_with("2,")).collect()
            });
        }
        project.run();
        assert_eq!(project.read_table(BASIS)[0].mode, BuildMode::Incremental);
        assert_eq!(project.read_table(USER_FACTORS), expected_factors);
        assert!(project.read_table(USER_BIASES).iter().all(|row| row.user_id.0 != 2));
        assert!(project.read_table(RATINGS).iter().all(|row| row.user_id.0 != 2));
        assert!(project.read_table(RATER_STATISTICS).iter().all(|row| row.user_id.0 != 2));
        assert_eq!(Vec::from_iter(project.read_table(TAGS).iter().map(|row| row.user_id.0)), [3]);
    }

    // MovieLens does not use `events` or `rating_totals`, which the tests of daily feeds cover.
    let user_tables = list_schemas()
        .filter(|table| ![EVENTS.name(), RATING_TOTALS.name()].contains(&table.name))
        .filter(|table| (table.columns)().iter().any(|column| column.name == "user_id"));
    assert_eq!(
        Vec::from_iter(user_tables.map(|table| table.name)),
        ["ratings", "tags", "user_biases", "rater_statistics", "user_factors"],
        "this test must check every table that has a `user_id`"
    );
}
