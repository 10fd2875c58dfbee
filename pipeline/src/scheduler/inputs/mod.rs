//! Resolves the inputs that stages declare to files, whatever their location.
//!
//! Each location is listed and fingerprinted once per run, so all stages read the same versions. A
//! file that appears later is left for the next run, and one that changes fails the stage.

mod file_hashes;
mod local;
mod objects;
mod pattern;
mod schemes;

use std::{
    collections::{BTreeMap, HashSet},
    fmt::Display,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use guru_ingest::{
    InputPart,
    settings::{InputFile, Locations, redact_location},
};
use guru_lake::{Lake, ObjectUrl};
use rayon::prelude::*;
use tempfile::{NamedTempFile, TempPath};

use self::{
    file_hashes::{FileHashes, HashedFile, hash_content},
    objects::RemoteObject,
};
use super::StageContext;
use crate::Config;

/// The locations of one input, and what is needed to reach them.
pub struct InputSource {
    locations: Locations,
    /// The directory at which relative paths start.
    directory: PathBuf,
    crawler: guru_crawler::Settings,
}

impl InputSource {
    /// Lists the resolved paths, and the URLs without credentials.
    pub(super) fn list_locations(&self) -> impl Iterator<Item = String> {
        self.locations.iter().map(|location| {
            if location.contains("://") {
                redact_location(location)
            } else {
                self.directory.join(location).display().to_string()
            }
        })
    }
}

impl Config {
    /// Returns the argument of [`Stage::input_files`](super::Stage::input_files) for `file`.
    pub(crate) fn locate_input(&self, file: &InputFile) -> InputSource {
        let locations = file.file.clone();
        InputSource { locations, directory: self.directory.clone(), crawler: self.crawler.clone() }
    }
}

impl From<PathBuf> for InputSource {
    fn from(path: PathBuf) -> Self {
        Self {
            locations: path.file_name().unwrap_or_default().to_string_lossy().as_ref().into(),
            directory: path.parent().unwrap_or(Path::new("")).into(),
            crawler: guru_crawler::Settings::default(),
        }
    }
}

/// One version of one file of an input.
#[derive(Clone)]
pub struct ListedFile {
    /// See [`InputPart::name`]. It is unique among the files of a stage.
    pub name: String,
    /// Changes whenever the content does.
    pub fingerprint: String,
    /// The size in bytes.
    pub size: u64,
    /// The location that lists the file, without credentials.
    pub input: String,
    /// Whether this is the last file of its input, which is the one that notices are logged for.
    is_last: bool,
    /// The file's path or URL, without credentials.
    location: String,
    content: Content,
}

#[derive(Clone)]
enum Content {
    Local(HashedFile),
    Object(RemoteObject),
    Download(Arc<TempPath>),
}

impl ListedFile {
    /// Returns the file with `settings`. An object is downloaded to a temporary file.
    pub fn fetch_part(&self, settings: &InputFile) -> Result<InputPart> {
        let name = self.name.clone();
        let settings = settings.clone();
        let url = self.location.clone();
        let mut part = match &self.content {
            Content::Local(file) => InputPart::from_local_file(file.path.clone(), name, settings),
            Content::Object(object) => {
                InputPart::from_download(Arc::new(object.download()?), url, name, settings)
            }
            Content::Download(temp_file) => {
                InputPart::from_download(Arc::clone(temp_file), url, name, settings)
            }
        };
        part.is_quiet = !self.is_last;
        Ok(part)
    }
}

/// The files that one stage has declared.
#[derive(Default)]
pub struct StageFiles {
    inputs: Vec<(Locations, Vec<ListedFile>)>,
    /// The name and the fingerprint of each location.
    pub fingerprints: Vec<(String, String)>,
}

impl StageFiles {
    /// Fails if a local file has changed since it was hashed.
    pub fn check_unchanged(&self) -> io::Result<()> {
        for file in self.inputs.iter().flat_map(|(_, files)| files) {
            if let Content::Local(file) = &file.content {
                file.check_unchanged()?;
            }
        }
        Ok(())
    }
}

impl<'a> StageContext<'a> {
    /// Lists the files of the declared input `file`, in reading order. There is at least one.
    pub fn list_input(&self, file: &InputFile) -> Result<&'a [ListedFile]> {
        let mut inputs = self.input_files.into_iter().flat_map(|files| &files.inputs);
        let input = inputs.find(|(locations, _)| *locations == file.file);
        let (_, files) = input.with_context(|| format!("input {} is not declared", file.file))?;
        Ok(files)
    }

    /// Returns every file of the declared input `file`, in reading order.
    pub fn fetch_input(&self, file: &InputFile) -> Result<Vec<InputPart>> {
        self.list_input(file)?.par_iter().map(|listed_file| listed_file.fetch_part(file)).collect()
    }
}

/// Lists the inputs of one run.
pub struct InputResolver {
    file_hashes: FileHashes,
    /// The files of each location that has been listed, by its directory and text.
    listings: BTreeMap<(PathBuf, String), Vec<ListedFile>>,
}

impl InputResolver {
    pub fn load(lake: &Lake) -> Result<Self> {
        Ok(Self { file_hashes: FileHashes::load(lake)?, listings: BTreeMap::new() })
    }

    /// Saves the hashes of local files for the next run.
    pub fn save(&self, lake: &Lake) -> Result<()> {
        self.file_hashes.save(lake)
    }

    /// Lists the files of `sources`. A file that two locations of a source match is listed once.
    pub fn resolve_sources(&mut self, sources: &[InputSource]) -> Result<StageFiles> {
        let mut stage_files = StageFiles::default();
        let mut name_counts = BTreeMap::<String, usize>::new();
        for source in sources {
            let mut files = Vec::new();
            for location in source.locations.iter() {
                let listing = self.list_location(source, location)?;
                stage_files.fingerprints.push(compute_fingerprint(location, listing));
                files.extend_from_slice(listing);
            }

            let mut versions = HashSet::new();
            files.retain(|file| versions.insert((file.location.clone(), file.fingerprint.clone())));
            for file in &mut files {
                let count = name_counts.entry(file.name.clone()).or_default();
                *count += 1;
                if *count > 1 {
                    file.name += &format!(" ({count})");
                }
            }
            if let Some(file) = files.last_mut() {
                file.is_last = true;
            }
            stage_files.inputs.push((source.locations.clone(), files));
        }
        Ok(stage_files)
    }

    /// Lists and hashes the local files of `source` in advance. An error is raised again when the
    /// stage starts.
    pub fn prefetch_local_files(&mut self, source: &InputSource) {
        for location in source.locations.iter().filter(|location| !location.contains("://")) {
            let _ = self.list_location(source, location);
        }
    }

    /// Returns the size in bytes of the largest location that has been listed.
    pub fn get_max_size(&self) -> u64 {
        let sizes = self.listings.values().map(|files| files.iter().map(|file| file.size).sum());
        sizes.max().unwrap_or(0)
    }

    fn list_location(&mut self, source: &InputSource, location: &str) -> Result<&[ListedFile]> {
        let key = (source.directory.clone(), location.to_owned());
        if !self.listings.contains_key(&key) {
            let files = if let Some(url) = ObjectUrl::parse(location)? {
                objects::list_objects(&url)?
            } else if schemes::is_web_url(location) {
                vec![download_file(&source.crawler, location)?]
            } else {
                schemes::check_is_path(location)?;
                local::list_files(&source.directory, location, &mut self.file_hashes)?
            };
            ensure!(
                !files.is_empty(),
                "{} matches no data file. Check the path; names that start with `_` or `.`, and \
                 temporary files, are skipped",
                redact_location(location)
            );
            self.listings.insert(key.clone(), files);
        }
        Ok(&self.listings[&key])
    }
}

/// Returns the name and the fingerprint of a `location` that lists `files`. Neither depends on its
/// parent directory, so moving an input invalidates no stage.
fn compute_fingerprint(location: &str, files: &[ListedFile]) -> (String, String) {
    let name = get_last_segment(&redact_location(location)).to_owned();
    if let [file] = files
        && file.name == name
    {
        return (name, file.fingerprint.clone());
    }
    let mut hasher = blake3::Hasher::new();
    for file in files {
        hasher.update(format!("{}\0{}\0", file.name, file.fingerprint).as_bytes());
    }
    (name, hasher.finalize().to_string())
}

fn get_last_segment(location: &str) -> &str {
    let path = location.trim_suffix("?REDACTED").trim_end_matches('/');
    path.rsplit('/').next().unwrap_or(path)
}

/// Downloads an `https://` input. Its version is known only from its content.
fn download_file(settings: &guru_crawler::Settings, url: &str) -> Result<ListedFile> {
    let location = redact_location(url);
    let name = get_last_segment(&location).to_owned();
    let temp_file = create_temp_file(&name)?.into_temp_path();
    guru_crawler::download_file(settings, url, &temp_file)?;
    let file = std::fs::File::open(&temp_file)?;
    Ok(ListedFile {
        name,
        size: file.metadata()?.len(),
        fingerprint: hash_content(file)?,
        input: location.clone(),
        is_last: false,
        location,
        content: Content::Download(Arc::new(temp_file)),
    })
}

/// Creates a file that only this user can read. It keeps the extensions of `name`, which tell the
/// format.
fn create_temp_file(name: &str) -> Result<NamedTempFile> {
    let extensions = name.find('.').map_or("", |offset| &name[offset..]);
    let temp_file = tempfile::Builder::new().prefix("guru-input-").suffix(extensions).tempfile();
    temp_file.context("cannot create a temporary file for a remote input; check TMPDIR")
}

/// `ResourceBusy` makes the exit code that of a retryable failure.
fn build_changed_error(location: impl Display) -> io::Error {
    let message = format!(
        "{location} changed while it was being read; run again once it is complete. To avoid this, \
         write inputs under a temporary name and rename them"
    );
    io::Error::new(io::ErrorKind::ResourceBusy, message)
}
