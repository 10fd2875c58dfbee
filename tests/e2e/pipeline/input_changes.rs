//! Input files that change between being hashed and being read.

use std::{
    fs::{self, File},
    io::Write,
    process::Command,
};

use guru_schema::tables::{CATALOGUE, RECORDS};

use crate::support::{Project, assert_child_exit_code, spawn_piped};

const EVENTS: &str = "user_id,item_id,rating\n1,1,5\n1,2,3\n2,1,4\n2,3,1\n";
const SETTINGS: &str = "[pipelines.shop]\nsources = []\nitems = 'items.csv'\n\
                        interactions = 'events.csv'\nrecords = ['records.csv']\n";
const RECORD: &str =
    "item_id,synopsis\n1,A keeper tends a lamp through a long and stormy winter.\n";

fn format_items(item_count: usize) -> String {
    let rows = (1..=item_count).map(|id| format!("{id},Lantern {id}\n"));
    format!("item_id,title\n{}", String::from_iter(rows))
}

fn create_project() -> Project {
    let project = Project::new();
    project.write("pipelines.toml", SETTINGS).write("items.csv", format_items(30));
    project.write("events.csv", EVENTS).write("records.csv", RECORD);
    project
}

/// Runs the pipeline, calls `modify` after `items.csv` is hashed and before it is read, and checks
/// that the run fails with a retryable error.
///
/// The first stage hashes `items.csv` and then `events.csv`. The latter is a FIFO here, so opening
/// it blocks until the run opens it, and the run blocks until it is closed.
#[track_caller]
fn assert_change_is_detected(project: &Project, modify: impl FnOnce()) {
    let fifo_path = project.resolve_path("events.csv");
    fs::remove_file(&fifo_path).unwrap();
    assert!(Command::new("mkfifo").arg(&fifo_path).status().unwrap().success());
    let run = spawn_piped(&mut project.build_command(&["run"]));
    let mut fifo = File::options().write(true).open(&fifo_path).unwrap();
    modify();
    project.write("events.csv", EVENTS);
    fifo.write_all(EVENTS.as_bytes()).unwrap();
    drop(fifo);
    assert_child_exit_code(run, 75, &["items.csv changed while it was being read"]);
    assert_eq!(project.list_snapshots(), [0; 0]);
    assert_eq!(project.open_lake().load_checkpoint(None, "ingest_catalogue").unwrap(), None);
}

#[test]
fn a_file_truncated_after_hashing_is_neither_published_nor_checkpointed() {
    // With no items, the reader fails too.
    for item_count in [20, 0] {
        let project = create_project();
        assert_change_is_detected(&project, || {
            fs::write(project.resolve_path("items.csv"), format_items(item_count)).unwrap();
        });
        project.write("items.csv", format_items(30)).run();
        assert_eq!(project.read_table(CATALOGUE).len(), 30);
        assert_eq!(project.run(), [""; 0]);
    }
}

#[test]
fn a_rewrite_that_keeps_the_size_and_modification_time_is_detected() {
    let project = create_project();
    let path = project.resolve_path("items.csv");
    assert_change_is_detected(&project, || {
        let modified = path.metadata().unwrap().modified().unwrap();
        fs::write(&path, format_items(30).replace("Lantern", "Harbour")).unwrap();
        File::options().write(true).open(&path).unwrap().set_modified(modified).unwrap();
    });
    project.run();
    assert_eq!(project.read_table(CATALOGUE)[0].title, "Harbour 1");
    assert!(!project.read_table(RECORDS).is_empty());
}

#[test]
fn a_file_that_is_replaced_or_removed_after_hashing_is_detected() {
    let project = create_project();
    assert_change_is_detected(&project, || {
        project.write("items.csv", format_items(20));
    });
    assert_change_is_detected(&project, || {
        fs::remove_file(project.resolve_path("items.csv")).unwrap()
    });
}
