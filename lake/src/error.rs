//! The crate's error type, and the classification of storage errors.

use std::{
    error::Error as StdError,
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use guru_schema::redact::redact_credentials;
use object_store::{
    RetryError,
    client::{HttpError, HttpErrorKind},
};

use crate::{ObjectUrl, Provider};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to read or write a lake.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Error {
    #[error(
        "invalid lake location `{0}`; use a directory, s3://bucket/prefix, gs://bucket/prefix or az://container/prefix"
    )]
    InvalidLocation(String),
    #[error("invalid URL `{0}`; it needs a bucket, and a key with no empty, `.` or `..` segment")]
    InvalidObjectUrl(String),
    #[error(
        "the URL `{url}` contains credentials; give only the bucket and the prefix, and set {}",
        provider.credential_variables()
    )]
    CredentialsInUrl { url: String, provider: Provider },
    #[error(
        "there is no snapshot in {0}; run `guru run` or `guru demo` first, or name another lake with --lake"
    )]
    NoSnapshot(String),
    #[error(
        "the lake {lake} belongs to the pipeline `{owner}`, not `{pipeline}`; set `pipelines.{pipeline}.lake` to another location or, if the pipeline was renamed, run `guru rename {owner} {pipeline} --lake {lake}`"
    )]
    WrongPipeline { lake: String, owner: String, pipeline: String },
    #[error(
        "the lake {lake} has no snapshot of a pipeline `{pipeline}` to rename; it belongs to `{owner}`"
    )]
    NoSuchPipeline { lake: String, owner: String, pipeline: String },
    #[error(
        "snapshot {number} was published by the pipeline `{pipeline}`, but the lake belongs to `{owner}`; if they are one pipeline, run `guru rename {pipeline} {owner}` first"
    )]
    ForeignSnapshot { number: u64, owner: String, pipeline: String },
    #[error(
        "{location} is not a lake and is not empty: it contains {foreign_file:?}, which guru did not write; set `lake` or --lake to a new or empty directory"
    )]
    NotALake { location: String, foreign_file: String },
    #[error("the manifest of snapshot {number} is invalid: {reason}")]
    InvalidManifest { number: u64, reason: String },
    #[error(
        "the lease {lake}/{claim_path} expired or was deleted, so this process stopped writing; another process may hold the lock now, so retry later"
    )]
    LeaseLost { lake: String, claim_path: String },
    #[error("{lake} has no snapshot {number}; `guru snapshots` lists those it has")]
    NoSuchSnapshot { lake: String, number: u64 },
    #[error(
        "snapshot {0} has expired: `guru gc` or `guru erase` removed it. Read a newer one, and tag snapshots to retain them"
    )]
    Expired(u64),
    #[error(
        "no retained snapshot was published by {time}; the oldest is snapshot {number}, published at {created_at}"
    )]
    NoSnapshotAtTime { time: String, number: u64, created_at: String },
    #[error("there is no tag `{0}`; `guru snapshots` lists numbers and tags")]
    NoSuchTag(String),
    #[error(
        "invalid tag name `{0}`; use up to 100 letters, digits, `.`, `-` and `_`, and neither a bare number nor `latest`"
    )]
    InvalidTag(String),
    #[error("the tag `{tag}` is already on snapshot {number}; add --move to move it")]
    TagExists { tag: String, number: u64 },
    #[error("this snapshot has no `{0}` table; run `guru run` to build it")]
    NoSuchTable(String),
    #[error(
        "{path} is in format {version}, and this guru reads up to format {}; upgrade guru",
        crate::FORMAT
    )]
    NewerFormat { path: String, version: u32 },
    #[error(
        "this version of guru does not support setting `{key}` of snapshot {snapshot}: {reason}; use the version that published it, or run `guru run`"
    )]
    UnsupportedSetting { snapshot: u64, key: String, reason: String },
    #[error(
        "schema mismatch: the files of table `{0}` have different columns, so nothing was published"
    )]
    SchemaMismatch(String),
    #[error("{path} is corrupt: {reason}")]
    Corrupt { path: String, reason: String },
    #[error(
        "{0} is missing from the lake; run `guru verify` to list missing files and how to repair them"
    )]
    MissingFile(String),
    #[error(
        "{0} was garbage-collected before the commit; retry, and set `gc.grace` or --grace to longer than a stage takes"
    )]
    FileCollected(String),
    #[error(
        "cannot acquire the run lock of {0}: another process holds it; retry after that run exits"
    )]
    Locked(String),
    #[error(
        "commit conflict: another run published snapshot {0} first, so this one published nothing; retry"
    )]
    CommitConflict(u64),
    #[error(
        "snapshot {number} is published, but the `latest` symlink or the Delta logs may lack it until the next run"
    )]
    DerivedFileUpdate { number: u64, source: Box<Error> },
    #[error(
        "an erasure in {0} is unfinished; repeat `guru erase`, or run `guru run`, which finishes it"
    )]
    ErasurePending(String),
    #[error("cannot encode table `{table}` as Parquet")]
    Encode { table: &'static str, source: parquet::errors::ParquetError },
    #[error("cannot access {location}: {} ({reason})", kind.describe_remedy(location))]
    Storage { location: String, kind: StorageErrorKind, reason: String },
}

/// The cause of an [`Error::Storage`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StorageErrorKind {
    /// A connection error, a timeout, or a retryable HTTP status.
    Unreachable,
    /// The store rejected the request, for example with HTTP 403 or 404.
    Rejected,
    /// The directory is read-only, or this user lacks permission.
    PermissionDenied,
    /// The disk is full, or a quota is exceeded.
    DiskFull,
    /// Any other cause.
    Other,
}

impl StorageErrorKind {
    fn describe_remedy(self, location: &str) -> String {
        match (self, Provider::from_url(location)) {
            (Self::Unreachable, Some(provider)) => {
                format!(
                    "the store is unreachable; check {}, or retry",
                    provider.endpoint_variable()
                )
            }
            (Self::Rejected, Some(provider)) => format!(
                "the store refused the request; check that the bucket exists, and that the credentials, such as {}, have access to it",
                provider.credential_variables()
            ),
            (Self::PermissionDenied, _) => {
                "permission denied or read-only file system; check the directory's permissions"
                    .into()
            }
            (Self::DiskFull, _) => {
                "the disk is full; free some space, for example with `guru gc`".into()
            }
            (_, Some(provider)) => format!("check the URL and {}", provider.endpoint_variable()),
            (_, None) => "check the lake's location and its disk".into(),
        }
    }

    fn from_io_error(error: &io::Error) -> Self {
        match error.kind() {
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Self::PermissionDenied,
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => Self::DiskFull,
            _ => Self::Other,
        }
    }

    fn from_remote_error(error: &object_store::Error) -> Self {
        if let Some(status) = find_source::<RetryError>(error).and_then(RetryError::status) {
            return match status.as_u16() {
                408 | 409 | 429 | 500.. => Self::Unreachable,
                _ => Self::Rejected,
            };
        }
        match find_source::<HttpError>(error).map(HttpError::kind) {
            Some(HttpErrorKind::InvalidRequest) => Self::Other,
            Some(_) => Self::Unreachable,
            None => Self::Rejected,
        }
    }
}

impl Error {
    /// Whether the error is transient, so that a retry may succeed without intervention.
    pub fn is_retryable(&self) -> bool {
        if let Self::DerivedFileUpdate { source, .. } = self {
            return source.is_retryable();
        }
        matches!(
            self,
            Self::Locked(_)
                | Self::CommitConflict(_)
                | Self::FileCollected(_)
                | Self::LeaseLost { .. }
                | Self::Storage { kind: StorageErrorKind::Unreachable, .. }
        )
    }

    pub(crate) fn corrupt(path: &str, reason: impl ToString) -> Self {
        Self::Corrupt { path: path.to_owned(), reason: reason.to_string() }
    }

    /// Returns a function for `map_err` that attaches `path` to an I/O error.
    pub(crate) fn from_io(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        |error| Self::Storage {
            location: path.into().display().to_string(),
            kind: StorageErrorKind::from_io_error(&error),
            reason: error.to_string(),
        }
    }

    pub(crate) fn from_local_store(root: &Path, error: &object_store::Error) -> Self {
        let io_error = find_root_cause(error).downcast_ref();
        let kind = io_error.map_or(StorageErrorKind::Other, StorageErrorKind::from_io_error);
        Self::from_store(root.display().to_string(), kind, error)
    }

    pub(crate) fn from_remote_store(url: &ObjectUrl, error: &object_store::Error) -> Self {
        Self::from_store(url.to_string(), StorageErrorKind::from_remote_error(error), error)
    }

    fn from_store(location: String, kind: StorageErrorKind, error: &object_store::Error) -> Self {
        let reason = match kind {
            StorageErrorKind::Other => error.to_string(),
            _ => find_root_cause(error).to_string(),
        };
        // The query of a request's URL may hold an Azure shared access signature.
        Self::Storage { location, kind, reason: redact_credentials(&reason) }
    }
}

fn find_root_cause(error: &object_store::Error) -> &(dyn StdError + 'static) {
    iterate_sources(error).last().unwrap_or(error)
}

/// Iterates over `error` and its chain of sources.
fn iterate_sources<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

fn find_source<E: StdError + 'static>(error: &object_store::Error) -> Option<&E> {
    iterate_sources(error).find_map(|source| source.downcast_ref())
}
