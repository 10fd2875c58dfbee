//! Child processes: spawning, signalling, and assertions on their exit.

use std::{
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

const WAIT_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Runs `command`, and asserts that it exits with `expected_code` and that its stderr contains each
/// of `expected_substrings`. Returns stderr.
#[track_caller]
pub fn assert_exit_code(
    command: &mut Command,
    expected_code: i32,
    expected_substrings: &[&str],
) -> String {
    assert_child_exit_code(spawn_piped(command), expected_code, expected_substrings)
}

/// Spawns `command` with stdout and stderr piped.
pub fn spawn_piped(command: &mut Command) -> Child {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Like [`assert_exit_code`], for a `child` from [`spawn_piped`].
#[track_caller]
pub fn assert_child_exit_code(
    child: Child,
    expected_code: i32,
    expected_substrings: &[&str],
) -> String {
    let output = child.wait_with_output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(expected_code), "{stderr}");
    for expected in expected_substrings {
        assert!(stderr.contains(expected), "expected `{expected}` in stderr:\n{stderr}");
    }
    stderr
}

pub fn send_sigterm(child: &Child) {
    let script = format!("kill -TERM {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

/// Polls `condition` until it returns true. Panics after [`WAIT_TIMEOUT`].
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let start_time = Instant::now();
    while !condition() {
        assert!(start_time.elapsed() < WAIT_TIMEOUT, "timed out after {WAIT_TIMEOUT:?}");
        thread::sleep(POLL_INTERVAL);
    }
}
