//! The location of a lake: a local directory or a prefix in an object store.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use guru_schema::redact::redact_url;

use crate::{Error, ObjectUrl, Result};

/// The root of a lake.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// A directory on a local disk.
    Local(PathBuf),
    /// A prefix in an object store.
    Remote(ObjectUrl),
}

impl Location {
    /// Parses a directory path or an [`ObjectUrl`]. A relative path starts at `base_directory`.
    pub fn parse(text: &str, base_directory: &Path) -> Result<Self> {
        match ObjectUrl::parse(text) {
            Ok(Some(url)) => Ok(Self::Remote(url)),
            Ok(None) if !text.is_empty() && !text.contains("://") => {
                Ok(Self::Local(base_directory.join(text)))
            }
            Ok(None) | Err(Error::InvalidObjectUrl(_)) => {
                Err(Error::InvalidLocation(redact_url(text)))
            }
            Err(error) => Err(error),
        }
    }

    /// Returns the absolute form with symlinks resolved, so that two locations can be compared. A
    /// directory that does not exist is returned unchanged.
    pub fn canonicalize(&self) -> Self {
        match self {
            Self::Local(root) => Self::Local(root.canonicalize().unwrap_or_else(|_| root.clone())),
            Self::Remote(_) => self.clone(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(root) => root.display().fmt(formatter),
            Self::Remote(url) => url.fmt(formatter),
        }
    }
}
