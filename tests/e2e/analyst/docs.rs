//! The examples of `docs/querying.md`, run verbatim.
#![cfg(feature = "sql")]

use std::process::Command;

use super::{capture_stdout, create_command, create_python_command};
use crate::s3::move_to_s3;
use crate::support::Project;

const QUERYING_PAGE: &str = include_str!("../../../docs/querying.md");
const S3_HEADING: &str = "\n## On S3\n";

/// Returns the language and code of each fenced code block in `text`.
fn parse_code_blocks(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn create_example_command(project: &Project, language: &str, code: &str) -> Command {
    match language {
        "sh" => create_command(project, "bash", &["-euo", "pipefail", "-c", code]),
        "python" => create_python_command(project, code),
        "sql" => create_command(project, "duckdb", &["-json", "films.duckdb", "-c", code]),
        _ => panic!("unsupported code block language `{language}`"),
    }
}

#[test]
#[ignore = "needs DuckDB's command line, and Python with polars"]
fn local_examples_run_and_duckdb_matches_guru_sql() {
    let project = Project::with_sample();
    project.run();
    for (language, code) in parse_code_blocks(QUERYING_PAGE.split_once(S3_HEADING).unwrap().0) {
        let stdout = capture_stdout(&mut create_example_command(&project, language, code));
        assert!(stdout.contains("Jurassic Park"), "{code}\n{stdout}");
        if language == "sql" {
            let duckdb_rows: serde_json::Value = serde_json::from_str(&stdout).unwrap();
            assert_eq!(project.run_json(&["sql", code]), duckdb_rows, "{code}");
        }
    }
}

#[test]
#[ignore = "needs DuckDB's command line, Python with polars, and an S3 server"]
fn s3_examples_return_the_expected_film() {
    let project = Project::with_sample();
    let lake = move_to_s3(&project);
    project.run();
    let run_example = |language, code: &str| {
        // DuckDB stores persistent secrets under `$HOME`.
        capture_stdout(
            create_example_command(&project, language, code).env("HOME", project.resolve_path("")),
        )
    };
    run_example(
        "sh",
        r#"duckdb -c "CREATE PERSISTENT SECRET (TYPE s3, URL_STYLE 'path', USE_SSL false,
           ENDPOINT '${AWS_ENDPOINT_URL#http://}', REGION '$AWS_REGION',
           KEY_ID '$AWS_ACCESS_KEY_ID', SECRET '$AWS_SECRET_ACCESS_KEY')""#,
    );
    for (language, code) in parse_code_blocks(QUERYING_PAGE.split_once(S3_HEADING).unwrap().1) {
        let stdout = run_example(language, &code.replace("s3://my-bucket/lake", &lake));
        assert!(stdout.contains("Jurassic Park"), "{code}\n{stdout}");
    }
}
