//! Files that guru did not write are never removed or overwritten.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    os::unix::fs::symlink,
    time::SystemTime,
};

use guru_testkit::MockServer;

use super::{GC_ALL, build_shell_command};
use crate::support::{Project, assert_exit_code, render_film_page};

/// Lists the relative paths of the lake's files and symlinks.
fn list_files(project: &Project) -> BTreeSet<String> {
    let output = build_shell_command(project, "cd lake && find . ! -type d").output().unwrap();
    String::from_utf8(output.stdout).unwrap().lines().map(|line| line[2..].into()).collect()
}

/// Writes a file in the lake that is older than any grace period.
fn write_old_file(project: &Project, path: &str, content: &[u8]) {
    let path = format!("lake/{path}");
    project.write(&path, content);
    File::open(project.resolve_path(&path)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
}

#[test]
fn a_directory_with_foreign_files_and_no_lake_is_rejected_and_unchanged() {
    let project = Project::with_sample();
    for path in ["latest", "locks/run", "logs/ticket#42", "cache/a.json", "manifests/2024.json"] {
        write_old_file(&project, path, b"foreign");
        project.assert_failure(&["run"], &["is not a lake", path]);
        project.assert_failure(&GC_ALL, &["is not a lake", path]);
        assert_eq!(list_files(&project), BTreeSet::from([path.into()]));
        assert_eq!(fs::read(project.resolve_path("lake").join(path)).unwrap(), b"foreign");
        fs::remove_dir_all(project.resolve_path("lake")).unwrap();
    }
    project.write("lake/lost+found/#12", "inode").write("lake/.gitkeep", "").run();
}

#[test]
fn run_and_gc_preserve_foreign_files_and_a_dry_run_lists_exactly_what_is_removed() {
    let site = MockServer::start(|request| render_film_page(request, "tale")).unwrap();
    let project = Project::with_mock_site(8, &site, "max_age_days = 1e-9");
    project.run();
    project.run();
    let segments = project.open_lake().list_segments().unwrap();
    let warc = fs::read(project.resolve_path("lake").join(segments[0].path())).unwrap();
    let truncated_warc = &warc[..warc.len() - 20];
    let table_file =
        project.open_lake().latest().unwrap().table_files("items").unwrap().files[0].path.clone();
    let table_file_copy = table_file.replace("items/", "items/backup/");
    let foreign_files: [(&str, &[u8]); 13] = [
        ("locks/run", b"foreign"),
        ("logs/ticket#42", b"foreign"),
        ("tables/items/notes#1", b"foreign"),
        (&table_file_copy, b"foreign"),
        ("archive/reels/crawl-2019.warc.gz", truncated_warc),
        ("archive/wget/site.warc.gz", truncated_warc),
        ("archive/reels/empty.gz", b""),
        ("cache/stages/notes.json", b"{}"),
        ("manifests/2024.json", b"{}"),
        ("logs/labels/sales-3-final.parquet", b"foreign"),
        ("snapshots/1/items/notes.txt", b"foreign"),
        ("snapshots/.draft/notes.txt", b"foreign"),
        (".latest", b"foreign"),
    ];
    for (path, content) in foreign_files {
        write_old_file(&project, path, content);
    }
    fs::create_dir(project.resolve_path("lake/snapshots/2024")).unwrap();
    symlink(project.resolve_path("ml"), project.resolve_path("lake/snapshots/2024/data")).unwrap();
    project.run();
    project.assert_success(&["verify", "--all"]);

    let staging_file = format!("{table_file}#1");
    write_old_file(&project, &staging_file, b"partial");
    write_old_file(&project, &segments[0].path(), truncated_warc);
    let files_before = list_files(&project);
    let dry_run_args = [&GC_ALL[..], &["--dry-run"]].concat();
    let dry_run_text = project.assert_success(&dry_run_args);
    let dry_run_report = project.run_json(&dry_run_args);
    assert_eq!(list_files(&project), files_before);
    project.assert_success(&GC_ALL);

    for (path, content) in foreign_files {
        assert_eq!(fs::read(project.resolve_path("lake").join(path)).unwrap(), content, "{path}");
    }
    assert!(project.resolve_path("lake/snapshots/2024/data").is_symlink());
    let removed_paths = Vec::from_iter(&files_before - &list_files(&project));
    assert_eq!(dry_run_report["paths"], serde_json::json!(removed_paths));
    assert!(removed_paths.contains(&staging_file) && removed_paths.contains(&segments[0].path()));
    assert!(removed_paths.iter().all(|path| dry_run_text.contains(path)));
}

#[test]
fn a_foreign_file_named_latest_is_preserved_and_reported() {
    let project = Project::with_published_sample();
    project.write("lake/latest", "foreign");
    project.append("pipelines.toml", "similar.neighbours = 9\n");
    assert_exit_code(&mut project.build_command(&["run"]), 0, &["guru did not write"]);
    assert_eq!(project.list_snapshots(), [1, 2]);
    assert_eq!(fs::read(project.resolve_path("lake/latest")).unwrap(), b"foreign");
    project.assert_failure(&["verify"], &["move what guru did not write"]);
}
