//! A directory of events, and a catalogue, that change between runs.

use std::fs;

use guru_schema::tables::{
    EVENT_FILES, EVENTS, KEYS, KeyKind, RATING_TOTALS, RATINGS, REJECTS, WITHDRAWN_ITEMS,
};

use super::*;

const SETTINGS: &str = "items = 'items.csv'\ninteractions = 'events'\n";

fn create_feed(days: Range<usize>) -> Project {
    let project = create_project(SETTINGS);
    for day in days {
        project.write(&format!("events/{day:02}.csv"), format_day(day));
    }
    project
}

/// Asserts that a first run on the project's inputs gives the same ratings, users and rejects.
#[track_caller]
fn assert_equals_fresh_ingest(project: &Project) {
    let fresh_project = Project::new();
    let entries = fs::read_dir(project.resolve_path("events")).unwrap();
    let event_paths =
        entries.map(|entry| format!("events/{}", entry.unwrap().file_name().display()));
    for path in event_paths.chain(["pipelines.toml".into(), "items.csv".into()]) {
        fresh_project.write(&path, fs::read(project.resolve_path(&path)).unwrap());
    }
    fresh_project.run();

    let read_users = |project: &Project| {
        Vec::from_iter(project.read_table(KEYS).into_iter().filter(|key| key.kind == KeyKind::User))
    };
    assert_eq!(project.read_table(RATINGS), fresh_project.read_table(RATINGS));
    assert_eq!(project.read_table(REJECTS), fresh_project.read_table(REJECTS));
    assert_eq!(read_users(project), read_users(&fresh_project));
}

#[test]
fn new_late_rewritten_and_deleted_files_give_a_fresh_ingests_rows() {
    for feedback in ["feedback = 'explicit'", "feedback = 'implicit', half_life = '3d'"] {
        let project = create_feed(1..9);
        let interactions = format!("interactions = {{ file = 'events', {feedback} }}");
        write_settings(&project, &format!("items = 'items.csv'\n{interactions}"));
        project.append("events/02.csv", "u1,t1,much,0\n");
        assert_run_logs(&project, &["read 8 of 8 files"]);

        project.write("events/09.csv", format_day(9)).write("events/10.csv.tmp", "user_id,it");
        assert_run_logs(&project, &["read 1 of 9 files"]);
        assert_eq!(project.read_table(REJECTS)[0].file, "events/02.csv");
        assert_equals_fresh_ingest(&project);

        project.write("events/00.csv", format_day(0));
        project.write("events/02.csv", format_day(2).replace(",5,", ",2,"));
        fs::remove_file(project.resolve_path("events/09.csv")).unwrap();
        assert_run_logs(&project, &["read 2 of 9 files", "events/09.csv, are gone"]);
        assert_eq!(project.read_table(EVENTS).len(), 9 * 60);
        assert_equals_fresh_ingest(&project);
        assert_eq!(project.run(), [""; 0]);
    }
}

/// Runs the pipeline, asserts that it gives a fresh ingest's rows, and returns whether it updated
/// the previous ratings instead of combining all events.
#[track_caller]
fn run_and_check_update(project: &Project) -> bool {
    let log = assert_run_logs(project, &[]);
    assert_equals_fresh_ingest(project);
    log.contains("added the new events of")
}

/// Returns viewings by three users: too short to count alone, fractional, whole, and very long.
fn format_viewings(day: usize) -> String {
    let time = FIRST_DAY_SECONDS + day * 86_400;
    let amounts = ["0.0625", "1.3", if day.is_multiple_of(2) { "0.5" } else { "2" }, "30000000"];
    let rows =
        amounts.iter().enumerate().map(|(item, amount)| format!("ann,t{item},{amount},{time}\n"));
    format_day(day) + &String::from_iter(rows)
}

#[test]
fn new_days_and_catalogue_changes_update_the_ratings_to_a_fresh_ingests_rows() {
    for (feedback, is_incremental) in [("explicit", false), ("explicit", true), ("implicit", false)]
    {
        let format_events = if feedback == "implicit" { format_viewings } else { format_day };
        let project = create_project(&format!(
            "items = 'items.csv'\ninteractions = {{ file = 'events', feedback = '{feedback}' }}\n\
             incremental.enabled = {is_incremental}\n"
        ));
        let write_day = |day| project.write(&format!("events/{day:02}.csv"), format_events(day));
        write_day(1).append("events/01.csv", "bob,t20,4,0\n").run();

        write_day(3);
        assert!(run_and_check_update(&project), "{feedback}: a new day");
        // A build that was not published is updated too.
        write_day(4).assert_success(&["run", "--to", "ingest_ratings"]);
        write_day(2);
        assert!(run_and_check_update(&project), "{feedback}: a late day");

        write_day(5).write("items.csv", format_items(1..ITEM_COUNT + 1));
        assert!(run_and_check_update(&project), "{feedback}: a withdrawn and a new item");
        write_day(6).write("items.csv", format_items(0..ITEM_COUNT + 1));
        assert!(run_and_check_update(&project), "{feedback}: a returned item");
    }
}

#[test]
fn the_run_after_an_erasure_updates_the_ratings_to_a_full_builds_rows() {
    let project = create_project(
        "items = 'items.csv'\ninteractions = { file = 'events', feedback = 'implicit' }",
    );
    project.write("events/00.csv", format_viewings(0)).run();
    project.assert_success(&["erase", "--user", "ann"]);
    project.write("events/01.csv", format_viewings(1));
    assert_run_logs(&project, &["added the new events of"]);
    assert_eq!(project.read_table(RATING_TOTALS), []);

    let ratings = project.read_table(RATINGS);
    let log = assert_exit_code(&mut project.build_command(&["run", "--force"]), 0, &[]);
    assert!(!log.contains("added the new events of"), "{log}");
    assert_eq!(project.read_table(RATINGS), ratings);
}

#[test]
fn a_day_that_changes_the_typical_amount_or_needs_an_estimate_combines_all_events() {
    for (settings, value) in [("feedback = 'implicit'", 100), ("unrated = [0]", 0)] {
        let project = create_feed(0..1);
        write_settings(
            &project,
            &format!("items = 'items.csv'\ninteractions = {{ file = 'events', {settings} }}"),
        );
        project.run();
        project.write(
            "events/01.csv",
            format_day(1)
                .replace(",5,", &format!(",{value},"))
                .replace(",4,", &format!(",{value},")),
        );
        assert!(!run_and_check_update(&project), "{settings}");
    }
}

#[test]
fn the_last_file_wins_among_ratings_with_equal_times() {
    let project = create_project(SETTINGS);
    project.write("events/b.csv", "user_id,item_id,rating\nann,t1,2\n").run();
    project.write("events/a.csv", "rating,item_id,user_id\n5,t1,ann\n4,t2,ann\n").run();
    assert_eq!(Vec::from_iter(read_ratings(&project).into_values()), [2.0, 4.0]);
    project.write("events/c.csv", "user_id,item_id,rating\nann,t1,3\n").run();
    assert_eq!(Vec::from_iter(read_ratings(&project).into_values()), [3.0, 4.0]);
}

#[test]
fn events_of_a_withdrawn_item_are_skipped_and_return_with_it() {
    let project = create_feed(0..3);
    let popular_rows = (0..100).map(|user| format!("fan{user},t0,5,0\n"));
    project.write("events/03.csv", format!("{EVENTS_HEADER}{}", String::from_iter(popular_rows)));
    project.run();
    let all_ratings = read_ratings(&project);

    project.write("items.csv", format_items(1..ITEM_COUNT));
    assert_run_logs(&project, &["read 0 of 4 files", "skipped 109 of 280", "left the catalogue"]);
    assert_eq!(project.read_table(WITHDRAWN_ITEMS).len(), 1);
    assert_eq!(project.read_table(REJECTS), []);
    assert!(read_ratings(&project).keys().eq(all_ratings.keys().filter(|(_, item)| item != "t0")));
    assert_eq!(project.run_json(&["status"])["inputs"][0]["skipped_events"], 109);

    project.write("items.csv", format_items(0..ITEM_COUNT));
    assert_run_logs(&project, &["read 0 of 4 files"]);
    assert_eq!(read_ratings(&project), all_ratings);
}

#[test]
fn events_that_precede_their_item_count_once_it_is_listed() {
    let project = create_feed(0..3);
    project.append("events/01.csv", "ann,t20,5,0\nbob,t20,4,0\nann,t99,4,0\n").run();
    let files = project.read_table(EVENT_FILES);
    assert_eq!(Vec::from_iter(files.iter().map(|file| file.unknown_events)), [0, 3, 0]);

    project.write("items.csv", format_items(0..ITEM_COUNT + 1));
    assert_run_logs(&project, &["read 1 of 3 files"]);
    assert_eq!(read_ratings(&project)[&("bob".into(), "t20".into())], 4.0);
    assert_equals_fresh_ingest(&project);
}

#[test]
fn a_wrong_key_column_fails_in_the_first_run_and_in_one_new_file() {
    let swapped_day = format_day(3).replace("user_id,item_id", "item_id,user_id");
    let expected = ["03.csv, line 2", "item `u6` is not in the catalogue", "60 of 60 events"];
    let project = create_feed(0..3);
    project.write("events/03.csv", &swapped_day).assert_failure(&["run"], &expected);
    project.write("events/03.csv", format_day(3)).run();
    project.write("events/03.csv", &swapped_day).assert_failure(&["run"], &expected);

    project.write("events/03.csv", format_day(3));
    project.write("items.csv", format_items(0..ITEM_COUNT).replace("\nt", "\nsku"));
    project.assert_failure(&["run"], &["none of its 240 events"]);
    assert_eq!(project.list_snapshots(), [1]);
}

#[test]
fn a_file_without_the_others_rating_column_fails() {
    let project = create_feed(0..1);
    project.write("events/01.csv", "user_id,item_id\nann,t1\n");
    project.assert_failure(&["run"], &["events/01.csv: there is no `rating` column"]);
}

#[test]
fn an_outlier_in_a_short_file_is_skipped() {
    let project = create_feed(0..2);
    project.write("events/02.csv", format!("{EVENTS_HEADER}ann,t1,45,0\n"));
    assert_run_logs(&project, &["skipped 1 ratings that are not from 1 to 5"]);
    assert!(project.read_table(RATINGS).iter().all(|row| row.rating <= 5.0));
}

#[test]
fn the_audit_of_a_lost_history_advises_restoring_it() {
    let project = create_feed(0..5);
    project.run();
    write_settings(&project, "items = 'items.csv'\ninteractions = 'events/04.csv'\n");
    let expected = ["ratings went from", "Restore the missing rows or files"];
    let stderr = assert_exit_code(&mut project.build_command(&["run"]), 3, &expected);
    assert!(!stderr.contains("--accept"), "{stderr}");
}
