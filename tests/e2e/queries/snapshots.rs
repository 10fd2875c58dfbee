//! Selecting snapshots by date, comparing their lists, and listing their tables.

use serde_json::json;

use super::*;

#[test]
fn diff_reports_the_top_tens_of_all_items_or_of_one() {
    let project = publish_library();
    let export_top_tens = || -> Vec<(Value, Value)> {
        project.assert_success(&["export", "similar", "-o", "lists.jsonl"]);
        let text = std::fs::read_to_string(project.resolve_path("lists.jsonl")).unwrap();
        let rows = text.lines().map(|line| line.parse::<Value>().unwrap());
        rows.map(|row| (row["key"].clone(), row["similar_key"].clone())).collect()
    };
    let old_entries = export_top_tens();
    let old_keys = list_similar_keys(&project, 20, &["-n", "11"]);
    write_available(&project, (0..BOOK_COUNT).filter(|&index| get_key(index) != old_keys[0]));
    project.append("pipelines.toml", "available = 'available.csv'\n").run();

    // Each list that had the expired book has one new entry.
    let changed_count =
        export_top_tens().iter().filter(|entry| !old_entries.contains(entry)).count();
    assert_eq!(
        project.run_json(&["diff"])["top_tens"],
        json!({
            "list_count": 120,
            "changed_list_count": changed_count,
            "entry_count": 1200,
            "changed_entry_count": changed_count,
            "changed_share": changed_count as f64 / 1200.0,
        })
    );

    let diff = project.run_json(&["diff", "--item", "book-20"]);
    let top_ten = &diff["item"]["top_ten"];
    assert_eq!(list_keys(top_ten), [&old_keys[1..], &old_keys[..1]].concat());
    assert_eq!([&top_ten[9]["old_rank"], &top_ten[9]["new_rank"]], [11, 10]);
    assert_eq!([&top_ten[10]["old_rank"], &top_ten[10]["new_rank"]], [&json!(1), &Value::Null]);
    let differences = diff["differences"].as_array().unwrap().iter();
    let examples: Vec<String> =
        differences.flat_map(|table| list_keys(&table["examples"])).collect();
    assert_eq!(examples, ["book-20"]);
    assert!(
        project.assert_success(&["diff"]).contains(&format!("in {changed_count} of 120 lists"))
    );
}

#[test]
fn diff_finds_an_item_that_left_the_catalogue() {
    let project = create_library();
    let books = std::fs::read(project.resolve_path("books.csv")).unwrap();
    project.append("books.csv", "gone,Departed,2001,Bo Ek,Crime,90,A detective leaves.\n").run();
    project.write("books.csv", books).run();
    let diff = project.run_json(&["diff", "--item", "gone"]);
    assert_eq!(diff["item"]["title"], "Departed (2001)");
    assert_eq!(diff["differences"][0]["examples"][0]["change"], "removed");
    assert_eq!(diff["differences"][0]["examples"][0]["key"], "gone");
}

#[test]
fn date_selects_the_snapshot_that_was_the_latest_then() {
    let project = publish_library();
    let times = [
        "2026-03-01T08:00:00Z",
        "2026-03-03T09:00:00.5Z",
        "2026-03-03T21:00:00Z",
        "2026-03-06T00:00:00Z",
    ];
    for neighbour_count in 21..24 {
        let setting = |count| format!("similar.neighbours = {count}");
        project.edit("pipelines.toml", |text| {
            text.replace(&setting(neighbour_count - 1), &setting(neighbour_count))
        });
        project.run();
    }
    for (time, number) in times.into_iter().zip(1..) {
        project.edit_manifest(number, |manifest| manifest["created_at"] = time.into());
    }
    let find_number =
        |reference| project.open_lake().find_snapshot(reference).unwrap().manifest.snapshot;
    for (reference, expected_number) in [
        ("2026-03-01", 1),
        ("2026-03-02", 1),
        ("2026-03-03", 3),
        ("2026-03-03T09:00:00Z", 2),
        ("2026-03-03 12:00", 2),
        ("2026-03-03T22:30+02:00", 2),
        ("2026-03-05", 3),
        ("2030-01-01", 4),
    ] {
        assert_eq!(find_number(reference), expected_number, "{reference}");
    }
    assert_eq!(project.run_json(&["diff", "2026-03-02", "2026-03-04"])["to"], 3);
    project.assert_failure(&["tables", "--snapshot", "2026-02-28"], &["2026-02-28", times[0]]);

    project.assert_success(&["tag", "2026-03-05", "--snapshot", "1"]);
    assert_eq!(find_number("2026-03-05"), 1);
    project.assert_success(&["gc", "--keep", "1", "--grace", "0"]);
    assert_eq!(find_number("2026-03-01"), 1);
    project.assert_failure(&["tables", "--snapshot", "2026-03-04"], &["snapshot 2"]);
}

#[test]
fn tables_are_listed_by_layer_after_the_main_ones() {
    let tables = publish_library().run_json(&["tables"]);
    let (main_tables, other_tables) = tables.as_array().unwrap().split_at(12);
    assert_eq!([&main_tables[0]["name"], &main_tables[6]["name"]], ["items", "similar"]);
    let mut layers: Vec<&Value> = other_tables.iter().map(|table| &table["layer"]).collect();
    layers.dedup();
    assert_eq!(layers, ["view", "source", "derived", "log", "staging", "state"]);
}
