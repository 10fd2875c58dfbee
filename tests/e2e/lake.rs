//! The lake: crash safety, recovery, ownership, and compatibility with stored formats.

mod delta;
mod fault_injection;
mod foreign_files;
mod formats;
mod ownership;
mod recovery;
mod row_edits;

use std::process::Command;

use crate::support::{Project, assert_exit_code};

/// The `guru gc` arguments that keep only the latest snapshot, with no grace period.
const GC_ALL: [&str; 5] = ["gc", "--keep", "1", "--grace", "0"];

/// Builds a command that runs `script` in the project directory, with `$GURU` set to the executable.
fn build_shell_command(project: &Project, script: &str) -> Command {
    let mut command = Command::new("sh");
    command
        .args(["-c", script])
        .env("GURU", env!("CARGO_BIN_EXE_guru"))
        .current_dir(project.resolve_path(""));
    command
}

/// Runs `script` in the project directory, and asserts that it succeeds.
#[track_caller]
fn run_script(project: &Project, script: &str) {
    assert_exit_code(&mut build_shell_command(project, script), 0, &[]);
}
