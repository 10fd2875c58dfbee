//! The paths of a lake's objects. A file at any other path is foreign, and is never read,
//! overwritten or deleted.

use std::path::Path;

use guru_schema::TimestampMicros;
use walkdir::WalkDir;

/// The top-level directories that contain objects.
pub(crate) const OBJECT_DIRECTORIES: [&str; 7] =
    ["archive", "cache", "erasures", "logs", "manifests", "tables", "tags"];

pub(crate) const ERASED_KEYS_PATH: &str = "erasures/keys.json";

const MAX_TAG_LENGTH: usize = 100;

/// The kinds of object that guru writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileKind {
    Manifest,
    TablePart,
    /// A file of a Delta log, or the alias of a log file in its table's directory.
    Delta,
    LogFile,
    LogCompactionState,
    Segment,
    Tag,
    ErasedKeys,
    Cache,
}

/// Returns the kind of object at `path`, relative to the lake, or `None` if it is foreign.
pub(crate) fn classify_path(path: &str) -> Option<FileKind> {
    match path.split('/').collect::<Vec<_>>()[..] {
        ["manifests", _] if parse_manifest_path(path).is_some() => Some(FileKind::Manifest),
        ["tables", table, name] if is_table_name(table) && is_table_part_name(name) => {
            Some(FileKind::TablePart)
        }
        ["tables", table, name] if is_table_name(table) && is_log_file_name(name) => {
            Some(FileKind::Delta)
        }
        ["tables", table, "_delta_log", name]
            if is_table_name(table) && is_delta_log_name(name) =>
        {
            Some(FileKind::Delta)
        }
        ["logs", log, name] if is_table_name(log) && is_log_file_name(name) => {
            Some(FileKind::LogFile)
        }
        ["logs", name] if name.strip_suffix(".json").is_some_and(is_table_name) => {
            Some(FileKind::LogCompactionState)
        }
        ["archive", source, name] if is_source_name(source) && is_segment_name(name) => {
            Some(FileKind::Segment)
        }
        ["tags", name] if name.strip_suffix(".json").is_some_and(is_tag_name) => {
            Some(FileKind::Tag)
        }
        _ if path == ERASED_KEYS_PATH => Some(FileKind::ErasedKeys),
        ["cache", .., name] if name.ends_with(".json") => Some(FileKind::Cache),
        _ => None,
    }
}

pub(crate) fn format_manifest_path(number: u64) -> String {
    format!("manifests/{number:08}.json")
}

/// The inverse of [`format_manifest_path`].
pub(crate) fn parse_manifest_path(path: &str) -> Option<u64> {
    let number = path.strip_prefix("manifests/")?.strip_suffix(".json")?.parse().ok()?;
    (format_manifest_path(number) == path).then_some(number)
}

pub(crate) fn format_table_part_path(table_name: &str, part_index: usize, blake3: &str) -> String {
    format!("tables/{table_name}/{part_index:05}-{}.parquet", &blake3[..32])
}

pub(crate) fn format_delta_log_path(table_name: &str, file_name: &str) -> String {
    format!("tables/{table_name}/_delta_log/{file_name}")
}

/// `name` must satisfy [`is_tag_name`].
pub(crate) fn format_tag_path(name: &str) -> String {
    format!("tags/{name}.json")
}

/// The fields in the name of an appended log file. They spare a listing from opening the file.
pub(crate) struct LogPartName<'a> {
    pub(crate) appended_at: TimestampMicros,
    pub(crate) row_count: u64,
    pub(crate) blake3: &'a str,
}

impl<'a> LogPartName<'a> {
    /// Parses `<timestamp>-<row count>-<hash>.parquet`.
    pub(crate) fn parse(file_name: &'a str) -> Option<Self> {
        let (timestamp, rest) = file_name.strip_suffix(".parquet")?.split_once('-')?;
        let (row_count, blake3) = rest.split_once('-')?;
        if !is_timestamp(timestamp) || !is_hex(blake3, 64) {
            return None;
        }
        let appended_at = TimestampMicros(timestamp.parse().ok()?);
        Some(Self { appended_at, row_count: row_count.parse().ok()?, blake3 })
    }

    pub(crate) fn to_path(&self, log_name: &str) -> String {
        let Self { appended_at, row_count, blake3 } = self;
        format!("logs/{log_name}/{:017}-{row_count}-{blake3}.parquet", appended_at.0)
    }
}

/// Whether `name` is the file name of a table part or of a log file.
pub(crate) fn is_data_file_name(name: &str) -> bool {
    is_table_part_name(name) || is_log_file_name(name)
}

pub(crate) fn is_table_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Whether `name` is safe as a file name and distinct from a snapshot number and from `latest`.
pub(crate) fn is_tag_name(name: &str) -> bool {
    let is_safe = name.len() <= MAX_TAG_LENGTH
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
    let is_reserved = name == "latest" || is_decimal(name);
    is_safe && !is_reserved
}

/// Whether `text` has the form of an id from [`crate::generate_id`]. The UUID version bits are not
/// checked, since older versions of guru generated ids without them.
pub(crate) fn is_random_id(text: &str) -> bool {
    is_hex(text, 32)
}

fn is_table_part_name(name: &str) -> bool {
    let fields = name.strip_suffix(".parquet").and_then(|stem| stem.split_once('-'));
    fields.is_some_and(|(index, hash)| index.len() >= 5 && is_decimal(index) && is_hex(hash, 32))
}

fn is_log_file_name(name: &str) -> bool {
    let compacted_id = name.strip_prefix("0-").and_then(|name| name.strip_suffix(".parquet"));
    compacted_id.is_some_and(is_random_id) || LogPartName::parse(name).is_some()
}

/// Whether a Delta reader would interpret `name`, whichever tool wrote it.
fn is_delta_log_name(name: &str) -> bool {
    let has_version =
        name.split_once('.').is_some_and(|(stem, _)| stem.len() == 20 && is_decimal(stem));
    has_version || name == "_last_checkpoint"
}

fn is_segment_name(name: &str) -> bool {
    let fields = name.strip_suffix(".warc.gz").and_then(|stem| stem.split_once('-'));
    fields.is_some_and(|(timestamp, hash)| is_timestamp(timestamp) && is_hex(hash, 12))
}

fn is_source_name(name: &str) -> bool {
    name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
}

fn is_timestamp(text: &str) -> bool {
    text.len() == 17 && is_decimal(text)
}

fn is_decimal(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_hex(text: &str, length: usize) -> bool {
    text.len() == length && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// Returns the destination of a staging file: `object_store` writes `path#1` and then renames it to
/// `path`.
pub(crate) fn strip_staging_suffix(path: &str) -> Option<&str> {
    let (destination, suffix) = path.rsplit_once('#')?;
    is_decimal(suffix).then_some(destination)
}

/// The temporary file of an unfinished write.
pub(crate) struct StagingFile {
    /// Relative to the lake.
    pub(crate) path: String,
    pub(crate) size: u64,
    pub(crate) written_at: TimestampMicros,
}

/// Lists the staging files of guru's objects under `root`, which store listings omit.
pub(crate) fn list_staging_files(root: &Path) -> Vec<StagingFile> {
    let entries = OBJECT_DIRECTORIES.iter().flat_map(|name| WalkDir::new(root.join(name)));
    let files = entries.flatten().filter(|entry| entry.file_type().is_file());
    let staging_files = files.filter_map(|entry| {
        let path = entry.path().strip_prefix(root).ok()?.to_str()?;
        classify_path(strip_staging_suffix(path)?)?;
        let metadata = entry.metadata().ok()?;
        let written_at = jiff::Timestamp::try_from(metadata.modified().ok()?).ok()?.into();
        Some(StagingFile { path: path.into(), size: metadata.len(), written_at })
    });
    staging_files.collect()
}
