//! Inputs that are directories, globs, lists or URLs, and feeds of events that grow every day.

mod daily;
mod freshness;
mod implicit;
mod locations;
mod remote;

use std::{collections::BTreeMap, ops::Range};

use guru_schema::tables::{KEYS, RATINGS};

use crate::support::{Project, assert_exit_code};

const ITEM_COUNT: usize = 20;
const EVENTS_HEADER: &str = "user_id,item_id,rating,timestamp\n";
/// 2024-01-01T00:00:00Z.
const FIRST_DAY_SECONDS: usize = 1_704_067_200;

/// Creates a project whose `items.csv` lists `t0` to `t19`.
fn create_project(settings: &str) -> Project {
    let project = Project::new();
    write_settings(&project, settings);
    project.write("items.csv", format_items(0..ITEM_COUNT));
    project
}

fn write_settings(project: &Project, settings: &str) {
    project.write("pipelines.toml", format!("[pipelines.shop]\nsources = []\n{settings}"));
}

fn format_items(numbers: Range<usize>) -> String {
    let rows = numbers.map(|number| format!("t{number},Lantern {number},Drama\n"));
    format!("item_id,title,genres\n{}", String::from_iter(rows))
}

/// Returns 60 ratings on `day`. Some repeat the user and the item of another day's.
fn format_day(day: usize) -> String {
    let rows = (0..60).map(|index| {
        let user = (index + day) % 13 + day;
        let item = (index * 7 + day) % ITEM_COUNT;
        let time = FIRST_DAY_SECONDS + day * 86_400 + index;
        format!("u{user},t{item},{},{time}\n", (index + day) % 5 + 1)
    });
    format!("{EVENTS_HEADER}{}", String::from_iter(rows))
}

/// Returns the latest ratings by the keys of their user and item.
fn read_ratings(project: &Project) -> BTreeMap<(String, String), f32> {
    let keys: BTreeMap<i32, String> =
        project.read_table(KEYS).into_iter().map(|row| (row.id, row.key)).collect();
    let get_key = |id: i32| keys.get(&id).cloned().unwrap_or(id.to_string());
    let ratings = project.read_table(RATINGS).into_iter();
    ratings.map(|row| ((get_key(row.user_id.0), get_key(row.item_id.0)), row.rating)).collect()
}

/// Runs the pipeline, and asserts that it succeeds and logs each of `expected_messages`.
#[track_caller]
fn assert_run_logs(project: &Project, expected_messages: &[&str]) -> String {
    assert_exit_code(&mut project.build_command(&["run", "-v"]), 0, expected_messages)
}
