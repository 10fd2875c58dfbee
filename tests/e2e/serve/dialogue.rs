//! The dialogue's API: several liked items, exclusions and short lists.

use serde_json::Value;

use super::client::Server;
use crate::support::Project;

fn list_keys(picks: &Value) -> Vec<&str> {
    picks.as_array().unwrap().iter().map(|pick| pick["key"].as_str().unwrap()).collect()
}

#[test]
fn api_and_command_line_agree_on_liked_and_excluded_items() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    let path = "/api/dialogue/1?seed=5&stop=true&with=2&with=3";
    let response = server.get_json(path);
    let first_key = list_keys(&response["picks"])[0];

    let response = server.get_json(&format!("{path}&exclude={first_key}"));
    let keys = list_keys(&response["picks"]);
    assert!(keys.len() == 6 && !keys.iter().any(|key| ["1", "2", "3", first_key].contains(key)));
    let command = format!("recommend #1 --with #2 --with #3 --exclude #{first_key} --seed 5");
    assert_eq!(keys, list_keys(&project.run_json(&command.split(' ').collect::<Vec<_>>())));
}

#[test]
fn short_list_is_explained_by_api_and_page() {
    let project = Project::with_sample();
    project.append("sample/movies.csv", "900,Dust Road (1961),Western\n").run();
    let server = Server::start(&project);
    let path = "/dialogue/900?snapshot=1&seed=1&stop=true";
    assert_eq!(server.get_json(&format!("/api{path}"))["shortfall"], "little_evidence");
    assert!(server.get_page(path).contains("there is too little evidence"));
}
