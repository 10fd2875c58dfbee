//! `guru recommend`: the ranker's floor, several liked items, exclusions and short lists.

use serde_json::Value;

use super::{collect_column, publish_sample};
use crate::support::Project;

fn list_titles(project: &Project, args: &[&str]) -> Vec<String> {
    collect_column(&project.run_json(&[&["recommend"], args].concat()), "title")
}

#[test]
fn picks_without_questions_follow_the_ranker() {
    let project = publish_sample("");
    for starter in ["jurassic park", "pretty woman", "the godfather"] {
        let ranking = collect_column(&project.run_json(&["similar", starter, "-n", "30"]), "title");
        for seed in ["1", "2", "3"] {
            let ranks: Option<Vec<usize>> = list_titles(&project, &[starter, "--seed", seed])
                .iter()
                .map(|title| ranking.iter().position(|other| other == title))
                .collect();
            assert!(ranks.as_ref().is_some_and(|ranks| ranks.is_sorted()), "{starter}: {ranks:?}");
        }
    }
}

#[test]
fn liked_and_excluded_items_are_not_picked() {
    let project = publish_sample("");
    let alone = list_titles(&project, &["alien", "--seed", "1"]);
    assert!(alone.contains(&"Aliens".into()), "{alone:?}");

    let together =
        list_titles(&project, &["alien", "--with", "aliens", "--with", "jaws", "--seed", "1"]);
    assert_eq!(together.len(), 6);
    assert!(!together.iter().any(|title| ["Alien", "Aliens", "Jaws"].contains(&title.as_str())));
    assert_eq!(list_titles(&project, &["alien", "--with", "alien", "--seed", "1"]), alone);
    assert!(
        project
            .assert_success(&["recommend", "--with", "alien", "--with", "jaws"])
            .starts_with("If you enjoyed Alien (1979) and Jaws (1975):")
    );

    let picks = project.run_json(&["recommend", "alien", "--seed", "1"]);
    let keys = collect_column(&picks, "key");
    assert_eq!(keys, collect_column(&picks, "item_id"));
    let second_id = format!("#{}", keys[1]);
    let remaining = list_titles(
        &project,
        &["alien", "--exclude", &alone[0], "--exclude", &second_id, "--seed", "1"],
    );
    assert!(remaining.len() == 6 && !remaining.iter().any(|title| alone[..2].contains(title)));
    project.assert_failure(&["recommend", "alien", "--with", "zzzzzz"], &["--with", "zzzzzz"]);
}

#[test]
fn only_available_items_are_picked() {
    for preset in ["", "preset = \"paper\"\n"] {
        let project = Project::with_sample();
        let rows: String = (2..150).step_by(2).map(|id| format!("{id}\n")).collect();
        project
            .write("available.csv", format!("item_id\n{rows}"))
            .append("pipelines.toml", &format!("available = \"available.csv\"\n{preset}"))
            .run();
        for args in [&["recommend", "#1"][..], &["recommend", "#1", "--with", "#3"]] {
            let ids = collect_column(&project.run_json(args), "item_id");
            let is_available = |id: &String| id.parse::<u32>().unwrap().is_multiple_of(2);
            assert!(!ids.is_empty() && ids.iter().all(is_available), "{preset}{args:?}: {ids:?}");
        }
    }
}

#[test]
fn starter_with_little_evidence_gets_fewer_picks_and_a_notice() {
    let project = Project::with_sample();
    project.append("sample/movies.csv", "900,Dust Road (1961),Western\n").run();
    let output = project.build_command(&["recommend", "dust road", "--json"]).output().unwrap();
    let picks: Vec<Value> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(picks.len(), 4);
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert!(
        stderr.contains("too little evidence that anything else is like Dust Road"),
        "{stderr}"
    );
}
