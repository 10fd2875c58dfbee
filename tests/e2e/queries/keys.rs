//! Keys beside item ids, and in place of them.

use std::collections::BTreeMap;

use guru_schema::tables::{ITEMS, LABELS};
use serde_json::json;

use super::*;
use crate::serve::client::Server;

/// Returns each book's key by its item id. The titles link the two, so `keys` is not read.
fn read_expected_keys(project: &Project) -> BTreeMap<i64, String> {
    let keys_by_title: BTreeMap<_, _> =
        (0..BOOK_COUNT).map(|index| (get_title(index), get_key(index))).collect();
    let items = project.read_table(ITEMS).into_iter();
    items.map(|item| (item.item_id.0.into(), keys_by_title[&item.title].clone())).collect()
}

/// Asserts that every member that holds an item id has the right key beside it, and counts them.
fn check_keys(json: &Value, expected_keys: &BTreeMap<i64, String>) -> usize {
    match json {
        Value::Array(values) => values.iter().map(|value| check_keys(value, expected_keys)).sum(),
        Value::Object(members) => {
            let mut id_count = 0;
            for (name, value) in members {
                if let Some(prefix) = name.strip_suffix("id")
                    && let Some(key) = value.as_i64().and_then(|id| expected_keys.get(&id))
                {
                    let key_name = format!("{}key", prefix.trim_start_matches("item_"));
                    assert_eq!(json[&key_name], *key, "`{name}` lacks `{key_name}` in {json}");
                    id_count += 1;
                }
                id_count += check_keys(value, expected_keys);
            }
            id_count
        }
        _ => 0,
    }
}

#[test]
fn every_json_command_has_a_key_beside_each_item_id() {
    let project = publish_library();
    write_available(&project, 10..BOOK_COUNT);
    project.append("pipelines.toml", "available = 'available.csv'\n").run();
    let expected_keys = read_expected_keys(&project);

    let item_commands: [&[&str]; 7] = [
        &["similar", "book-20"],
        &["recommend", "book-20", "--no-questions"],
        &["search", "a detective and a murder"],
        &["family", "book-20", "--all"],
        &["explain", "book-20"],
        &["diff"],
        &["diff", "--item", "book-20"],
    ];
    for args in item_commands {
        assert!(check_keys(&project.run_json(args), &expected_keys) > 0, "{args:?}");
    }
    let other_commands = [
        "run",
        "plan",
        "evaluate",
        "coverage",
        "tables",
        "snapshots",
        "runs",
        "show",
        "status",
        "verify",
        "gc",
    ];
    for command in other_commands {
        check_keys(&project.run_json(&[command]), &expected_keys);
    }

    project.write("pairs.csv", "item_id,other_id\n007,7\n");
    let pair = &project.run_json(&["score", "pairs.csv"])[0];
    assert_eq!([&pair["key"], &pair["other_key"]], ["007", "7"]);
}

#[test]
fn every_route_accepts_a_key_and_has_a_key_beside_each_item_id() {
    let project = publish_library();
    let expected_keys = read_expected_keys(&project);
    let find_id = |index| *expected_keys.iter().find(|(_, key)| **key == get_key(index)).unwrap().0;
    let server = Server::start(&project);
    let document = server.get_json("/openapi.json");
    for (route, operations) in document["paths"].as_object().unwrap() {
        if !route.starts_with("/api/") || operations.get("get").is_none() {
            continue;
        }
        let query = match route.as_str() {
            "/api/search" => "q=book-20",
            "/api/starters" => "seed=1",
            "/api/dialogue/{item_id}" => "seed=1&stop=true",
            _ if route.contains("{item_id}") => "",
            _ => "q=a+detective+and+a+murder",
        };
        let get =
            |item: &str| server.get_json(&format!("{}?{query}", route.replace("{item_id}", item)));
        for index in 0..SPECIAL_KEYS.len() {
            let response = get(&encode_key(index));
            assert!(check_keys(&response, &expected_keys) > 0, "{route}");
            assert_eq!(response, get(&find_id(index).to_string()), "{route}");
        }
    }
    server.get("/api/items/07").assert_error(404, "has no book 07");

    let key = encode_key(4);
    for path in [
        "/items/KEY",
        "/items/KEY/like/7",
        "/families/provenance/KEY",
        "/label/KEY",
        "/dialogue/KEY",
    ] {
        assert!(server.get_page(&path.replace("KEY", &key)).contains(&get_title(4)), "{path}");
    }

    let label =
        json!({ "labeller": "ann", "key": "007", "other_id": "1400052920", "verdict": "similar" });
    let request = server.build_post("/api/labels").header("content-type", "application/json");
    server.send(request.body(label.to_string())).assert_ok();
    let labels = project.open_lake().read_log(LABELS).unwrap();
    assert_eq!(
        [labels[0].item_id, labels[0].other_id].map(|id| i64::from(id.0)),
        [0, 2].map(find_id)
    );
}

#[test]
fn new_numeric_key_that_equals_an_assigned_id_selects_its_own_item() {
    let project = publish_library();
    let expected_keys = read_expected_keys(&project);
    let (assigned_id, _) = expected_keys.iter().find(|(_, key)| *key == "book-20").unwrap();
    let row = format!("{assigned_id},Newcomer,2001,Bo Ek,Crime,90,A detective finds a witness.\n");
    project.append("books.csv", &row).run();

    let server = Server::start(&project);
    assert_eq!(server.get_json(&format!("/api/items/{assigned_id}"))["title"], "Newcomer");
    assert_eq!(server.get_json("/api/items/book-20")["item_id"], *assigned_id);
    // Pages link by id.
    assert!(server.get_page(&format!("/items/{assigned_id}")).contains(&get_title(20)));
    for query in [assigned_id.to_string(), format!("#{assigned_id}")] {
        assert!(project.assert_success(&["similar", &query]).starts_with("More like Newcomer"));
    }
    project.write("pairs.csv", format!("item_id,other_id\n{assigned_id},book-20\n"));
    assert_eq!(project.run_json(&["score", "pairs.csv"])[0]["key"], assigned_id.to_string());
}

#[test]
fn graphml_has_keys_and_declared_fields() {
    let graph = publish_library().assert_success(&["graphml", "provenance"]);
    let node = graph.lines().find(|line| line.contains(&format!(">{} (", get_title(4)))).unwrap();
    for expected in [
        r#"<data key="key">a/b c?d&amp;e</data>"#,
        r#"<data key="pages">104</data>"#,
        &format!(r#"<data key="authors">Ann {}</data>"#, get_title(204)),
    ] {
        assert!(node.contains(expected), "{node}");
    }
    assert!(graph.contains(r#"attr.name="pages" attr.type="double""#));
}

#[test]
#[ignore = "needs Python with duckdb"]
fn views_have_keys_availability_and_declared_fields() {
    use crate::analyst::{capture_stdout, create_command};

    let project = create_library();
    write_available(&project, 1..BOOK_COUNT);
    project.append("pipelines.toml", "available = 'available.csv'\n").run();
    project.write("views.sql", project.assert_success(&["views"]));
    let run_query = |query: &str| -> Value {
        let script = format!(
            "import duckdb, json; duckdb.execute(open('views.sql').read()); r = duckdb.sql({query:?}); \
             print(json.dumps([dict(zip(r.columns, row)) for row in r.fetchall()]))"
        );
        let rows = capture_stdout(&mut create_command(&project, "python", &["-c", &script]));
        let rows = rows.parse().unwrap();
        if cfg!(feature = "sql") {
            assert_eq!(project.run_json(&["sql", query]), rows);
        }
        rows
    };

    assert_eq!(
        run_query("SELECT key, authors, pages FROM films WHERE NOT available"),
        json!([{ "key": "007", "authors": [format!("Ann {}", get_title(200))], "pages": 100.0 }])
    );
    let expected_keys = read_expected_keys(&project);
    for (view, prefix) in
        [("neighbours", "other"), ("family_titles", "seed"), ("similar_titles", "similar")]
    {
        let rows = run_query(&format!(
            "SELECT item_id, key, {prefix}_id, {prefix}_key FROM {view} ORDER BY item_id, {prefix}_id"
        ));
        assert_eq!(check_keys(&rows, &expected_keys), 2 * rows.as_array().unwrap().len());
        assert_ne!(rows, json!([]));
    }
}
