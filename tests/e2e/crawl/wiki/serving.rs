//! `guru serve` on a lake that has no input file and no ratings, only a wiki's articles.

use super::{
    project::{ALL_FILMS, WikiProject, load_films},
    servers::Wiki,
    start_wiki,
};
use crate::serve::{
    client::Server,
    pages::{assert_contains_all, fetch_all_page_types, read_page_text},
};

pub fn every_page_is_served_from_a_crawled_lake<W: Wiki>() {
    let mut films = load_films(20);
    films[19].plot.clear();
    let wiki: W = start_wiki(&films);
    let project = WikiProject::new(wiki.get_base_url(), ALL_FILMS);
    project.run();
    let item_ids = project.read_item_ids();
    let [item_id, other_id, plotless_id] =
        [0, 1, 19].map(|index| item_ids[&films[index].format_article_title()].to_string());

    let server = Server::start(&project);
    fetch_all_page_types(&server, &item_id, &other_id);
    let item_path = format!("/items/{item_id}");
    assert!(server.get_page(&item_path).contains(&format!("href=\"{}", wiki.get_base_url())));
    assert_contains_all(
        &read_page_text(&server, &item_path),
        &["From Wikipedia · CC BY-SA", "Wikipedia Synopsis"],
    );
    assert_contains_all(
        &read_page_text(&server, &format!("{item_path}/like/{other_id}")),
        &["Directors Steven Spielberg", "Nobody has rated Jurassic Park."],
    );
    assert_contains_all(
        &read_page_text(&server, &format!("/items/{plotless_id}")),
        &["No source has a synopsis", "No synopsis The record has no text"],
    );
    assert_contains_all(&read_page_text(&server, "/lake"), &["Wikipedia working"]);
}
