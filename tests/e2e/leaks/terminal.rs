//! Control characters in stdout and stderr.

use serde_json::{Value, json};

use super::{capture_output, create_project};
use crate::support::Project;

/// C0, DEL, C1 and each kind of bidirectional control.
const CONTROLS: &str = "\u{1b}\u{7}\u{e}\u{7f}\u{9b}\u{61c}\u{200f}\u{202e}\u{2067}";

#[track_caller]
fn assert_no_control_chars(output: &str) {
    assert!(!output.contains(|character| CONTROLS.contains(character)), "{output:?}");
}

/// Creates a project with `CONTROLS` in keys, titles, genres, synopses, column names and the lake's path.
fn create_project_with_control_chars() -> Project {
    let lake = json!(format!("lake{CONTROLS}")).to_string().replace('\u{7f}', "\\u007f");
    let project = create_project(&format!("items = 'items.csv'\nsources = []\nlake = {lake}"));
    let mut items = format!("item_id,title,genres,synopsis,ex{CONTROLS}tra\n");
    for (title, plot) in [
        ("Harbour", "A ferry pilot loses her cargo in a storm at sea"),
        ("Lantern", "A keeper saves a ferry and its cargo in a storm"),
        ("Orchard", "A farmer sends apples to market with a pilot"),
    ] {
        items += &format!("k{CONTROLS}{title},{title} {CONTROLS}Tide,Dra{CONTROLS}ma,");
        items += &format!("{plot} {CONTROLS}today.,\n");
    }
    project.write("items.csv", items);
    project.write("pairs.csv", format!("item_id,other_id\nk{CONTROLS}Harbour,k{CONTROLS}Lantern"));
    project
}

#[test]
fn no_command_prints_control_characters() {
    let project = create_project_with_control_chars();
    for args in [
        &["run", "-v"][..],
        &["run", "--force", "--log-format", "json"],
        &["similar", "Harbour Tide"],
        &["recommend", "Harbour Tide"],
        &["score", "pairs.csv"],
        &["status"],
        &["show"],
        &["plan"],
    ] {
        assert_no_control_chars(&capture_output(&mut project.build_command(args), 0));
        assert_no_control_chars(&capture_output(project.build_command(args).arg("--json"), 0));
    }
}

#[test]
fn json_output_escapes_control_characters_and_keeps_the_value() {
    let project = create_project_with_control_chars();
    project.run();
    let output = project.assert_success(&["score", "pairs.csv", "--json"]);
    assert_no_control_chars(&output);
    let scores: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(scores[0]["item_id"], format!("k{CONTROLS}Harbour"));
}

#[test]
fn errors_print_no_control_characters() {
    let project = Project::new();
    let argument = format!("a{CONTROLS}b");
    assert_no_control_chars(&capture_output(&mut project.build_command(&[&argument]), 2));
    let mut command = project.build_command(&["run", "--config", &argument]);
    assert_no_control_chars(&capture_output(&mut command, 1));
    let output = capture_output(command.args(["--log-format", "json"]), 1);
    assert_no_control_chars(&output);
    let event: Value = serde_json::from_str(&output).unwrap();
    assert!(event["message"].as_str().unwrap().contains(&argument), "{event}");
}
