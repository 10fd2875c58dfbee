//! Downloading a published MovieLens dataset into `downloads/`, next to the configuration file.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use guru_crawler::{Diagnosis, Error, download_file, probe_download};
use guru_ingest::movielens::download::{DATASET_NAMES, verify_checksum, verify_zip};
use guru_schema::redact::redact_url;

use crate::Config;

const HINT: &str =
    "Set `ingest.mirror`, or download the zip manually and set `movielens` to its path";
const ZIP_MAGIC: &[u8] = b"PK";

/// Returns the path of the zip of the dataset `name`. If it does not exist, it is first downloaded
/// from `ingest.mirror`, and verified against its MD5 checksum or else its own CRCs.
pub fn download_dataset(config: &Config, name: &str) -> Result<PathBuf> {
    let zip_path = get_zip_path(config, name);
    if zip_path.exists() {
        return Ok(zip_path);
    }
    tracing::info!("downloading {name} from {}", redact_url(&config.pipeline.ingest.mirror));

    let directory = zip_path.parent().unwrap_or(Path::new(""));
    let describe_write_error = || format!("cannot write to directory {}", directory.display());
    let describe_download_error = || format!("cannot download {name}. {HINT}");
    fs::create_dir_all(directory).with_context(describe_write_error)?;
    let temp_directory = tempfile::tempdir_in(directory).with_context(describe_write_error)?;
    let checksum_path = temp_directory.path().join("md5");
    let temp_zip_path = temp_directory.path().join("zip");

    let checksum_url = build_url(config, &format!("{name}.zip.md5"));
    let checksum = match download_file(&config.crawler, &checksum_url, &checksum_path) {
        Ok(()) => Some(fs::read(checksum_path)?),
        // An object store returns 403 for a missing key if listing is not permitted.
        Err(Error::Download { status: Some(403 | 404 | 410), .. }) => None,
        Err(error) => return Err(error).with_context(describe_download_error),
    };
    let zip_url = build_url(config, &format!("{name}.zip"));
    download_file(&config.crawler, &zip_url, &temp_zip_path)
        .with_context(describe_download_error)?;

    // The query may contain a token, which must not appear in an error.
    let (display_url, _) = zip_url.split_once('?').unwrap_or((&zip_url, ""));
    let display_url = redact_url(display_url);
    match checksum {
        Some(checksum) => {
            verify_checksum(&temp_zip_path, &String::from_utf8_lossy(&checksum), &display_url)?;
        }
        None => {
            tracing::info!("the mirror has no {name}.zip.md5, so the zip's CRCs are verified");
            verify_zip(&temp_zip_path, &display_url)?;
        }
    }
    fs::rename(temp_zip_path, &zip_path).with_context(describe_write_error)?;
    Ok(zip_path)
}

impl Config {
    /// Requests the start of the MovieLens zip, if a run would have to download it.
    pub fn diagnose_download(&self) -> Option<Diagnosis> {
        let name =
            self.pipeline.movielens.as_deref().filter(|name| DATASET_NAMES.contains(name))?;
        if self.directory.join(name).exists() || get_zip_path(self, name).exists() {
            return None;
        }
        let url = build_url(self, &format!("{name}.zip"));
        let mut diagnosis =
            Diagnosis::from_download("movielens", probe_download(&self.crawler, &url, ZIP_MAGIC));
        if !diagnosis.is_working {
            diagnosis.problems.push(HINT.into());
        }
        Some(diagnosis)
    }
}

fn get_zip_path(config: &Config, name: &str) -> PathBuf {
    config.directory.join("downloads").join(format!("{name}.zip"))
}

/// The URL of `file_name` under `ingest.mirror`, with any query that the setting has.
fn build_url(config: &Config, file_name: &str) -> String {
    let mirror = &config.pipeline.ingest.mirror;
    let (base_url, query) = mirror.split_at(mirror.find('?').unwrap_or(mirror.len()));
    format!("{}/{file_name}{query}", base_url.trim_end_matches('/'))
}
