//! Opening an input file: zip members, gzip and zstd decompression, and text decoding.

use std::{
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use zip::ZipArchive;

use crate::{Error, InputPart, Result, settings::Charset};

/// The maximum ratio of decompressed to compressed size. Real tables reach about 20.
const MAX_COMPRESSION_RATIO: u64 = 200;
/// The decompressed size in bytes that is allowed regardless of [`MAX_COMPRESSION_RATIO`].
const MIN_SIZE_LIMIT: u64 = 64 << 20;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// A file on disk, or a member of a zip archive.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub(crate) path: PathBuf,
    zip_member: Option<String>,
    /// The path or URL in messages.
    location: String,
    /// The [`InputPart::name`], if this is a part.
    part_name: Option<String>,
    /// See [`InputPart::is_quiet`].
    pub(crate) is_quiet: bool,
}

impl Input {
    fn new(path: PathBuf, zip_member: Option<String>) -> Self {
        let location = path.display().to_string();
        Self { path, zip_member, location, part_name: None, is_quiet: false }
    }

    /// The file of `part` or, if that is a zip archive, its only member.
    pub(crate) fn from_part(part: &InputPart) -> Result<Self> {
        let mut input = Self::new(part.path.clone(), None);
        if part.path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("zip")) {
            let mut members = Self::list_zip_members(&part.path)
                .map_err(|error| Error::unreadable(part, error))?;
            members.retain(Self::is_visible);
            if members.len() != 1 {
                let message = format!(
                    "the zip contains {} files, expected 1. Extract it and set the path to its \
                     directory",
                    members.len()
                );
                return Err(Error::file(part, message));
            }
            input = members.remove(0);
        }
        let part_name = Some(part.name.clone());
        Ok(Self { location: part.to_string(), part_name, is_quiet: part.is_quiet, ..input })
    }

    fn is_visible(&self) -> bool {
        !self.file_name().starts_with('.')
    }

    /// Lists the members of a zip archive, or the files of a directory and its direct
    /// subdirectories, sorted by path. Hidden files are skipped.
    pub(crate) fn list_files(path: &Path) -> Result<Vec<Self>> {
        let to_error = |error| Error::unreadable(path.display(), error);
        let mut inputs = if path.metadata().map_err(to_error)?.is_dir() {
            Self::list_directory(path).map_err(to_error)?
        } else {
            Self::list_zip_members(path).map_err(to_error)?
        };
        inputs.retain(Self::is_visible);
        inputs.sort_by(|a, b| a.logical_path().cmp(b.logical_path()));
        Ok(inputs)
    }

    fn list_directory(directory: &Path) -> io::Result<Vec<Self>> {
        let mut paths = Vec::new();
        for entry in directory.read_dir()? {
            let path = entry?.path();
            match path.read_dir() {
                Ok(children) => paths.extend(children.flatten().map(|child| child.path())),
                Err(_) => paths.push(path),
            }
        }
        Ok(paths.into_iter().map(|path| Self::new(path, None)).collect())
    }

    fn list_zip_members(path: &Path) -> io::Result<Vec<Self>> {
        let archive = ZipArchive::new(File::open(path)?)?;
        let names = archive.file_names().flatten().filter(|name| !name.ends_with('/'));
        Ok(names.map(|name| Self::new(path.into(), Some(name.into()))).collect())
    }

    /// The path within the zip archive, or else the path on disk.
    pub(crate) fn logical_path(&self) -> &Path {
        self.zip_member.as_ref().map_or(&self.path, Path::new)
    }

    /// Returns the name in `rejects`, which does not depend on where the input is.
    pub(crate) fn get_stored_name(&self) -> String {
        self.part_name.clone().unwrap_or_else(|| self.file_name())
    }

    /// The last component of [`Self::logical_path`].
    pub(crate) fn file_name(&self) -> String {
        self.logical_path().file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// Returns the lowercase file name without a `.gz` or `.zst` extension.
    pub(crate) fn get_normalized_name(&self) -> String {
        self.file_name().to_lowercase().trim_end_matches(".gz").trim_end_matches(".zst").into()
    }

    /// Calls `read` with the decompressed bytes.
    pub(crate) fn with_byte_reader<T>(
        &self,
        read: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let mut archive = None;
        let mut reader =
            self.open_reader(&mut archive).map_err(|error| Error::unreadable(self, error))?;
        read(&mut reader)
    }

    /// Opens a decompressing reader. The reader of a zip member borrows from `archive`.
    fn open_reader<'a>(
        &self,
        archive: &'a mut Option<ZipArchive<File>>,
    ) -> io::Result<SizeLimitedReader<'a>> {
        let file = File::open(&self.path)?;
        let file_size = file.metadata()?.len();
        let max_size = file_size.saturating_mul(MAX_COMPRESSION_RATIO).max(MIN_SIZE_LIMIT);
        let source: Box<dyn Read> = match &self.zip_member {
            None => Box::new(file),
            Some(name) => {
                let member = archive.insert(ZipArchive::new(file)?).by_name(name)?;
                if member.size() > max_size {
                    return Err(build_size_limit_error());
                }
                Box::new(member)
            }
        };

        let mut source = BufReader::new(source);
        let prefix = source.fill_buf()?;
        let inner: Box<dyn Read> = if prefix.starts_with(GZIP_MAGIC) {
            Box::new(MultiGzDecoder::new(source))
        } else if prefix.starts_with(ZSTD_MAGIC) {
            Box::new(zstd::Decoder::with_buffer(source)?)
        } else {
            Box::new(source)
        };
        Ok(SizeLimitedReader { inner, remaining_bytes: max_size })
    }

    /// Calls `read` with the text transcoded to UTF-8. UTF-8 input is not validated here, so that
    /// the caller can report the line of an invalid byte.
    pub(crate) fn with_text_reader<T>(
        &self,
        charset: Option<Charset>,
        read: impl FnOnce(&mut dyn Read) -> Result<T>,
    ) -> Result<T> {
        let encoding = charset.map(|charset| charset.0).filter(|&encoding| encoding != UTF_8);
        self.with_byte_reader(|bytes| {
            let mut decoder = DecodeReaderBytesBuilder::new()
                .encoding(encoding)
                .bom_override(true)
                .utf8_passthru(true)
                .strip_bom(true)
                .build(bytes);
            read(&mut decoder)
        })
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.location)?;
        if let Some(member) = &self.zip_member {
            write!(f, "/{}", member.escape_debug())?;
        }
        Ok(())
    }
}

/// Fails after `remaining_bytes`, where `Read::take` would silently truncate the stream.
struct SizeLimitedReader<'a> {
    inner: Box<dyn Read + 'a>,
    remaining_bytes: u64,
}

impl Read for SizeLimitedReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.inner.read(buffer)?;
        let remaining_bytes = self.remaining_bytes.checked_sub(byte_count as u64);
        self.remaining_bytes = remaining_bytes.ok_or_else(build_size_limit_error)?;
        Ok(byte_count)
    }
}

fn build_size_limit_error() -> io::Error {
    io::Error::other(format!(
        "it decompresses to over {MAX_COMPRESSION_RATIO} times its size; if that is expected, \
         decompress it first"
    ))
}
