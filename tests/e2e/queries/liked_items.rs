//! `--with` and `--exclude`.

use super::*;
use crate::serve::client::Server;

#[test]
fn excluded_items_are_replaced_by_the_next_ones() {
    let project = publish_library();
    let keys = list_similar_keys(&project, 20, &["-n", "40"]);
    // More exclusions than the stored list can make up for.
    let flags: Vec<String> = keys[..15].iter().map(|key| format!("--exclude=#{key}")).collect();
    let flags: Vec<&str> = flags.iter().map(String::as_str).collect();
    assert_eq!(list_similar_keys(&project, 20, &flags[..2]), keys[2..12]);
    assert_eq!(list_similar_keys(&project, 20, &flags), keys[15..25]);
    project.assert_failure(&["similar", "book-20", "--exclude", "zebra"], &["--exclude", "zebra"]);
}

#[test]
fn several_liked_items_give_one_list_in_any_order() {
    let project = publish_library();
    let find_index = |key: &String| (0..BOOK_COUNT).find(|&index| get_key(index) == *key).unwrap();
    let keys = list_similar_keys(&project, 20, &["--with", "book-21", "-n", "20"]);
    let mut subjects: Vec<usize> = keys.iter().map(|key| find_index(key) % 4).collect();
    subjects.sort_unstable();
    subjects.dedup();
    assert_eq!((keys.len(), subjects), (20, vec![0, 1]));
    assert!(!keys.contains(&get_key(20)) && !keys.contains(&get_key(21)));
    assert_eq!(list_similar_keys(&project, 21, &["--with", "book-20", "-n", "20"]), keys);
    assert_eq!(
        list_similar_keys(&project, 20, &["--with", "book-20"]),
        list_similar_keys(&project, 20, &[])
    );

    let server = Server::start(&project);
    let path =
        format!("/api/items/book-20/similar?with=book-21&with={}&exclude=book-24", encode_key(5));
    let args =
        ["similar", "book-20", "--with", "book-21", "--with", &get_key(5), "--exclude", "book-24"];
    assert_eq!(server.get_json(&path)["items"], project.run_json(&args));
    server.get("/api/items/book-20/similar?with=zebra").assert_error(404, "has no book zebra");
}
