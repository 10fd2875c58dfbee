//! The names of the published datasets, and checksum verification. The caller downloads them.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use md5::{Digest, Md5};
use zip::{ZipArchive, result::ZipResult};

use crate::{Error, Result};

/// The datasets that GroupLens publishes.
pub const DATASET_NAMES: [&str; 8] =
    ["ml-100k", "ml-1m", "ml-10m", "ml-20m", "ml-25m", "ml-32m", "ml-latest", "ml-latest-small"];

const HINT: &str = "Retry, set `ingest.mirror`, or set `movielens` to a local zip";

/// Verifies the file at `zip_path` against `checksum_file`, the content of `{url}.md5`, which is
/// `MD5 (ml-1m.zip) = hex` or `hex  ml-1m.zip`.
pub fn verify_checksum(zip_path: &Path, checksum_file: &str, url: &str) -> Result<()> {
    let expected = checksum_file
        .split(|c: char| !c.is_ascii_hexdigit())
        .find(|word| word.len() == 32)
        .ok_or_else(|| {
            Error::file(format!("{url}.md5"), format!("it contains no checksum. {HINT}"))
        })?;
    let actual =
        compute_md5(zip_path).map_err(|error| Error::unreadable(zip_path.display(), error))?;
    if !actual.eq_ignore_ascii_case(expected) {
        let message = format!("its MD5 checksum is {actual}, not the published {expected}. {HINT}");
        return Err(Error::file(url, message));
    }
    Ok(())
}

/// Verifies the CRC-32 of each file in the zip at `zip_path`, which was downloaded from `url`.
pub fn verify_zip(zip_path: &Path, url: &str) -> Result<()> {
    read_all_entries(zip_path)
        .map_err(|error| Error::file(url, format!("it is not a complete zip: {error}. {HINT}")))
}

fn read_all_entries(zip_path: &Path) -> ZipResult<()> {
    let mut archive = ZipArchive::new(File::open(zip_path)?)?;
    for index in 0..archive.len() {
        io::copy(&mut archive.by_index(index)?, &mut io::sink())?;
    }
    Ok(())
}

fn compute_md5(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut hasher = Md5::new();
    let mut buffer = vec![0; 1 << 16];
    while let byte_count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..byte_count]);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TempDirectory;

    #[test]
    fn parses_both_checksum_file_formats() {
        // RFC 1321, appendix A.5.
        let checksum = "900150983cd24fb0d6963f7d28e17f72";
        let directory = TempDirectory::new();
        let verify = |text: &str| {
            verify_checksum(&directory.write("set.zip", "abc"), text, "mirror/set.zip")
        };
        verify(&format!("MD5 (set.zip) = {checksum}\n")).unwrap();
        verify(&format!("{}  set.zip\n", checksum.to_uppercase())).unwrap();
        assert!(verify(&"0".repeat(32)).unwrap_err().to_string().contains("not the published"));
        assert!(verify("<html>").unwrap_err().to_string().contains("no checksum"));
    }
}
