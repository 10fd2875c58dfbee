//! The pages of an item, of a pair and of families.

use std::collections::BTreeSet;

use guru_schema::tables::{FAMILIES, RATINGS};
use serde_json::json;

use super::{assert_contains_all, extract_text, read_page_text};
use crate::{
    serve::client::{Server, extract_attribute_values},
    support::Project,
};

/// Returns the text of `page` that is visible before any spoiler warning is opened.
fn extract_unwarned_text(page: &str) -> String {
    let parts = page.split("</details>");
    extract_text(&String::from_iter(
        parts.filter_map(|part| part.split("<details class=\"spoiler\"").next()),
    ))
}

#[test]
fn pair_page_says_what_is_shared_and_hides_spoilers() {
    let project = Project::with_sample();
    for imdb_id in ["tt0107290", "tt0119567"] {
        let keywords = ["dinosaur", "villain eaten"];
        let record = json!({"imdb_id": imdb_id, "source": "tags", "keywords": keywords});
        project.append("sample/records.jsonl", &format!("{record}\n"));
    }
    project.run();
    let ratings = project.read_table(RATINGS);
    let count_shared_users = |min_rating: f32| {
        let [users, other_users] = [1, 2].map(|id| {
            let rows = ratings.iter().filter(|row| row.item_id.0 == id && row.rating >= min_rating);
            BTreeSet::from_iter(rows.map(|row| row.user_id))
        });
        users.intersection(&other_users).count()
    };
    let [user_count, fan_count] = [0.0, 3.5].map(count_shared_users);

    let server = Server::start(&project);
    let page = server.get_page("/items/1/like/2");
    assert_contains_all(
        &extract_unwarned_text(&page),
        &[
            "Story Both are about dinosaurs",
            "Keywords in common: dinosaur.",
            "Both mention Ian Malcolm.",
            "Words of the synopses +",
            "Origins Genres Action, Adventure and Science Fiction Directors Steven Spielberg",
            "Stars Jeff Goldblum Writers David Koepp Year 1993 and 1997 MPAA rating PG-13",
            &format!(
                "Audience {user_count} people rated both, and {fan_count} of them liked both."
            ),
        ],
    );
    for page in [page, server.get_page("/items/1")] {
        assert!(page.contains("villain eaten"));
        assert!(!extract_unwarned_text(&page).contains("villain"), "{page}");
    }

    for path in ["/items/1", "/items/1/like/2", "/families", "/families/text/1", "/lake"] {
        let text = read_page_text(&server, path);
        assert!(
            text.contains("Story") && !text.contains("Text") && !text.contains("Provenance"),
            "{text}"
        );
    }
}

#[test]
fn families_are_browsed_filtered_and_searched_by_name() {
    let project = Project::with_published_sample();
    let families = project.read_table(FAMILIES);
    let server = Server::start(&project);
    let list_names = |page: &str| -> Vec<(String, String)> {
        let find_family = |path: &str| {
            let mut rows = families.iter();
            let family = rows.find(|row| path == format!("{}/{}", row.rationale, row.seed_id));
            family.map(|row| (row.rationale.to_string(), row.name.clone().unwrap())).unwrap()
        };
        extract_attribute_values(page, "href=\"/families/").into_iter().map(find_family).collect()
    };

    let mut names = Vec::new();
    for page_index in 0.. {
        let page = server.get_page(&format!("/families?page={page_index}"));
        names.extend(list_names(&page));
        if !page.contains(r#"rel="next""#) {
            break;
        }
    }
    names.sort();
    let canonical_families =
        families.iter().filter(|row| row.canonical_seed_id == Some(row.seed_id));
    let expected_names: BTreeSet<_> = canonical_families
        .map(|row| (row.rationale.to_string(), row.name.clone().unwrap()))
        .collect();
    assert_eq!(names, Vec::from_iter(expected_names));

    let matches = list_names(&server.get_page("/families?q=Dinosaur+films&rationale=text"));
    let is_match =
        |(rationale, name): &(String, String)| rationale == "text" && name.contains("dinosaur");
    assert!(!matches.is_empty() && matches.iter().all(is_match), "{matches:?}");
    assert_contains_all(
        &read_page_text(&server, "/families?q=zzz&page=99"),
        &["No family has a name"],
    );
    server.get("/families?rationale=colour").assert_error(404, "is not a rationale");
}

#[test]
fn item_page_says_why_data_is_missing() {
    let project = Project::with_sample();
    project.append("sample/movies.csv", "900,Unknown Reel (1950),(no genres listed)\n").run();
    assert_contains_all(
        &read_page_text(&Server::start(&project), "/items/900"),
        &[
            "No source has a synopsis. See why",
            "Unknown Genres, Directors",
            "Story No family: the film has no synopsis.",
            "Audience No family: nobody has rated the film.",
            "Sample No record The input files have no row for the film",
        ],
    );
}

#[test]
fn pages_speak_of_borrowing_with_implicit_feedback() {
    let project = crate::files::publish_books_example();
    let server = Server::start(&project);
    let items_page = server.get_page("/items");
    let item_path =
        format!("/items/{}", extract_attribute_values(&items_page, r#"<a href="/items/"#)[0]);
    let item_page = server.get_page(&item_path);
    let other_id = extract_attribute_values(&item_page, "/like/")[0];
    let pair_path = format!("{item_path}/like/{other_id}");

    assert_contains_all(&extract_text(&item_page), &["borrowed by"]);
    assert_contains_all(&read_page_text(&server, &pair_path), &["people borrowed both."]);
    for path in [&item_path, &pair_path, "/families"] {
        let text = read_page_text(&server, path);
        assert!([" liked", " rated", " rating"].iter().all(|word| !text.contains(word)), "{text}");
    }
    assert_contains_all(&read_page_text(&server, "/lake"), &["Books", "Interactions"]);
}
