//! The week of `examples/streaming`, on the S3 test server.

use std::{collections::BTreeSet, fs, path::Path};

use guru_lake::{Lake, Location, Snapshot};
use guru_schema::{
    UserId,
    tables::{EVENTS, KEYS, RATINGS, REJECTS, UNAVAILABLE, WITHDRAWN_ITEMS},
};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    analyst::{capture_stdout, create_command},
    s3::move_to_s3,
    support::Project,
};

const EXAMPLE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/streaming");
const ERASED_KEY: &str = "account-042";
const GENRE_COUNT: usize = 5;
const VIEWINGS_PER_DAY: usize = 1500;

/// Prints one night's inputs and export, as a consumer without guru reads them.
const READ_BUCKET_SCRIPT: &str = r#"
import json, sys
import polars as pl
root = sys.argv[1]
print(json.dumps({
    "catalogue": pl.scan_csv(f"{root}/feeds/catalogue.csv").collect()["sku"].to_list(),
    "available": pl.scan_csv(f"{root}/feeds/available.csv").collect()["sku"].to_list(),
    "pairs": pl.read_parquet(f"{root}/out/similar.parquet").select("key", "similar_key").rows(),
    "delta_item_count": pl.read_delta(f"{root}/lake/tables/items").height,
}))"#;

#[derive(Deserialize)]
struct Night {
    catalogue: BTreeSet<String>,
    available: BTreeSet<String>,
    pairs: Vec<(String, String)>,
    delta_item_count: usize,
}

fn get_genre(key: &str) -> usize {
    key.trim_start_matches("SKU-").parse::<usize>().unwrap() % GENRE_COUNT
}

/// Asserts that every title has ten available titles, which are mostly of its genre.
fn check_export(night: &Night, day: usize) {
    let keys: BTreeSet<String> = night.pairs.iter().map(|(key, _)| key.clone()).collect();
    assert_eq!(keys, night.catalogue, "day {day}");
    assert_eq!(night.pairs.len(), 10 * keys.len(), "day {day}");
    assert!(night.pairs.iter().all(|(_, key)| night.available.contains(key)), "day {day}");
    let same_genre_count = night.pairs.iter().filter(|(a, b)| get_genre(a) == get_genre(b)).count();
    assert!(same_genre_count * 10 >= night.pairs.len() * 9, "day {day}: {same_genre_count}");
}

fn find_user(snapshot: &Snapshot, key: &str) -> Option<UserId> {
    snapshot.read(KEYS).unwrap().iter().find(|row| row.key == key).map(|row| UserId(row.id))
}

fn assert_erased(lake: &Lake, user_id: UserId) {
    for snapshot in lake.list_snapshots().unwrap() {
        assert_eq!(find_user(&snapshot, ERASED_KEY), None);
        assert!(snapshot.read(EVENTS).unwrap().iter().all(|row| row.user_id != user_id));
        assert!(snapshot.read(RATINGS).unwrap().iter().all(|row| row.user_id != user_id));
    }
}

#[test]
#[ignore = "needs Python with polars and deltalake, and an S3 server"]
fn week_runs_from_the_config_file_alone() {
    let project = Project::new();
    let lake_url = move_to_s3(project.write("pipelines.toml", ""));
    let root = lake_url.trim_end_matches("/lake");
    let lake = Lake::open(Location::parse(&lake_url, Path::new("")).unwrap()).unwrap();
    let config = fs::read_to_string(format!("{EXAMPLE_DIRECTORY}/pipelines.toml")).unwrap();
    project.write("pipelines.toml", config.replace("s3://my-bucket", root));
    let run_python = |args: &[&str]| capture_stdout(&mut create_command(&project, "python", args));

    let mut erased_user = None;
    for day in 1..=7 {
        let generator = format!("{EXAMPLE_DIRECTORY}/generate_day.py");
        run_python(&[&generator, &day.to_string(), &format!("{root}/feeds")]);
        project.run();
        let snapshot = lake.latest().unwrap();
        assert_eq!(snapshot.read(REJECTS).unwrap(), []);
        let withdrawn_count = snapshot.read(WITHDRAWN_ITEMS).unwrap().len();
        assert_eq!(withdrawn_count, if day >= 5 { 10 } else { 0 });
        if day == 1 {
            project.assert_failure(&["status"], &["stale", "feeds/viewings"]);
        }
        if day < 6 {
            assert_eq!(snapshot.read(EVENTS).unwrap().len(), day * VIEWINGS_PER_DAY);
        } else if day == 6 {
            erased_user = find_user(&snapshot, ERASED_KEY);
            project.assert_success(&["erase", "--user", ERASED_KEY]);
        }
        if day >= 6 {
            assert_erased(&lake, erased_user.unwrap());
        }

        let output = format!("{root}/out/similar.parquet");
        project.assert_success(&["export", "similar", "--output", &output]);
        let night: Night =
            serde_json::from_str(&run_python(&["-c", READ_BUCKET_SCRIPT, root])).unwrap();
        check_export(&night, day);
        assert_eq!(night.delta_item_count, night.catalogue.len());
        let unavailable_count = lake.latest().unwrap().read(UNAVAILABLE).unwrap().len();
        assert_eq!(unavailable_count, night.catalogue.len() - night.available.len());
        assert_eq!(unavailable_count * 4 > night.catalogue.len(), day >= 4);
    }

    assert_eq!(project.run(), Vec::<String>::new());
    project.assert_success(&["status"]);
    project.assert_success(&["verify", "--all"]);
    assert_eq!(project.run_json(&["diff", "--item", "SKU-0002"])["item"]["key"], "SKU-0002");
    let newest_title = &project.run_json(&["family", "SKU-0217", "--rationale", "embedding"])[0];
    let members = newest_title["members"].as_array().unwrap();
    assert!(members.iter().all(|member| get_genre(member["key"].as_str().unwrap()) == 2));

    let lineage = fs::read_to_string(project.resolve_path("lineage.jsonl")).unwrap();
    let events: Vec<Value> = lineage.lines().map(|line| line.parse().unwrap()).collect();
    assert!(events.iter().all(|event| event["eventType"] != "FAIL"));
    assert!(lineage.contains("feeds/viewings") && !lineage.contains(ERASED_KEY));
}
