//! Selects the data files under a directory or a key prefix.

use anyhow::{Context, Result, bail};
use globset::{GlobBuilder, GlobMatcher};

/// The endings of incomplete files, checksums and notes, in lowercase.
const IGNORED_SUFFIXES: &str = ".tmp .temp .part .partial .filepart .crdownload .download \
    .inprogress ._copying_ .swp .bak .lock ~ _$folder$ .crc .md5 .sha1 .sha256 .done .md";

/// A location, split into its literal start and its glob. Its methods take paths relative to `root`.
pub struct Pattern<'a> {
    /// The components before the first one with a wildcard.
    pub root: &'a str,
    glob: Option<GlobMatcher>,
    /// Element `n` matches the first `n + 1` components of a path, up to the first `**`.
    prefix_globs: Vec<GlobMatcher>,
}

impl<'a> Pattern<'a> {
    /// Creates the pattern of every data file under `root`.
    pub fn from_literal(root: &'a str) -> Self {
        Self { root, glob: None, prefix_globs: Vec::new() }
    }

    pub fn parse(location: &'a str) -> Result<Self> {
        let Some(wildcard_offset) = location.find(['*', '?', '[', '{']) else {
            return Ok(Self::from_literal(location));
        };
        let root_length = location[..wildcard_offset].rfind('/').map_or(0, |offset| offset + 1);
        let (root, glob) = location.split_at(root_length);
        let glob = glob.trim_end_matches('/');
        let prefixes = glob.match_indices('/').map(|(offset, _)| &glob[..offset]).chain([glob]);
        let prefixes = prefixes.take_while(|prefix| !prefix.contains("**"));
        Ok(Self {
            root,
            glob: Some(compile_glob(glob).with_context(|| format!("invalid glob {location}"))?),
            prefix_globs: prefixes.map_while(|prefix| compile_glob(prefix).ok()).collect(),
        })
    }

    pub fn is_literal(&self) -> bool {
        self.glob.is_none()
    }

    /// Whether `path`, or a file below it, can match.
    pub fn can_match(&self, path: &str) -> bool {
        self.prefix_globs.get(path.matches('/').count()).is_none_or(|glob| glob.is_match(path))
    }

    /// Whether to read the file at `path`: it or one of its directories matches, and is not ignored.
    /// Fails if the file belongs to a table format whose directory also holds deleted rows.
    pub fn is_selected(&self, path: &str) -> Result<bool> {
        let mut prefixes = path.match_indices('/').map(|(offset, _)| &path[..offset]).chain([path]);
        if self.glob.as_ref().is_some_and(|glob| !prefixes.any(|prefix| glob.is_match(prefix))) {
            return Ok(false);
        }
        if path.split('/').any(is_table_metadata) {
            bail!(
                "{} holds a Delta, Iceberg or Hudi table, whose files include deleted rows. Export \
                 its current version as plain Parquet",
                self.root
            );
        }
        let lowercase_path = path.to_lowercase();
        let is_ignored = |name: &str| {
            is_hidden(name) || IGNORED_SUFFIXES.split(' ').any(|suffix| name.ends_with(suffix))
        };
        Ok(!lowercase_path.split('/').any(is_ignored))
    }

    /// Returns the [name](guru_ingest::InputPart::name) of the file at `path`.
    pub fn format_name(&self, path: &str) -> String {
        match super::get_last_segment(self.root) {
            "" | "." | ".." => path.into(),
            directory => format!("{directory}/{path}"),
        }
    }
}

fn compile_glob(glob: &str) -> Result<GlobMatcher, globset::Error> {
    Ok(GlobBuilder::new(glob).literal_separator(true).build()?.compile_matcher())
}

/// Hadoop's rule, in which `_name=value` is a partition, and the lock files of office programs.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '~'])
        || name.starts_with('_') && !name.contains('=')
        || name.split('.').next() == Some("readme")
}

fn is_table_metadata(name: &str) -> bool {
    matches!(name, "_delta_log" | ".hoodie") || name.ends_with(".metadata.json")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select_paths(location: &str, paths: &str) -> String {
        let pattern = Pattern::parse(location).unwrap();
        let paths = paths.split(' ').filter(|path| pattern.is_selected(path).unwrap());
        Vec::from_iter(paths.inspect(|path| assert!(pattern.can_match(path)))).join(" ")
    }

    #[test]
    fn markers_and_temporary_files_are_skipped() {
        let paths = "_SUCCESS .a.csv.crc _temporary/0/a.csv a.csv.tmp a.csv._COPYING_ ~$a.csv \
            README.txt b.tmp/a.csv 000000_0 _day=1/a.csv part-0.snappy.parquet";
        assert_eq!(select_paths("events", paths), "000000_0 _day=1/a.csv part-0.snappy.parquet");
    }

    #[test]
    fn glob_selects_files_and_whole_directories() {
        let paths = "a.csv a.tsv day=1/a.csv day=2/hour=1/a.csv old/a.csv";
        for (location, expected) in [
            ("events/*.csv", "a.csv"),
            ("*.{csv,tsv}", "a.csv a.tsv"),
            ("/srv/day=*/", "day=1/a.csv day=2/hour=1/a.csv"),
            ("events/day=[2-9]/*/a.csv", "day=2/hour=1/a.csv"),
            ("events/**/*.csv", "a.csv day=1/a.csv day=2/hour=1/a.csv old/a.csv"),
        ] {
            assert_eq!(select_paths(location, paths), expected, "{location}");
        }
        assert!(!Pattern::parse("*.csv").unwrap().can_match("lake"));
    }

    #[test]
    fn delta_table_is_refused() {
        assert!(Pattern::from_literal("events").is_selected("_delta_log/0.json").is_err());
    }
}
