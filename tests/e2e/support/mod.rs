//! Shared fixtures: a temporary project directory for each test, and helpers that run `guru` in it.

pub mod datasets;
mod mock_site;
mod process;
pub mod reason_checker;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use guru_lake::{Lake, Location};
use guru_schema::{
    Row, Table,
    tables::{LOGS, RUNS, RunOutcome},
};
use serde_json::Value;

pub use self::{
    mock_site::{parse_film_number, render_film_page},
    process::{assert_child_exit_code, assert_exit_code, send_sigterm, spawn_piped, wait_until},
};

/// Resolves `path` in `../shared/data`, the directory of real data sets. Panics if it is missing.
pub fn resolve_shared_path(path: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/data").join(path);
    assert!(path.exists(), "{} is missing", path.display());
    path
}

/// A temporary working directory for `guru`, with its lake in `lake/`. Methods take paths relative
/// to it.
pub struct Project(tempfile::TempDir);

impl Project {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Creates a project with the 150 sample films in `sample/`. Their pipeline is the last table
    /// of `pipelines.toml`, so appended lines become its settings.
    pub fn with_sample() -> Self {
        let project = Self::new();
        project.assert_success(&["init", "--sample"]);
        project
    }

    /// Appends `text` to the file at `path`.
    pub fn append(&self, path: &str, text: &str) -> &Self {
        self.write(path, fs::read_to_string(self.resolve_path(path)).unwrap() + text)
    }

    pub fn resolve_path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    /// Writes `content` to `path`, creating parent directories. The write is atomic, so a
    /// concurrent command never reads a partial file.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.resolve_path(path).parent().unwrap()).unwrap();
        let temp_path = self.resolve_path(".tmp");
        fs::write(&temp_path, content).unwrap();
        fs::rename(temp_path, self.resolve_path(path)).unwrap();
        self
    }

    /// Builds a `guru` command that runs in the project directory, with a null stdin.
    pub fn build_command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_guru"));
        command.args(args).current_dir(self.0.path()).stdin(Stdio::null());
        command
    }

    /// Runs `guru` with `args`, asserts that it succeeds, and returns stdout.
    #[track_caller]
    pub fn assert_success(&self, args: &[&str]) -> String {
        let output = self.build_command(args).output().unwrap();
        assert!(
            output.status.success(),
            "guru {args:?} failed:\n{}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Runs `guru` with `args` and `--json`, asserts that it succeeds, and parses stdout.
    #[track_caller]
    pub fn run_json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.assert_success(&[args, &["--json"]].concat())).unwrap()
    }

    /// Runs `guru` with `args`, and asserts that it fails without a panic and that stderr contains
    /// each of `expected_substrings`.
    #[track_caller]
    pub fn assert_failure(&self, args: &[&str], expected_substrings: &[&str]) {
        let output = self.build_command(args).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(!output.status.success(), "guru {args:?} succeeded:\n{stderr}");
        assert!(!stderr.contains("panicked"), "{stderr}");
        for expected in expected_substrings {
            assert!(stderr.contains(expected), "expected `{expected}` in stderr:\n{stderr}");
        }
    }

    /// Runs the pipeline, and returns the names of the stages that were built.
    #[track_caller]
    pub fn run(&self) -> Vec<String> {
        let report = self.run_json(&["run"]);
        let stages = report["stages"].as_array().unwrap();
        stages
            .iter()
            .filter(|stage| stage["status"] == "built")
            .map(|stage| stage["name"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn open_lake(&self) -> Lake {
        Lake::open(Location::Local(self.resolve_path("lake"))).unwrap()
    }

    /// Reads `table` from the latest snapshot.
    #[track_caller]
    pub fn read_table<R: Row>(&self, table: Table<R>) -> Vec<R> {
        self.open_lake().latest().unwrap().read(table).unwrap()
    }

    /// Creates a [`Project::with_sample`] and publishes snapshot 1.
    pub fn with_published_sample() -> Self {
        let project = Self::with_sample();
        project.run();
        project
    }

    /// Replaces the content of `path` with `transform(content)`.
    pub fn edit(&self, path: &str, transform: impl FnOnce(String) -> String) -> &Self {
        self.write(path, transform(fs::read_to_string(self.resolve_path(path)).unwrap()))
    }

    /// Truncates `path` to its first `line_count` lines.
    pub fn truncate_lines(&self, path: &str, line_count: usize) -> &Self {
        self.edit(path, |text| text.split_inclusive('\n').take(line_count).collect())
    }

    pub fn list_snapshots(&self) -> Vec<u64> {
        self.open_lake().list_snapshot_numbers().unwrap()
    }

    /// Returns the fingerprint of each table in the latest snapshot, excluding logs.
    pub fn hash_tables(&self) -> BTreeMap<String, String> {
        let mut tables = self.open_lake().latest().unwrap().manifest.tables;
        tables.retain(|name, _| LOGS.iter().all(|log| log.name != name));
        tables.into_iter().map(|(name, table)| (name, table.fingerprint())).collect()
    }

    pub fn read_run_outcomes(&self) -> Vec<RunOutcome> {
        self.open_lake().read_log(RUNS).unwrap().iter().map(|run| run.outcome).collect()
    }

    /// Applies `edit` to the manifest JSON of `snapshot_number`, to simulate another version of guru.
    pub fn edit_manifest(&self, snapshot_number: u64, edit: impl FnOnce(&mut Value)) {
        self.edit(&format!("lake/manifests/{snapshot_number:08}.json"), |text| {
            let mut manifest = text.parse().unwrap();
            edit(&mut manifest);
            manifest.to_string()
        });
    }
}
