//! The source code fingerprint that invalidates cached stages.

#[path = "../../../pipeline/build.rs"]
#[expect(dead_code, reason = "only cargo calls `main`")]
mod build_script;

use std::{fs, path::Path};

use self::build_script::compute_fingerprint;
use crate::support::Project;

const SOURCES: [&str; 9] = [
    "Cargo.toml",
    "Cargo.lock",
    "lake/build.rs",
    "src/runner/stage.rs",
    "src/paper.toml",
    "lake/Cargo.toml",
    "lake/src/amend.rs",
    "new_crate/Cargo.toml",
    "new_crate/data/weights.json",
];

fn create_workspace() -> Project {
    let workspace = Project::new();
    for source in SOURCES {
        workspace.write(source, "original");
    }
    workspace
}

fn get_fingerprint(workspace: &Project) -> String {
    compute_fingerprint(&workspace.resolve_path(""), b"rustc 1").unwrap()
}

#[test]
fn every_stage_records_the_workspace_fingerprint() {
    let manifest = Project::with_published_sample().open_lake().latest().unwrap().manifest;
    for stage in manifest.stages {
        assert_eq!(stage.code, guru_pipeline::CODE_FINGERPRINT, "{}", stage.name);
    }
}

#[test]
fn the_fingerprint_covers_every_source_the_lockfile_and_the_compiler() {
    let original = get_fingerprint(&create_workspace());
    for source in SOURCES {
        assert_ne!(
            get_fingerprint(create_workspace().write(source, "edited")),
            original,
            "{source}"
        );
    }
    let workspace = create_workspace();
    assert_ne!(compute_fingerprint(&workspace.resolve_path(""), b"rustc 2").unwrap(), original);
    fs::rename(workspace.resolve_path("src/paper.toml"), workspace.resolve_path("src/preset.toml"))
        .unwrap();
    assert_ne!(get_fingerprint(&workspace), original);
}

#[test]
fn the_fingerprint_ignores_the_checkout_location_and_files_that_are_not_sources() {
    let workspace = create_workspace();
    for path in ["README.md", "docs/operating.md", "target/debug/guru", "src/.main.rs.swp"] {
        workspace.write(path, "text");
    }
    assert_eq!(get_fingerprint(&workspace), get_fingerprint(&create_workspace()));
}

#[test]
fn every_local_package_is_a_top_level_directory_where_the_build_script_finds_it() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let lockfile: toml::Table = include_str!("../../../Cargo.lock").parse().unwrap();
    let packages = lockfile["package"].as_array().unwrap();
    let local_package_count = packages.iter().filter(|entry| entry.get("source").is_none()).count();
    let directories = root.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let crate_count = directories.filter(|path| path.join("Cargo.toml").is_file()).count();
    assert_eq!(local_package_count, crate_count + 1);
}
