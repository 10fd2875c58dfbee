//! The pages in headless Chromium, driven by the `*_scenarios.py` scripts.

use std::process::Command;

use guru_schema::tables::{FEEDBACK, LABELS, MODEL, SEEN_ITEMS, STUDY_ANSWERS, Verdict::*};

use super::client::Server;
use crate::support::Project;

fn run_script(file_name: &str, arguments: &[&str]) {
    let script = format!("{}/tests/e2e/serve/{file_name}", env!("CARGO_MANIFEST_DIR"));
    let output = Command::new("python3").args(["-B", &script]).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn keyboard_input_stores_feedback_and_labels_that_retrain_the_model() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    let default_model = project.read_table(MODEL);
    run_script("keyboard_scenarios.py", &[&server.url, "first_visit"]);

    let lake = project.open_lake();
    let feedback = lake.read_log(FEEDBACK).unwrap();
    assert_eq!(
        Vec::from_iter(feedback.iter().map(|row| (row.rating, row.seen))),
        [(5, true), (2, false)]
    );
    assert_eq!(lake.read_log(STUDY_ANSWERS).unwrap().len(), 2);
    let labels = lake.read_log(LABELS).unwrap();
    assert_eq!(
        Vec::from_iter(labels.iter().map(|label| label.verdict)),
        [Similar, NotSimilar, NotSure, Similar, Withdrawn, Similar, NotSure, Withdrawn]
    );

    assert!(project.run().contains(&"similar_model".into()));
    let retrained_model = project.read_table(MODEL);
    assert_eq!((default_model[0].labels, retrained_model[0].labels), (0, 2));
    assert!(
        default_model
            .iter()
            .zip(&retrained_model)
            .any(|(before, after)| before.weight != after.weight)
    );
    server.wait_for_snapshot(2);
    run_script("keyboard_scenarios.py", &[&server.url, "second_visit"]);
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn back_reload_double_click_second_tab_and_network_cut_store_each_change_once() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    run_script("saving_scenarios.py", &[&server.url]);

    let lake = project.open_lake();
    let labels = lake.read_log(LABELS).unwrap();
    let mut expected_labels = Vec::from(
        [NotSure, NotSimilar, Similar, Withdrawn, NotSimilar, Similar, NotSure]
            .map(|verdict| ("लक्ष्मी", verdict)),
    );
    expected_labels.extend([("ipek", Similar), ("o'brien", NotSimilar)]);
    assert_eq!(
        Vec::from_iter(labels.iter().map(|row| (&*row.labeller, row.verdict))),
        expected_labels
    );

    let answers = lake.read_log(STUDY_ANSWERS).unwrap();
    assert_eq!(
        Vec::from_iter(answers.iter().map(|row| (row.position, row.rating, row.seen))),
        [(1, 4, true), (1, 5, true), (2, 2, false), (3, 3, false)]
    );
    let feedback = lake.read_log(FEEDBACK).unwrap();
    assert_eq!(
        Vec::from_iter(feedback.iter().map(|row| (row.rating, row.seen))),
        [(5, false), (2, true), (3, false)]
    );
    assert_eq!(lake.read_log(SEEN_ITEMS).unwrap().len(), 1);
}
