//! A seeded property test: whatever corrupts an input file, a run either publishes a valid snapshot
//! or fails with a named cause, and a run on the restored file succeeds.

use std::{fs, ops::Range};

use fastrand::Rng;

use crate::support::Project;

const EXIT_FAILURE: i32 = 1;
const EXIT_AUDIT_FAILED: i32 = 3;

/// Byte sequences that are significant to a CSV, JSON, number or text decoder.
const TOKENS: &[&[u8]] = &[
    b"\"",
    b"\"\"",
    b",",
    b";",
    b"\t",
    b"\n",
    b"\r",
    b"\0",
    b"\\",
    b"{",
    b"]",
    b"'",
    b"-999",
    b"1e99",
    b"NaN",
    b"2,000",
    b"=\"\"",
    b"<b>",
    b"\xEF\xBB\xBF",
    b"\xFF",
    b"\x1B[2J",
];

#[derive(Clone, Copy, Debug)]
enum Mutation {
    InsertToken,
    ReplaceFieldWithToken,
    OverwriteBytes,
    DeleteBytes,
    DuplicateLines,
    DeleteLines,
    DeleteHeader,
    Truncate,
}

impl Mutation {
    const ALL: [Self; 8] = [
        Self::InsertToken,
        Self::ReplaceFieldWithToken,
        Self::OverwriteBytes,
        Self::DeleteBytes,
        Self::DuplicateLines,
        Self::DeleteLines,
        Self::DeleteHeader,
        Self::Truncate,
    ];

    fn apply(self, content: &mut Vec<u8>, rng: &mut Rng) {
        let offset = rng.usize(..=content.len());
        let span = offset..content.len().min(offset + rng.usize(1..400));
        let token = TOKENS[rng.usize(..TOKENS.len())].to_vec();
        let lines = expand_to_separators(content, span.clone(), b"\n");
        let (replaced_range, replacement) = match self {
            Self::InsertToken => (offset..offset, token),
            Self::ReplaceFieldWithToken => {
                (expand_to_separators(content, offset..offset, b",\n"), token)
            }
            Self::OverwriteBytes => (span.clone(), span.map(|_| rng.u8(..)).collect()),
            Self::DeleteBytes => (span, Vec::new()),
            Self::DuplicateLines => (lines.start..lines.start, [&content[lines], b"\n"].concat()),
            Self::DeleteLines => (lines, Vec::new()),
            Self::DeleteHeader => (expand_to_separators(content, 0..0, b"\n"), Vec::new()),
            Self::Truncate => (offset..content.len(), Vec::new()),
        };
        content.splice(replaced_range, replacement);
    }
}

/// Widens `range` in both directions up to, but excluding, the nearest of `separators`.
fn expand_to_separators(content: &[u8], range: Range<usize>, separators: &[u8]) -> Range<usize> {
    let is_separator = |byte| separators.contains(byte);
    let start = content[..range.start].iter().rposition(is_separator).map_or(0, |index| index + 1);
    let tail = &content[range.end..];
    start..range.end + tail.iter().position(is_separator).unwrap_or(tail.len())
}

/// Runs the pipeline and asserts that it published a valid snapshot or named an error cause.
fn assert_valid_snapshot_or_named_error(project: &Project, input_files: &[&str], case: &str) {
    let output = project.build_command(&["run"]).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(!stderr.contains("panicked"), "{case}:\n{stderr}");
    match output.status.code() {
        Some(0) => {
            let verify_output = project.build_command(&["verify"]).output().unwrap();
            assert!(verify_output.status.success(), "{case}: {verify_output:?}");
            assert!(
                project.resolve_path("lake/latest/items").is_dir(),
                "{case}: `latest` is broken"
            );
        }
        Some(EXIT_FAILURE) => {
            let error = stderr.split_once("error: ").map_or("", |(_, message)| message);
            let names_a_file = input_files.iter().any(|path| error.contains(path));
            assert!(names_a_file, "{case}: the error names no input file:\n{stderr}");
        }
        Some(EXIT_AUDIT_FAILED) => {
            assert!(
                stderr.contains("audits failed"),
                "{case}: the error names no audit:\n{stderr}"
            );
        }
        exit_code => panic!("{case}: exit code {exit_code:?}:\n{stderr}"),
    }
}

/// Corrupts and restores one of `input_files` per seed. Every fourth case starts with no lake.
/// `GURU_TEST_CASES` overrides `default_case_count`.
fn run_corruption_cases(project: &Project, input_files: &[&str], default_case_count: u64) {
    let case_count = match std::env::var("GURU_TEST_CASES") {
        Ok(count) => count.parse().unwrap(),
        Err(_) => default_case_count,
    };
    for seed in 0..case_count {
        if seed % 4 == 0 && seed > 0 {
            fs::remove_dir_all(project.resolve_path("lake")).unwrap();
        }
        let mut rng = Rng::with_seed(seed);
        let path = input_files[rng.usize(..input_files.len())];
        let original = fs::read(project.resolve_path(path)).unwrap();
        let mutations: Vec<_> =
            (0..rng.usize(1..=3)).map(|_| rng.choice(Mutation::ALL).unwrap()).collect();
        let mut corrupted = original.clone();
        for mutation in &mutations {
            mutation.apply(&mut corrupted, &mut rng);
        }
        let case = format!("seed {seed}, {mutations:?} on {path}");

        project.write(path, corrupted);
        assert_valid_snapshot_or_named_error(project, input_files, &case);

        project.write(path, original);
        for command in ["run", "verify"] {
            let output = project.build_command(&[command]).output().unwrap();
            assert!(output.status.success(), "{case}, restored: {output:?}");
        }
    }
}

#[test]
fn corrupt_movielens_files_never_block_the_lake() {
    let input_files =
        ["sample/movies.csv", "sample/ratings.csv", "sample/records.jsonl", "sample/links.csv"];
    run_corruption_cases(&Project::with_sample(), &input_files, 12);
}

#[test]
fn corrupt_catalogue_files_never_block_the_lake() {
    let project = Project::new();
    project.write("pipelines.toml", include_str!("../../examples/books/pipelines.toml"));
    project.write("books.csv", include_str!("../../examples/books/books.csv"));
    project.write("loans.csv", include_str!("../../examples/books/loans.csv"));
    run_corruption_cases(&project, &["books.csv", "loans.csv"], 60);
}
