//! `guru sql`.

#[test]
#[cfg(not(feature = "sql"))]
fn error_names_the_sql_feature_when_it_is_disabled() {
    crate::support::Project::new()
        .assert_failure(&["sql", "SELECT 1"], &["--features sql", "guru views"]);
}

#[cfg(feature = "sql")]
mod with_polars {
    use std::fs;

    use guru_query::views::{self, View};
    use guru_schema::tables::{EDGES_TEXT, ITEMS};
    use serde_json::json;

    use super::super::{
        MOVIES_PATH, SPECIAL_CHARACTER_TITLE, capture_stdout, create_python_command, publish_sample,
    };

    #[test]
    fn every_table_and_view_can_be_queried_in_any_snapshot() {
        let project = publish_sample();
        for table in project.run_json(&["tables"]).as_array().unwrap() {
            let query = format!("SELECT * FROM {}", table["name"]);
            let csv = project.assert_success(&["sql", &query, "--format", "csv"]);
            let mut csv = csv::Reader::from_reader(csv.as_bytes());
            let columns = table["columns"].as_array().unwrap().iter();
            let columns: Vec<_> = columns.map(|column| column["name"].as_str().unwrap()).collect();
            assert_eq!(*csv.headers().unwrap(), columns);
            let row_count = csv.records().count() as u64;
            // Views have no stored row count.
            match table["rows"].as_u64() {
                Some(expected_count) => assert_eq!(row_count, expected_count, "{query}"),
                None => assert!(row_count > 0, "{query}"),
            }
        }
        let query = "SELECT count(*) AS n FROM neighbours WHERE rationale = 'text'";
        assert_eq!(
            project.run_json(&["sql", query])[0]["n"],
            2 * project.read_table(EDGES_TEXT).len()
        );

        let film_count = project.read_table(ITEMS).len();
        let query = "SELECT count(*) AS n FROM items";
        project.append(MOVIES_PATH, "9000,A Late Arrival (2001),Drama\n").run();
        assert_eq!(project.run_json(&["sql", query]), json!([{ "n": film_count + 1 }]));
        assert_eq!(
            project.run_json(&["sql", query, "--snapshot", "1"]),
            json!([{ "n": film_count }])
        );
    }

    #[test]
    #[ignore = "needs Python with duckdb"]
    fn polars_and_duckdb_return_equal_rows_for_each_view() {
        let project = publish_sample();
        let mut script =
            format!("import duckdb\nduckdb.execute({:?})\n", project.assert_success(&["views"]));
        let views = views::list_default_views();
        for View { name, .. } in &views {
            project.assert_success(&[
                "sql",
                &format!("SELECT * FROM {name}"),
                "-o",
                &format!("{name}.parquet"),
            ]);
            script += &format!(
                "rows = duckdb.sql('FROM {name} ORDER BY ALL').fetchall()\n\
                 print(rows == duckdb.sql(\"FROM '{name}.parquet' ORDER BY ALL\").fetchall() != [])\n"
            );
        }
        assert_eq!(
            capture_stdout(&mut create_python_command(&project, &script)),
            "True\n".repeat(views.len())
        );
    }

    #[test]
    fn output_formats_preserve_values_and_csv_escapes_formulas() {
        let project = publish_sample();
        project.append("sample/ratings.csv", "0,1,4.0,1000000000\n").run();
        let query = r#"SELECT title AS "@t", -year AS y, directors, CAST(0.1 AS real) AS r, NULL AS n,
                       DATE '2001-02-03' AS at FROM films WHERE item_id = 10"#;
        let date = "2001-02-03";
        let rows = json!([{ "@t": SPECIAL_CHARACTER_TITLE, "y": -1990, "directors": ["Ron Underwood"], "r": 0.1, "n": null, "at": date }]);
        assert_eq!(project.run_json(&["sql", query]), rows);

        project.assert_success(&["sql", query, "--output", "rows.csv"]);
        assert_eq!(
            fs::read_to_string(project.resolve_path("rows.csv")).unwrap(),
            format!(
                "'@t,y,directors,r,n,at\n'{SPECIAL_CHARACTER_TITLE},-1990,\"[\"\"Ron Underwood\"\"]\",0.1,,{date}\n"
            )
        );
        project.assert_success(&["sql", query, "--output", "rows.parquet"]);
        assert_eq!(project.run_json(&["sql", "SELECT * FROM read_parquet('rows.parquet')"]), rows);
        assert!(
            project
                .assert_success(&["sql", query])
                .lines()
                .nth(1)
                .unwrap()
                .starts_with(SPECIAL_CHARACTER_TITLE)
        );
        assert_eq!(project.run_json(&["sql", "SELECT * FROM items WHERE year < 0"]), json!([]));

        let timestamp_rows = project.run_json(&["sql", "SELECT rated_at FROM ratings LIMIT 1"]);
        assert_eq!(timestamp_rows, json!([{ "rated_at": "2001-09-09T01:46:40Z" }]));
    }

    #[test]
    fn invalid_query_reports_the_cause_and_preserves_the_output_file() {
        let project = publish_sample();
        project.write("existing.csv", "existing");
        project.assert_failure(
            &["sql", "SELECT * FROM item", "-o", "existing.csv"],
            &["item", "guru tables"],
        );
        assert_eq!(fs::read_to_string(project.resolve_path("existing.csv")).unwrap(), "existing");
        project.assert_failure(&["sql", "SELECT titel FROM items"], &["titel"]);
        project.assert_failure(&["sql", "SELEKT 1"], &["SELEKT", "Line: 1"]);
        project.assert_failure(&["sql", "DELETE FROM items"], &["SELECT"]);
        project.assert_failure(
            &["sql", "WITH tags AS (SELECT 1) SELECT * FROM tags"],
            &["`tags`", "WITH"],
        );
        project.assert_failure(&["sql", "SELECT 1", "-o", "rows.xlsx"], &[".csv", "--format"]);
    }
}
