//! Users' keys in errors about the interactions file.

use guru_schema::tables::REJECTS;

use super::{SECRET, assert_not_in_lake, capture_output, create_project, search_lake};
use crate::support::Project;

const SETTINGS: &str = "items = 'items.csv'\ninteractions = 'ratings.csv'\nsources = []";

#[test]
fn a_cell_in_an_error_is_printed_but_not_stored_in_runs() {
    for ratings in [
        // The key is parsed as an item id, a rating, a timestamp and a column name, respectively.
        "user_id,item_id,rating\n1,hunter2@example.org,4\n",
        "user_id,item_id,rating\n1,1,ann`hunter2\n",
        "user_id,item_id,rating,timestamp\n1,1,4,hunter2\n",
        "hunter2,1,4\nann,2,5\n",
    ] {
        let project = create_project(SETTINGS);
        project.write("ratings.csv", ratings).assert_failure(&["run"], &["ratings.csv", SECRET]);
        assert_not_in_lake(&project, SECRET);
        let runs = project.run_json(&["runs"]);
        assert!(runs[0]["error"].as_str().unwrap().contains("ratings.csv"), "{runs}");
    }
}

#[test]
fn the_rejects_table_does_not_quote_the_user_column() {
    let project = Project::with_sample();
    project.append("sample/ratings.csv", "hunter2@example.org,1,4,0\n");
    let output = capture_output(&mut project.build_command(&["run"]), 0);
    assert!(output.contains(SECRET), "{output}");
    assert_not_in_lake(&project, SECRET);
    assert!(project.read_table(REJECTS)[0].reason.starts_with("userId"));
}

#[test]
fn gc_removes_a_key_that_was_deleted_from_the_input() {
    let project = create_project(SETTINGS);
    let ratings = "user_id,item_id,rating\nann,1,4\nann,2,3\nbob,1,5\nbob,3,2\ncy,2,4\ncy,3,3\n";
    project.write("ratings.csv", format!("{ratings}hunter2,1,4\n1,hunter2,4\n")).run();
    assert!(!search_lake(&project, SECRET).is_empty());
    project.write("ratings.csv", ratings).assert_success(&["run", "--accept", "rows"]);
    project.assert_success(&["gc", "--keep", "1", "--grace", "0s"]);
    assert_not_in_lake(&project, SECRET);
}
