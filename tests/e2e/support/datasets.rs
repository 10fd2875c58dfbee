//! Lakes of the real data sets in `../shared/data`. Those with default settings are built once per
//! test process and shared, so tests must not modify them.

use std::{fs, path::Path, sync::LazyLock};

use super::{Project, resolve_shared_path};

/// Returns the `pipelines.toml` of the MovieLens set `dataset`, with real synopses and credits.
pub fn format_movielens_config(dataset: &str) -> String {
    let movielens = resolve_shared_path(&format!("movielens/{dataset}"));
    let records = resolve_shared_path("films.jsonl.gz");
    format!("[pipelines.real]\nmovielens = {movielens:?}\nrecords = [{records:?}]\nsources = []\n")
}

pub fn get_ml_latest_small() -> &'static Project {
    static PROJECT: LazyLock<Project> = LazyLock::new(|| publish_movielens("ml-latest-small"));
    &PROJECT
}

pub fn get_ml_1m() -> &'static Project {
    static PROJECT: LazyLock<Project> = LazyLock::new(|| publish_movielens("ml-1m"));
    &PROJECT
}

pub fn get_goodbooks() -> &'static Project {
    static PROJECT: LazyLock<Project> = LazyLock::new(|| {
        let project = create_shared_project("goodbooks");
        for name in ["pipelines.toml", "books.csv.gz", "descriptions.jsonl.gz", "ratings.parquet"] {
            let path = resolve_shared_path(&format!("goodbooks/{name}"));
            project.write(name, fs::read(path).unwrap());
        }
        project.run();
        project
    });
    &PROJECT
}

fn publish_movielens(dataset: &str) -> Project {
    let project = create_shared_project(dataset);
    project.write("pipelines.toml", format_movielens_config(dataset)).run();
    project
}

/// Creates an empty project in the target directory. A static is never dropped, so the directory has
/// a fixed `name` and replaces that of the previous test process.
fn create_shared_project(name: &str) -> Project {
    let parent_directory = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let directory = parent_directory.join(name);
    if directory.exists() {
        fs::remove_dir_all(directory).unwrap();
    }
    let mut builder = tempfile::Builder::new();
    Project(builder.prefix(name).rand_bytes(0).tempdir_in(parent_directory).unwrap())
}
