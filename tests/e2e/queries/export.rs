//! `guru export similar`.

use std::fs;

use parquet::{
    file::reader::SerializedFileReader,
    record::{Row, RowAccessor},
};
use serde_json::json;

use super::*;

fn export_json_lines(project: &Project, flags: &[&str]) -> Vec<Value> {
    project.assert_success(&[&["export", "similar", "--output", "lists.jsonl"], flags].concat());
    let text = fs::read_to_string(project.resolve_path("lists.jsonl")).unwrap();
    text.lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn exported_lists_equal_those_of_similar_under_each_filter() {
    let project = create_library();
    write_available(&project, 2..100);
    project.append("pipelines.toml", "available = 'available.csv'\n").run();
    let flag_sets: [&[&str]; 6] = [
        &[],
        &["-n", "45"],
        &["--genre", "crime", "--years", "1960-"],
        &["--exclude", "book-20", "--per-franchise", "1"],
        &["--method", "cb-metadata"],
        &["--method", "provenance"],
    ];
    for flags in flag_sets {
        let rows = export_json_lines(&project, flags);
        assert!(rows.len() >= BOOK_COUNT, "{flags:?}");
        for index in [0, 5, 22, 119] {
            let key = get_key(index);
            let suggestions = project.run_json(&[&["similar", &get_title(index)], flags].concat());
            let suggestions = suggestions.as_array().unwrap();
            let list: Vec<&Value> = rows.iter().filter(|row| row["key"] == key).collect();
            assert_eq!(list.len(), suggestions.len(), "{key} {flags:?}");
            for ((row, suggestion), rank) in list.into_iter().zip(suggestions).zip(1..) {
                assert_eq!(
                    [&row["rank"], &row["similar_key"], &row["reason"]],
                    [&json!(rank), &suggestion["key"], &suggestion["reason"]],
                    "{key} {flags:?}"
                );
                let error = row["score"].as_f64().unwrap() - suggestion["score"].as_f64().unwrap();
                assert!(error.abs() < 1e-4);
            }
        }
    }
}

#[test]
fn formats_hold_the_same_rows_and_csv_escapes_only_formulas() {
    type ExportRow = (String, i32, String, f32, String);
    let project = publish_library();
    let to_tuple = |row: Value| {
        let values = row.as_object().unwrap().values().cloned().collect();
        serde_json::from_value::<ExportRow>(values).unwrap()
    };
    let expected: Vec<ExportRow> =
        export_json_lines(&project, &[]).into_iter().map(to_tuple).collect();

    let report = project.run_json(&["export", "similar", "-o", "lists.parquet"]);
    assert_eq!(
        report,
        json!({ "snapshot": 1, "row_count": 1200, "list_count": 120, "short_list_count": 0 })
    );
    let file = fs::File::open(project.resolve_path("lists.parquet")).unwrap();
    let read_row = |row: Row| {
        let [key, similar_key, reason] =
            [0, 2, 4].map(|index| row.get_string(index).unwrap().clone());
        (key, row.get_int(1).unwrap(), similar_key, row.get_float(3).unwrap(), reason)
    };
    let rows = SerializedFileReader::new(file).unwrap().into_iter();
    assert_eq!(rows.map(|row| read_row(row.unwrap())).collect::<Vec<_>>(), expected);

    project.assert_success(&["export", "similar", "-o", "lists.csv"]);
    let mut reader = csv::Reader::from_path(project.resolve_path("lists.csv")).unwrap();
    assert_eq!(*reader.headers().unwrap(), vec!["key", "rank", "similar_key", "score", "reason"]);
    let escape = |key: String| key.replace("@SUM", "'@SUM");
    let expected = expected.into_iter().map(|(key, rank, similar_key, score, reason)| {
        (escape(key), rank, escape(similar_key), score, reason)
    });
    let rows: Vec<ExportRow> = reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(rows, expected.collect::<Vec<_>>());
}

#[test]
fn failed_export_leaves_the_output_file_and_no_other() {
    let project = publish_library();
    project.write("out/lists.csv", "previous");
    let args = ["export", "similar", "-o", "out/lists.csv", "--genre", "jazz"];
    project.assert_failure(&args, &["--genre", "jazz"]);
    assert_eq!(fs::read_to_string(project.resolve_path("out/lists.csv")).unwrap(), "previous");
    assert_eq!(fs::read_dir(project.resolve_path("out")).unwrap().count(), 1);
    project.assert_failure(&["export", "similar", "-o", "ftp://127.0.0.1/a.csv"], &["s3://"]);
    project.assert_failure(&["export", "similar", "-o", "lists.xlsx"], &["lists.xlsx", ".parquet"]);
    project.assert_failure(
        &["export", "similar", "-o", "absent/a.csv"],
        &["cannot write absent/a.csv"],
    );
}
