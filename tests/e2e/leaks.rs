//! Secrets and control characters stay out of the lake and the terminal.

mod archive;
mod erasure;
mod settings;
mod terminal;
mod user_keys;

use std::{fs, io::Read, path::Path, process::Command};

use flate2::read::GzDecoder;
use parquet::file::reader::{FileReader, SerializedFileReader};

use crate::support::Project;

/// Part of every secret in these tests. No escaping of punctuation alters it.
pub const SECRET: &str = "hunter2";

/// Returns `bytes` as text, followed by the content of every gzip stream nested in it.
fn decompress_recursively(bytes: &[u8]) -> String {
    let mut text = String::from_utf8_lossy(bytes).into_owned();
    for (offset, _) in bytes.windows(3).enumerate().filter(|(_, magic)| magic == b"\x1f\x8b\x08") {
        let mut content = Vec::new();
        // An HTTP body inside a WARC record is followed by bytes that are not gzip, so errors are
        // ignored and the partial output is kept.
        let _ = GzDecoder::new(&bytes[offset..]).read_to_end(&mut content);
        text += &decompress_recursively(&content);
    }
    text
}

/// Returns the path and decoded content of every regular file under `directory`.
fn read_files(directory: &Path) -> Vec<(String, String)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let path = entry.path();
        if entry.file_type().unwrap().is_dir() {
            files.extend(read_files(&path));
        } else if entry.file_type().unwrap().is_file() {
            let bytes = fs::read(&path).unwrap();
            let mut text = decompress_recursively(&bytes);
            if bytes.starts_with(b"PAR1") {
                let reader = SerializedFileReader::new(fs::File::open(&path).unwrap()).unwrap();
                text.extend(reader.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()));
            }
            files.push((path.display().to_string(), text));
        }
    }
    files
}

/// Lists the lake's files whose path or decoded content contains `text`, ignoring case.
fn search_lake(project: &Project, text: &str) -> Vec<String> {
    let mut files = read_files(&project.resolve_path("lake"));
    files.retain(|(path, content)| {
        format!("{path}{content}").to_lowercase().contains(&text.to_lowercase())
    });
    files.into_iter().map(|(path, _)| path).collect()
}

#[track_caller]
pub fn assert_not_in_lake(project: &Project, text: &str) {
    let paths = search_lake(project, text);
    assert!(paths.is_empty(), "`{text}` is in {paths:#?}");
}

/// Asserts that `command` exits with `expected_code`, and returns its stdout and stderr.
#[track_caller]
fn capture_output(command: &mut Command, expected_code: i32) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(expected_code), "{command:?}: {text}");
    text
}

/// Creates a project with three films, whose pipeline table ends with `settings`.
fn create_project(settings: &str) -> Project {
    let project = Project::new();
    project.write(
        "items.csv",
        "item_id,title,year,imdb_id,synopsis\n\
         1,Harbour,1951,tt0000001,A ferry pilot loses her cargo in a storm at sea.\n\
         2,Lantern,1952,tt0000002,A lighthouse keeper saves a ferry in a storm.\n\
         3,Orchard,1953,tt0000003,A farmer sends apples to sea with a pilot.\n",
    );
    let header = "[crawler]\ncontact = 'ops@example.org'\nretries = 0\n[pipelines.test]";
    project.write("pipelines.toml", format!("{header}\n{settings}\n"));
    project
}
