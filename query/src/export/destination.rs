//! Replacing a local file or an object atomically.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    sync::Arc,
};

use guru_lake::ObjectUrl;
use guru_schema::redact::redact_url;
use object_store::{ObjectStore, ObjectStoreExt, WriteMultipart, path::Path as ObjectKey};
use tempfile::NamedTempFile;

use super::Error;

const READ_BUFFER_BYTES: usize = 1 << 20;
const MAX_CONCURRENT_PARTS: usize = 4;

enum Target {
    File(PathBuf),
    Object(ObjectUrl, Arc<dyn ObjectStore>),
}

/// A temporary file that replaces its target once it is complete, so that a reader never sees part
/// of it. Dropping it leaves the target as it was.
pub(super) struct Destination {
    location: String,
    target: Target,
    temp_file: NamedTempFile,
}

impl Destination {
    /// `location` is a path or an [`ObjectUrl`].
    pub fn create(location: &str) -> Result<Self, Error> {
        let (target, temp_file) = match ObjectUrl::parse(location)? {
            Some(url) => {
                let store = url.open_bucket()?;
                (Target::Object(url, store), NamedTempFile::new())
            }
            None if location.contains("://") => {
                return Err(Error::UnsupportedUrl(redact_url(location)));
            }
            None => (Target::File(location.into()), create_sibling_file(Path::new(location))),
        };
        let location = location.to_owned();
        match temp_file {
            Ok(temp_file) => Ok(Self { location, target, temp_file }),
            Err(source) => Err(Error::Write { location, source }),
        }
    }

    pub fn as_file(&self) -> &File {
        self.temp_file.as_file()
    }

    pub fn wrap_error(&self, source: io::Error) -> Error {
        Error::Write { location: self.location.clone(), source }
    }

    /// Replaces the target with what has been written to [`Self::as_file`].
    pub fn commit(self) -> Result<(), Error> {
        let to_error = |source| Error::Write { location: self.location.clone(), source };
        match &self.target {
            Target::File(path) => {
                self.temp_file.as_file().sync_all().map_err(to_error)?;
                self.temp_file.persist(path).map_err(|error| to_error(error.error))?;
                Ok(())
            }
            Target::Object(url, store) => {
                let file = self.temp_file.reopen().map_err(to_error)?;
                Ok(url.block_on(upload_file(store, &url.key, file))?)
            }
        }
    }
}

/// Creates a temporary file on the file system of `path`. `File::create_new` respects the umask,
/// where a plain temporary file would be private.
fn create_sibling_file(path: &Path) -> io::Result<NamedTempFile> {
    let directory = path.parent().unwrap_or(Path::new(""));
    tempfile::Builder::new()
        .prefix(".guru-export-")
        .make_in(directory, |path| File::create_new(path))
}

async fn upload_file(store: &dyn ObjectStore, key: &str, file: File) -> object_store::Result<()> {
    let mut upload = WriteMultipart::new(store.put_multipart(&ObjectKey::parse(key)?).await?);
    let mut reader = BufReader::with_capacity(READ_BUFFER_BYTES, file);
    loop {
        let bytes = reader.fill_buf().map_err(|error| object_store::Error::Generic {
            store: "temporary file",
            source: error.into(),
        })?;
        if bytes.is_empty() {
            return upload.finish().await.map(drop);
        }
        upload.wait_for_capacity(MAX_CONCURRENT_PARTS).await?;
        upload.write(bytes);
        let byte_count = bytes.len();
        reader.consume(byte_count);
    }
}
