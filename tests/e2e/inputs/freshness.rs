//! The age of each input's newest event, in `guru status` and the metrics.

use guru_schema::TimestampMicros;

use super::*;

fn format_event(seconds_ago: i64) -> String {
    format!("{EVENTS_HEADER}ann,t1,4,{}\n", TimestampMicros::now().0 / 1_000_000 - seconds_ago)
}

#[test]
fn status_fails_on_each_location_whose_newest_event_is_too_old() {
    let interactions = "items = 'items.csv'\n[pipelines.shop.interactions]\nfile = ['tv', 'web']\n";
    let project = create_project(interactions);
    // One mistyped year does not make the feed fresh.
    project.write("tv/0.csv", format_day(0) + "ann,t2,3,2091-01-01\n");
    project.write("web/0.csv", format_event(7200)).run();

    let inputs = project.run_json(&["status"])["inputs"].clone();
    assert_eq!(inputs[0]["newest_event_at"], "2024-01-01T00:00:59Z");
    assert!((7200..9000).contains(&inputs[1]["age_seconds"].as_u64().unwrap()), "{inputs}");
    let metrics = project.assert_success(&["metrics"]);
    let is_newest_event_sample = |line: &str| {
        line.starts_with("guru_input_newest_event_timestamp_seconds{")
            && line.contains("input=\"tv\"")
            && line.ends_with(" 1704067259")
    };
    assert!(metrics.lines().any(is_newest_event_sample), "{metrics}");

    write_settings(&project, &format!("{interactions}max_age = '36h'"));
    assert_eq!(project.run(), ["ingest_ratings"]);
    let stderr = assert_exit_code(&mut project.build_command(&["status"]), 4, &["in `tv`"]);
    assert!(!stderr.contains("`web`"), "{stderr}");

    // A feed that resumes is fresh from its first event.
    project.write("tv/1.csv", format_event(60)).run();
    project.assert_success(&["status"]);
    let mut command = project.build_command(&["status", "--max-input-age", "1h"]);
    assert_exit_code(&mut command, 4, &["newest event in `web` was 2 hours ago"]);
}

#[test]
fn an_input_without_times_is_never_fresh() {
    let project = create_project("items = 'items.csv'\ninteractions = 'loans.csv'");
    project.write("loans.csv", "user_id,item_id\nann,t1\n").run();
    let mut command = project.build_command(&["status", "--max-input-age", "1h"]);
    assert_exit_code(&mut command, 4, &["`loans.csv` has no event with a time"]);
}
