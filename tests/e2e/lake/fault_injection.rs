//! Crash safety under SIGKILL, failing system calls, and a full or read-only file system.

use std::{
    collections::BTreeMap,
    env, fs, thread,
    time::{Duration, Instant},
};

use guru_pipeline::retention::build_table_catalog;

use super::{build_shell_command, run_script};
use crate::support::{Project, assert_exit_code, spawn_piped};

/// A lake with one snapshot and a changed input. The lake is restored from its copy in `start/`
/// before each injected fault.
struct FaultFixture {
    project: Project,
    /// The table hashes of snapshot 1.
    hashes_before: BTreeMap<String, String>,
    /// The table hashes after a run without faults.
    hashes_after: BTreeMap<String, String>,
    /// The duration of that run.
    run_duration: Duration,
}

impl FaultFixture {
    fn new(settings: &str, change_inputs: impl Fn(&Project)) -> Self {
        let project = Project::with_sample();
        project.append("pipelines.toml", settings).run();
        let hashes_before = project.hash_tables();
        run_script(&project, "cp -a lake start");

        change_inputs(&project);
        let start_time = Instant::now();
        project.run();
        let run_duration = start_time.elapsed();
        let hashes_after = project.hash_tables();
        Self { project, hashes_before, hashes_after, run_duration }
    }

    /// Creates a fixture whose input change invalidates every stage.
    fn with_all_stages_stale(is_incremental: bool) -> Self {
        Self::new(&format!("incremental.enabled = {is_incremental}\n"), |project| {
            project
                .append("sample/ratings.csv", "9999,1,5,0\n")
                .truncate_lines("sample/records.jsonl", 148);
        })
    }

    /// Restores the lake and calls `run_with_fault`. Asserts that the lake is then consistent and
    /// that the next run publishes snapshot 2. Returns the result of `run_with_fault`.
    fn assert_recovery<T>(&self, run_with_fault: impl FnOnce(&Project) -> T) -> T {
        let project = &self.project;
        run_script(project, "rm -rf lake && cp -a start lake");
        let result = run_with_fault(project);
        self.assert_lake_is_consistent();

        project.run();
        assert_eq!(project.hash_tables(), self.hashes_after);
        assert_eq!(project.list_snapshots(), [1, 2]);
        let link_target = fs::read_link(project.resolve_path("lake/latest")).unwrap();
        assert_eq!(link_target.to_str(), Some("snapshots/2"));
        result
    }

    /// Asserts that every snapshot verifies, that the latest is entirely old or entirely new, and
    /// that `lake/latest` links to all the files of one snapshot.
    fn assert_lake_is_consistent(&self) {
        let project = &self.project;
        let lake = project.open_lake();
        let report = lake.verify(&lake.list_snapshots().unwrap(), &build_table_catalog()).unwrap();
        assert_eq!(report.problems, BTreeMap::new());
        assert!([&self.hashes_before, &self.hashes_after].contains(&&project.hash_tables()));

        let link_target = fs::read_link(project.resolve_path("lake/latest")).unwrap();
        let snapshot_number = link_target.file_name().unwrap().to_str().unwrap();
        for (name, table) in lake.find_snapshot(snapshot_number).unwrap().manifest.tables {
            let links = project.resolve_path("lake/latest").join(name).read_dir().unwrap();
            let linked_size: u64 =
                links.map(|link| fs::metadata(link.unwrap().path()).unwrap().len()).sum();
            assert_eq!(linked_size, table.files.iter().map(|file| file.size).sum::<u64>());
        }
    }
}

/// Starts a run and sends it SIGKILL after `delay`. Returns false if it had already exited.
fn kill_run_after(project: &Project, delay: Duration) -> bool {
    let mut child = spawn_piped(&mut project.build_command(&["run"]));
    thread::sleep(delay);
    child.kill().unwrap();
    child.wait().unwrap().code().is_none()
}

/// Runs under strace, injecting `fault` into call number `call_number` of `syscalls`. Returns false
/// if the run makes fewer calls than that.
fn run_with_syscall_fault(
    project: &Project,
    syscalls: &str,
    fault: &str,
    call_number: usize,
) -> bool {
    let script = format!(
        "strace -o trace -e trace={syscalls} -e inject={syscalls}:{fault}:when={call_number} \
         $GURU run"
    );
    let stderr = build_shell_command(project, &script).output().unwrap().stderr;
    assert!(!String::from_utf8_lossy(&stderr).contains("panicked"));
    let trace = fs::read_to_string(project.resolve_path("trace")).unwrap();
    trace.contains("(INJECTED)") || trace.contains("killed by SIGKILL")
}

/// Runs with the lake on a private tmpfs that `remount_script` restricts, then copies the lake
/// back. Returns the run's exit code and stderr.
fn run_on_tmpfs(project: &Project, remount_script: &str) -> (Option<i32>, String) {
    let script = format!(
        "mount -t tmpfs none lake && cp -a start/. lake && {remount_script} && $GURU run; code=$?; \
         $GURU similar alien && cp -a lake result && exit $code"
    );
    let mut command = build_shell_command(project, "unshare -rm sh -c \"$SCRIPT\"");
    let output = command.env("SCRIPT", script).output().unwrap();
    run_script(project, "rm -r lake && mv result lake");
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn sigkill_at_a_random_time_leaves_a_consistent_lake() {
    let required_kill_count: usize =
        env::var("GURU_TEST_KILLS").map_or(4, |value| value.parse().unwrap());
    let fixtures = [false, true].map(FaultFixture::with_all_stages_stale);
    let mut rng = fastrand::Rng::with_seed(9);

    let mut kill_count = 0;
    while kill_count < required_kill_count {
        let fixture = &fixtures[kill_count % 2];
        let delay = fixture.run_duration.mul_f64(rng.f64() * 1.1);
        if fixture.assert_recovery(|project| kill_run_after(project, delay)) {
            kill_count += 1;
        }
    }
}

/// Every stage is checkpointed, so these runs only audit, and write the manifest, links and log.
#[test]
#[ignore = "needs strace"]
fn a_fault_at_each_syscall_of_publishing_leaves_a_consistent_lake() {
    const SYSCALLS: [&str; 8] =
        ["write", "fsync", "/^rename", "/^link", "/^unlink", "/^symlink", "/^mkdir", "flock"];
    // These repeat for each link, so only every ninth call is tested unless GURU_TEST_KILLS is set.
    const SAMPLED_SYSCALLS: [&str; 4] = ["write", "fsync", "/^symlink", "/^mkdir"];

    let fixture = FaultFixture::new("", |project| {
        project.append("pipelines.toml", "similar.neighbours = 9\n");
        // A directory at the manifest's path fails the run after its last stage.
        let script = "mkdir lake/manifests/00000002.json && ! $GURU run \
                      && rmdir lake/manifests/00000002.json && rm -r start && cp -a lake start";
        assert_exit_code(&mut build_shell_command(project, script), 0, &["publishing failed"]);
    });
    let is_exhaustive = env::var_os("GURU_TEST_KILLS").is_some();

    let mut fault_count = 0;
    for syscalls in SYSCALLS {
        let stride = if is_exhaustive || !SAMPLED_SYSCALLS.contains(&syscalls) { 1 } else { 9 };
        for fault in ["error=EIO", "error=ENOSPC", "signal=KILL"] {
            for call_number in (1..).step_by(stride) {
                let was_injected = fixture.assert_recovery(|project| {
                    run_with_syscall_fault(project, syscalls, fault, call_number)
                });
                if !was_injected {
                    assert!(call_number > 1, "the run made no system call matching {syscalls}");
                    break;
                }
                fault_count += 1;
            }
        }
    }
    println!("{fault_count} faults were injected");
}

#[test]
#[ignore = "needs unshare, to mount a private tmpfs"]
fn a_full_or_read_only_file_system_is_reported_and_leaves_a_consistent_lake() {
    let fixture = FaultFixture::with_all_stages_stale(false);
    let (exit_code, stderr) =
        fixture.assert_recovery(|project| run_on_tmpfs(project, "mount -o remount,ro lake"));
    assert_eq!(exit_code, Some(1), "{stderr}");
    assert!(stderr.contains("read-only"), "{stderr}");

    for free_kib in (0..).step_by(160) {
        let script =
            format!("mount -o remount,size=$(($(du -sk lake | cut -f1) + {free_kib}))k lake");
        let (exit_code, stderr) = fixture.assert_recovery(|project| run_on_tmpfs(project, &script));
        if exit_code == Some(0) {
            assert!(free_kib > 0, "the run succeeded with no free space");
            break;
        }
        assert_eq!(exit_code, Some(1), "{stderr}");
        assert!(stderr.contains("the disk is full"), "{stderr}");
    }
}
