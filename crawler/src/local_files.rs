//! Lists and reads the local files of the `held` setting: WARC files and saved pages.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use flate2::read::MultiGzDecoder;
use guru_schema::TimestampMicros;
use url::Url;
use walkdir::{DirEntry, WalkDir};

use crate::{
    Error, Result,
    archive::warc::WarcRecord,
    http::{GZIP_MAGIC, Response, read_with_limit},
    resource::{ResourceKey, ResourceKind},
};

/// A file, with its metadata at the time it was listed.
pub struct LocalFile {
    pub path: PathBuf,
    pub modified_at: TimestampMicros,
    /// Changes whenever the size or the modification time does.
    pub key: ResourceKey,
    /// Seconds and nanoseconds.
    ctime: (i64, i64),
}

/// A page in a local file.
pub struct SavedPage {
    pub response: Response,
    /// The original fetch time, if the file records it.
    pub fetched_at: Option<TimestampMicros>,
}

pub type SavedPages = Box<dyn Iterator<Item = io::Result<SavedPage>>>;

impl LocalFile {
    fn from_path(path: &Path) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let metadata = fs::metadata(&path)?;
        let modified_at =
            jiff::Timestamp::try_from(metadata.modified()?).map_err(io::Error::other)?;
        let name = format!("{} {} {modified_at}", path.display(), metadata.len());
        Ok(Self {
            path,
            modified_at: modified_at.into(),
            key: ResourceKey::new(ResourceKind::LocalFile, name),
            ctime: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }

    /// Fails if the file was written since it was listed, so that a partial read is never archived
    /// under `key`. `ctime` detects a rewrite that restores the size and the modification time.
    pub fn check_unchanged(&self) -> Result<()> {
        let current = Self::from_path(&self.path).map_err(Error::with_path(&self.path))?;
        if current.key == self.key && current.ctime == self.ctime {
            return Ok(());
        }
        let message = "the file changed while it was being read; run again once it is complete";
        let source = io::Error::new(io::ErrorKind::ResourceBusy, message);
        Err(Error::Io { path: self.path.clone(), source })
    }
}

/// Lists the files under `roots` recursively, except hidden ones, in order of name.
pub fn list_files(roots: &[PathBuf]) -> Result<Vec<LocalFile>> {
    let mut files = Vec::new();
    for root in roots {
        let entries = WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| !is_hidden(entry)) {
            let entry = entry.map_err(|error| {
                let path = error.path().map_or_default(Path::to_owned);
                Error::Io { path, source: error.into() }
            })?;
            if entry.file_type().is_file() {
                let path = entry.path();
                files.push(LocalFile::from_path(path).map_err(Error::with_path(path))?);
            }
        }
    }
    Ok(files)
}

fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}

/// Opens a file, and decompresses it if it is gzip.
pub fn open_decompressed(path: &Path) -> io::Result<Box<dyn BufRead + Send>> {
    let mut file = BufReader::new(File::open(path)?);
    if file.fill_buf()?.starts_with(GZIP_MAGIC) {
        return Ok(Box::new(BufReader::with_capacity(1 << 16, MultiGzDecoder::new(file))));
    }
    Ok(Box::new(file))
}

pub fn to_file_url(path: &Path) -> String {
    Url::from_file_path(path).map_or_else(|()| "file:///".into(), String::from)
}

/// Returns the responses with status 200 of a WARC file, or any other file as a single page.
pub fn read_pages(path: &Path, max_body_bytes: u64) -> io::Result<SavedPages> {
    let mut stream = open_decompressed(path)?;
    if !stream.fill_buf()?.starts_with(b"WARC/") {
        let page = read_with_limit(stream, max_body_bytes).map(|body| SavedPage {
            response: Response::from_file_content(to_file_url(path), body.into()),
            fetched_at: None,
        });
        return Ok(Box::new(std::iter::once(page)));
    }
    Ok(Box::new(std::iter::from_fn(move || {
        read_next_warc_page(&mut stream, max_body_bytes).transpose()
    })))
}

fn read_next_warc_page(
    stream: &mut impl BufRead,
    max_body_bytes: u64,
) -> io::Result<Option<SavedPage>> {
    while let Some(record) = WarcRecord::read(stream, max_body_bytes)? {
        if let Some(response) = record.to_response(max_body_bytes)
            && response.status == 200
        {
            return Ok(Some(SavedPage { response, fetched_at: record.parse_date() }));
        }
    }
    Ok(None)
}
