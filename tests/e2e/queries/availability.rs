//! The `available` setting.

use std::collections::BTreeSet;

use guru_recommend::Recommender;
use guru_schema::tables::{REJECTS, SIMILAR, UNAVAILABLE};

use super::*;
use crate::serve::client::Server;

const SETTING: &str = "available = 'available.csv'\n";

/// Leaves three fifths of each subject, and book 0 unavailable.
fn list_available_indices() -> impl Iterator<Item = usize> {
    (0..BOOK_COUNT).filter(|index| index % 5 >= 2)
}

#[test]
fn only_available_items_are_recommended_and_lists_stay_full() {
    let project = create_library();
    project.edit("pipelines.toml", |text| text.replace("neighbours = 20", "neighbours = 12")).run();
    let available_keys: BTreeSet<String> = list_available_indices().map(get_key).collect();
    let mut expected = list_similar_keys(&project, 0, &["-n", "200"]);
    expected.retain(|key| available_keys.contains(key));
    write_available(&project, list_available_indices());
    assert_eq!(project.append("pipelines.toml", SETTING).run(), ["ingest_available", "similar"]);

    assert_eq!(list_similar_keys(&project, 0, &["-n", "12"]), expected[..12]);
    assert_eq!(list_similar_keys(&project, 0, &["-n", "200"]), expected);
    let recommender = Recommender::open(project.open_lake().latest().unwrap()).unwrap();
    let is_listed = |item| available_keys.contains(&*recommender.keys.get_key(item));
    let rows = project.read_table(SIMILAR);
    assert_eq!(rows.len(), 12 * BOOK_COUNT);
    assert!(rows.iter().all(|row| is_listed(row.similar_id)));
    let starter = rows[0].item_id;
    let trials = recommender.draw_trials(starter, &Default::default(), 1).unwrap();
    assert!(!trials.is_empty() && trials.iter().all(|trial| is_listed(trial.item_id)));

    let server = Server::start(&project);
    assert_eq!(server.get_json("/api/items/007")["available"], false);
    assert_eq!(list_keys(&server.get_json("/api/search?q=007")["items"]), ["007"]);
    for items in [
        project.run_json(&["similar", "007", "--method", "cf-cosine"]),
        project.run_json(&["similar", "007", "--method", "provenance"]),
        project.run_json(&["similar", "007", "--with", "book-12"]),
        project.run_json(&["recommend", "007", "--no-questions"]),
        project.run_json(&["search", "a captain and a storm"]),
        server.get_json("/api/items/007/similar")["items"].take(),
        server.get_json("/api/dialogue/007?stop=true")["picks"].take(),
    ] {
        let keys = list_keys(&items);
        assert!(!keys.is_empty() && keys.iter().all(|key| available_keys.contains(key)), "{items}");
    }
}

#[test]
fn large_expiry_passes_the_audits_and_incremental_lists_equal_rebuilt_ones() {
    let list_ranks = |project: &Project| -> Vec<_> {
        let rows = project.read_table(SIMILAR);
        rows.iter().map(|row| (row.item_id, row.rank, row.similar_id)).collect()
    };
    let projects = ["", "incremental.enabled = true\n"].map(|setting| {
        let project = create_library();
        write_available(&project, 0..BOOK_COUNT);
        project.append("pipelines.toml", &format!("{SETTING}{setting}")).run();
        project
    });
    for indices in [3..BOOK_COUNT, 1..BOOK_COUNT - 2, 0..8, 0..BOOK_COUNT] {
        for project in &projects {
            write_available(project, indices.clone());
            let mut built_stages = project.run();
            built_stages.retain(|stage| stage != "basis");
            assert_eq!(built_stages, ["ingest_available", "similar"], "{indices:?}");
            assert_eq!(project.read_table(UNAVAILABLE).len(), BOOK_COUNT - indices.len());
        }
        assert_eq!(list_ranks(&projects[0]), list_ranks(&projects[1]), "{indices:?}");
    }
}

#[test]
fn unknown_key_is_a_rejected_row_and_an_empty_file_is_an_error() {
    let project = create_library();
    write_available(&project, (0..BOOK_COUNT).chain([999]));
    project.append("pipelines.toml", SETTING).run();
    let rejects = project.read_table(REJECTS);
    assert_eq!(rejects.len(), 1);
    assert_eq!((&*rejects[0].file, rejects[0].line), ("available.csv", BOOK_COUNT as i64 + 2));
    assert!(rejects[0].reason.contains("`book-999` is not in the catalogue"));

    write_available(&project, 100..200);
    project.assert_failure(&["run"], &["available.csv", "line 22", "book-120", "max_reject_share"]);
    write_available(&project, []);
    project.assert_failure(&["run"], &["available.csv", "`available` setting"]);
    assert_eq!(project.list_snapshots(), [1]);
}
