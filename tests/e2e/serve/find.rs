//! The Find pages: wishes, rejected picks, and the ratings of picks.

use guru_schema::tables::{FEEDBACK, SEEN_ITEMS};
use serde_json::json;

use super::client::{Server, extract_attribute_values};
use crate::support::Project;

const PICKS_PATH: &str = "/dialogue/1?snapshot=1&seed=3&answers=any&stop=true";

fn list_picks(page: &str) -> Vec<&str> {
    extract_attribute_values(page, r#"name="item_id" value=""#)
}

#[test]
fn feedback_is_stored_once_with_its_dialogue_and_the_latest_rating_counts() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    let redirect = server.get("/dialogue/1/answer?snapshot=1&seed=3&answers=&utm_source=mail");
    assert_eq!(redirect.header("location"), "/dialogue/1?snapshot=1&seed=3&answers=any");
    let page = server.get_page(PICKS_PATH);
    let pick = list_picks(&page)[0];
    let post_fields = |item, fields: &[(&str, &str)]| {
        server.post_form(PICKS_PATH, &[&[("item_id", item)], fields].concat())
    };
    post_fields("1", &[("rating", "5")]).assert_error(400, "did not recommend");
    for fields in [&[("seen", "true")], &[("rating", "1")], &[("rating", "4")], &[("seen", "true")]]
    {
        assert_eq!([post_fields(pick, fields).status, post_fields(pick, fields).status], [303; 2]);
    }

    let lake = project.open_lake();
    assert_eq!(
        Vec::from_iter(lake.read_log(SEEN_ITEMS).unwrap().iter().map(|row| row.seen)),
        [true]
    );
    let rows = lake.read_log(FEEDBACK).unwrap();
    let ratings = Vec::from_iter(rows.iter().map(|row| (row.rating, row.seen)));
    assert_eq!(ratings, [(1, false), (4, false), (4, true)]);
    assert_eq!((rows[2].dialogue, rows[2].item_id.to_string().as_str()), (3, pick));
    assert!(rows[2].answers[0].ends_with("? No preference"));
    assert_eq!(
        project.run_json(&["evaluate"])["people"]["feedback"],
        json!({ "people": 1, "ratings": 1, "mean": 4.0, "interval": null })
    );
    let other_page = Server::start(&project).get_page(PICKS_PATH);
    assert!(other_page.contains(r#"data-key="4" aria-pressed="true""#), "{other_page}");
}

#[test]
fn rejected_pick_is_replaced_and_the_answers_keep_their_questions() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    let mut path = PICKS_PATH.to_owned();
    let first_page = server.get_page(&path);
    let get_turn = |page: &str| {
        let turns = page.split(r#"class="turns""#).nth(1).unwrap();
        turns.split("<a ").next().unwrap().to_owned()
    };
    let mut page = first_page.clone();
    for _ in 0..3 {
        let picks = list_picks(&page);
        path.push_str(&format!("&exclude={}", picks[0]));
        let next_page = server.get_page(&path);
        let next_picks = list_picks(&next_page);
        assert_eq!(next_picks[1..], picks[1..]);
        assert!(!picks.contains(&next_picks[0]) && next_picks[0] != list_picks(&first_page)[0]);
        assert_eq!(get_turn(&next_page), get_turn(&first_page));
        page = next_page;
    }
}

#[test]
fn wish_restricts_the_picks_or_searches_alone() {
    let project = Project::with_published_sample();
    let server = Server::start(&project);
    let list_keys = |path: &str, field: &str| -> Vec<String> {
        let response = server.get_json(path);
        let items = response[field].as_array().unwrap().iter();
        items.map(|item| item["key"].as_str().unwrap().into()).collect()
    };
    let horror_keys = list_keys("/api/search/text?q=horror&n=100", "items");
    let picks_path = "/api/dialogue/1?seed=1&stop=true&wish=";
    let horror_picks = list_keys(&format!("{picks_path}horror"), "picks");
    assert!(!horror_picks.is_empty() && horror_picks.iter().all(|key| horror_keys.contains(key)));
    let other_picks = list_keys(&format!("{picks_path}no+horror"), "picks");
    assert!(other_picks.len() >= 4 && !other_picks.iter().any(|key| horror_keys.contains(key)));
    assert_eq!(list_keys(&format!("{picks_path}xyzzy"), "picks"), [""; 0]);

    let page = server.get_page(&format!("/find?wish=horror&exclude={}", horror_keys[0]));
    assert_eq!(extract_attribute_values(&page, r#"<h2><a href="/items/"#)[..3], horror_keys[1..4]);
    assert!(server.get_page("/find?wish=xyzzy").contains("No film matches"));
    let redirect = server.get("/find?with=2&with=3&with=2&wish=a+%26+b");
    assert_eq!(redirect.header("location"), "/dialogue/2?wish=a+%26+b&with=3");
}
