//! Errors that abort a crawl. A failed request is an `Outcome`, not an error.

use std::path::PathBuf;

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure to configure a crawl, to download a file, or to access the archive.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error(
        "`contact` under [crawler] is not set; set it to your e-mail address, which is sent in the User-Agent header"
    )]
    MissingContact,
    #[error(
        "source `{name}` requires an API key; set the environment variable {variable}, or remove {name} from `sources`"
    )]
    MissingApiKey { name: String, variable: String },
    #[error(
        "there is no source `{name}`; use one of {built_in_names}, or define it under [sources.{name}] with `base_url` and `path`"
    )]
    UnknownSource { name: String, built_in_names: String },
    #[error("the pipeline does not fetch from source `{name}`; its sources are {fetched_names:?}")]
    SourceNotFetched { name: String, fetched_names: Vec<String> },
    #[error("{} cannot be checked because of a temporary condition; retry later", names.join(", "))]
    TemporarilyUnavailable { names: Vec<String> },
    #[error("`{setting}` under [{table}] {problem}")]
    InvalidSetting { table: String, setting: &'static str, problem: String },
    #[error("cannot download {url}: {reason}")]
    Download { url: String, reason: String, status: Option<u16>, is_retryable: bool },
    #[error("cannot access {}", path.display())]
    Io { path: PathBuf, source: std::io::Error },
    #[error("cannot parse a record from {}", path.display())]
    Parse { path: PathBuf, source: guru_parsers::ParseError },
    #[error(
        "WARC record {record_id} is missing from the archive of source `{name}`; run again to refetch it"
    )]
    MissingRecord { name: String, record_id: String },
    #[error("the extraction was cancelled")]
    Cancelled,
    #[error("cannot initialise the HTTP client")]
    Client(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error(transparent)]
    Lake(#[from] guru_lake::Error),
}

impl Error {
    /// Whether the error is transient, so that a retry of the same call may succeed.
    pub fn is_retryable(&self) -> bool {
        match self {
            Self::Download { is_retryable, .. } => *is_retryable,
            Self::TemporarilyUnavailable { .. } => true,
            Self::Lake(error) => error.is_retryable(),
            _ => false,
        }
    }

    /// Returns a function for `map_err` that attaches `path` to an I/O error.
    pub(crate) fn with_path(path: impl Into<PathBuf>) -> impl FnOnce(std::io::Error) -> Self {
        |source| Self::Io { path: path.into(), source }
    }
}
