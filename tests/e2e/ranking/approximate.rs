//! The `similar` table of an approximate search, and its incremental updates.

use std::{collections::HashSet, fmt::Write};

use guru_recommend::{Condition, Filter, SimilarQuery, ranker::Method};
use guru_schema::{ItemId, tables::*};
use serde_json::Value;

use super::{assert_scores_are_consistent, open_recommender};
use crate::support::Project;

/// Enough for a search to estimate only a part of the catalogue.
const ITEM_COUNT: usize = 2500;
const TOPIC_COUNT: usize = 25;
const GENRES: [&str; 5] = ["Drama", "Comedy", "Horror", "Western", "Romance"];
const LIST_LENGTH: usize = 20;
const MIN_RECALL: f64 = 0.95;

/// The graphs are small, since no test reads them.
const SETTINGS: &str = "[pipelines.shop]
sources = []
items = 'items.csv'
features.text_dimensions = 16
features.audience_dimensions = 8
graphs.text.neighbours = 2
graphs.provenance.neighbours = 2
graphs.ratings.neighbours = 2
similar.neighbours = 20
";

/// Spells `number` in syllables, so that it is tokenised as a word.
fn format_word(number: usize) -> String {
    const SYLLABLES: [&str; 10] = ["ba", "do", "fu", "ga", "ko", "lu", "ma", "no", "pu", "ra"];
    [1000, 100, 10, 1].map(|divisor| SYLLABLES[number / divisor % 10]).concat()
}

/// Returns a number below `count` that is congruent to `topic`, or one time in three any other.
fn sample_near_topic(rng: &mut fastrand::Rng, topic: usize, count: usize) -> usize {
    let number = rng.usize(..count);
    if rng.usize(..3) == 0 { number } else { number - number % TOPIC_COUNT + topic }
}

/// Creates a project with synopses, credits, ratings, sequels, and vectors that a tenth of the items
/// lack. The vectors are too long for a sketch. Every fifth item is unavailable.
fn create_project(extra_settings: &str) -> Project {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut items = String::from("item_id,title,year,genres,directors,synopsis\n");
    let mut vectors = String::from("item_id,vector\n");
    let mut ratings = String::from("user_id,item_id,rating\n");
    for item_id in 1..=ITEM_COUNT {
        let topic = item_id % TOPIC_COUNT;
        let title = match item_id % 100 {
            2 => format!("{} 2", format_word(item_id - 1)),
            _ => format_word(item_id),
        };
        let year = rng.usize(1950..2020);
        let genres = match item_id % 100 {
            1 | 2 => GENRES[0].to_owned(),
            _ => format!("{}|{}", GENRES[topic % 5], GENRES[rng.usize(..5)]),
        };
        let director = format!("Ann {}", format_word(rng.usize(..800)));
        let words = (0..20).map(|_| format_word(5000 + sample_near_topic(&mut rng, topic, 2000)));
        let synopsis = Vec::from_iter(words).join(" ");
        writeln!(items, "{item_id},{title},{year},{genres},{director},{synopsis}.").unwrap();

        let mut vector = [0; 120].map(|_| rng.i32(-2..=2));
        vector[topic] += 20;
        if item_id % 10 != 3 {
            writeln!(vectors, "{item_id},\"{vector:?}\"").unwrap();
        }
        for _ in 0..40 / rng.usize(1..=50) {
            let user_id = sample_near_topic(&mut rng, topic, 500) + 1;
            writeln!(ratings, "{user_id},{item_id},{}", rng.usize(1..=5)).unwrap();
        }
    }

    let inputs = "interactions = 'ratings.csv'\navailable = 'available.csv'\n\
        rationales.cover = { vectors = 'vectors.csv', neighbours = 2 }\n";
    let project = Project::new();
    project
        .write("pipelines.toml", format!("{SETTINGS}{inputs}{extra_settings}"))
        .write("items.csv", items)
        .write("ratings.csv", ratings)
        .write("vectors.csv", vectors);
    write_availability(&project, |item_id| item_id % 5 != 0);
    project
}

fn write_availability(project: &Project, is_available: impl Fn(usize) -> bool) {
    let item_ids = (1..=ITEM_COUNT).filter(|&item_id| is_available(item_id));
    let rows: String = item_ids.map(|item_id| format!("{item_id}\n")).collect();
    project.write("available.csv", format!("item_id\n{rows}"));
}

fn find_stage(report: &Value) -> &Value {
    report["stages"].as_array().unwrap().iter().find(|stage| stage["name"] == "similar").unwrap()
}

fn list_pairs(rows: &[Similar]) -> Vec<(ItemId, ItemId)> {
    rows.iter().map(|row| (row.item_id, row.similar_id)).collect()
}

/// Returns the lists that scoring every pair of the latest snapshot gives.
fn compute_exact_rows(project: &Project) -> Vec<Similar> {
    let recommender = open_recommender(project);
    let scorer = recommender.load_scorer(Method::Learned).unwrap();
    scorer.build_similar_table(LIST_LENGTH, &|_| Ok(())).unwrap()
}

/// Asserts that the stored lists are full, have exact scores, and have most of the exact neighbours
/// and no unavailable item.
#[track_caller]
fn assert_lists_are_accurate(project: &Project) {
    let rows = project.read_table(SIMILAR);
    assert_eq!(rows.len(), ITEM_COUNT * LIST_LENGTH);
    let unavailable_items: HashSet<ItemId> =
        project.read_table(UNAVAILABLE).iter().map(|row| row.item_id).collect();
    assert!(rows.iter().all(|row| !unavailable_items.contains(&row.similar_id)));
    assert_scores_are_consistent(&open_recommender(project));

    let exact_pairs: HashSet<_> = list_pairs(&compute_exact_rows(project)).into_iter().collect();
    let found_count = list_pairs(&rows).iter().filter(|pair| exact_pairs.contains(pair)).count();
    let recall = found_count as f64 / exact_pairs.len() as f64;
    assert!(recall >= MIN_RECALL, "recall is {recall}");
}

/// Asserts the recall of a batch of lists that are longer than the stored ones, as in an export.
fn assert_long_lists_are_accurate(project: &Project) {
    let recommender = open_recommender(project);
    let scorer = recommender.load_scorer(Method::Learned).unwrap();
    let query = SimilarQuery { count: 2 * LIST_LENGTH, ..SimilarQuery::default() };
    let items = Vec::from_iter((1..=150).map(ItemId));
    let lists = recommender.prepare_batch_search(&query).unwrap().find_suggestions(&items).unwrap();

    let mut found_count = 0;
    for (&item, list) in items.iter().zip(&lists) {
        let exact_rows = scorer.rank_all(item);
        let is_found = |row: &&Similar| list.iter().any(|other| other.item_id == row.similar_id);
        found_count += exact_rows[..query.count].iter().filter(is_found).count();
    }
    let recall = found_count as f64 / (items.len() * query.count) as f64;
    assert!(recall >= MIN_RECALL, "recall is {recall}");
}

/// Asserts the recall of lists that are ranked at query time, for two unrelated items and for one
/// item with a filter.
#[track_caller]
fn assert_query_lists_are_accurate(project: &Project) {
    let recommender = open_recommender(project);
    assert!(!recommender.ranks_whole_catalogue(Method::Learned));
    let scorer = recommender.load_scorer(Method::Learned).unwrap();
    let years = 1960..=1975;
    let filter = Filter { conditions: vec![Condition::from_years(years.clone())] };
    let is_in_years = |row: &Similar| {
        years.contains(&recommender.titles.get(row.similar_id).unwrap().year.unwrap())
    };

    let mut results = Vec::new();
    for item in (1..=10).map(|index| ItemId(13 * index)) {
        let other_item = ItemId(item.0 + 503);
        let mut filtered_rows = scorer.rank_all(item);
        filtered_rows.retain(is_in_years);
        for (query, exact_rows) in [
            (SimilarQuery { filter: filter.clone(), ..SimilarQuery::default() }, filtered_rows),
            (
                SimilarQuery { with_items: vec![other_item], ..SimilarQuery::default() },
                scorer.rank_for_items(&[item, other_item]),
            ),
        ] {
            let list = recommender.find_similar(item, &query).unwrap();
            let is_found = |row: &Similar| list.iter().any(|other| other.item_id == row.similar_id);
            results.extend(exact_rows[..query.count].iter().map(is_found));
        }
    }
    let recall = results.iter().filter(|&&is_found| is_found).count() as f64 / results.len() as f64;
    assert!(recall >= MIN_RECALL, "recall is {recall}");
}

#[test]
fn approximate_lists_are_accurate_on_any_thread_count_and_after_a_mass_withdrawal() {
    let project = create_project("neighbour_search = 'approximate'\nincremental.enabled = true\n");
    let report = project.run_json(&["run", "--threads", "3"]);
    assert!(find_stage(&report)["recall"].as_f64().unwrap() >= MIN_RECALL);
    assert_lists_are_accurate(&project);

    let rows = project.read_table(SIMILAR);
    assert!(rows.iter().any(|row| row.custom.is_some()));
    let series_rows = rows.iter().filter(|row| row.same_series && row.item_id.0 % 100 == 2);
    assert_eq!(series_rows.count(), ITEM_COUNT / 100);
    let report = project.run_json(&["run", "--only", "similar", "--force", "--threads", "1"]);
    assert_eq!(find_stage(&report)["status"], "built");
    assert_eq!(project.read_table(SIMILAR), rows);

    assert_long_lists_are_accurate(&project);
    assert_query_lists_are_accurate(&project);

    // Nearly every list loses more rows than its reserve has.
    write_availability(&project, |item_id| item_id % 5 != 0 && item_id % 4 == 0);
    project.run();
    assert_lists_are_accurate(&project);
}

#[test]
fn withdrawal_and_return_of_items_give_the_lists_of_a_full_build() {
    let project = create_project("incremental.enabled = true\n");
    project.run();
    let initial_rows = project.read_table(SIMILAR);
    let reserve_rows = project.read_table(SIMILAR_RESERVE);
    assert!(reserve_rows.iter().all(|row| row.rank as usize > LIST_LENGTH));

    write_availability(&project, |item_id| item_id % 5 != 0 && item_id % 97 != 0);
    project.run();
    let rows = project.read_table(SIMILAR);
    assert_ne!(list_pairs(&rows), list_pairs(&initial_rows));
    assert_eq!(list_pairs(&rows), list_pairs(&compute_exact_rows(&project)));
    // The lists were refilled from the reserve, and not ranked again.
    assert!(project.read_table(SIMILAR_RESERVE).len() < reserve_rows.len() * 99 / 100);

    write_availability(&project, |item_id| item_id % 5 != 0);
    project.run();
    let rows = project.read_table(SIMILAR);
    assert_eq!(rows.len(), initial_rows.len());
    for (actual, expected) in rows.iter().zip(&initial_rows) {
        assert!((actual.score - expected.score).abs() < 1e-5, "{actual:?} is not {expected:?}");
    }
}

#[test]
fn tied_items_count_as_found_and_are_spread_over_the_lists() {
    let mut items = String::from("item_id,title,genres\n");
    for item_id in 1..=ITEM_COUNT {
        writeln!(items, "{item_id},{},{}", format_word(item_id), GENRES[item_id % 2]).unwrap();
    }
    let project = Project::new();
    project
        .write("pipelines.toml", format!("{SETTINGS}neighbour_search = 'approximate'\n"))
        .write("items.csv", items);
    assert_eq!(find_stage(&project.run_json(&["run"]))["recall"], 1.0);

    let rows = project.read_table(SIMILAR);
    assert_eq!(rows.len(), ITEM_COUNT * LIST_LENGTH);
    assert!(rows.iter().all(|row| row.item_id.0 % 2 == row.similar_id.0 % 2));
    let listed_items: HashSet<ItemId> = rows.iter().map(|row| row.similar_id).collect();
    assert!(listed_items.len() > ITEM_COUNT * 9 / 10);
}
