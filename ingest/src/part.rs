//! One file of an input that may be a directory, a glob, a list or a URL.

use std::{fmt, path::PathBuf, sync::Arc};

use jiff::civil::Date;
use percent_encoding::percent_decode_str;
use tempfile::TempPath;

use crate::settings::InputFile;

/// The value that Hive and Spark write for a null in a partition column.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// A file on the local disk, with the settings of its input. It is displayed as its path or URL.
#[derive(Clone, Debug)]
pub struct InputPart {
    /// The settings of the whole input.
    pub settings: InputFile,
    /// The file's name, preceded by the directories from the input's own down, as in
    /// `events/day=2027-01-07/part-0.csv`. It does not change when the input is moved.
    pub name: String,
    /// Whether to omit the log messages that every part of the input would repeat.
    pub is_quiet: bool,
    pub(crate) path: PathBuf,
    location: String,
    /// Deletes a downloaded copy when the last clone is dropped.
    _temp_file: Option<Arc<TempPath>>,
}

impl InputPart {
    /// Creates the part for the file at `path`.
    pub fn from_local_file(path: PathBuf, name: String, settings: InputFile) -> Self {
        let location = path.display().to_string();
        Self { settings, name, is_quiet: false, path, location, _temp_file: None }
    }

    /// Creates the part for a copy of the file at `url`, which must hold no credentials.
    pub fn from_download(
        temp_file: Arc<TempPath>,
        url: String,
        name: String,
        settings: InputFile,
    ) -> Self {
        let path = temp_file.to_path_buf();
        Self { settings, name, is_quiet: false, path, location: url, _temp_file: Some(temp_file) }
    }

    /// Returns the lowercase name of the input's file or directory, without extensions.
    pub(crate) fn get_input_stem(&self) -> String {
        self.name.split(['/', '.']).next().unwrap_or_default().to_lowercase()
    }

    /// Returns the column name and the value of each `name=value` directory. If they hold a date,
    /// it is also returned as `rated_at`.
    pub(crate) fn list_partitions(&self) -> Vec<(String, String)> {
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let directories = self.name.rsplit('/').skip(1);
        let mut partitions: Vec<(String, String)> = directories
            .filter_map(|directory| directory.split_once('='))
            .map(|(name, value)| (decode(name), decode(value).replace(NULL_PARTITION, "")))
            .collect();
        if let Some(date) = find_date(&partitions) {
            partitions.push(("rated_at".into(), date.to_string()));
        }
        partitions
    }
}

/// Finds a date in one partition, such as `dt=2027-01-07`, or in `year=2027/month=1/day=7`.
fn find_date(partitions: &[(String, String)]) -> Option<Date> {
    let find_value = |name: &str| {
        let partition = partitions.iter().find(|(other, _)| other.eq_ignore_ascii_case(name));
        partition.map(|(_, value)| value)
    };
    let combine_fields = || {
        let year = find_value("year")?.parse().ok()?;
        Date::new(year, find_value("month")?.parse().ok()?, find_value("day")?.parse().ok()?).ok()
    };
    partitions.iter().find_map(|(_, value)| value.parse().ok()).or_else(combine_fields)
}

impl<P: Into<PathBuf>> From<P> for InputPart {
    fn from(path: P) -> Self {
        let path = path.into();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into();
        let settings = InputFile::from_locations(path.to_string_lossy().as_ref().into());
        Self::from_local_file(path, name, settings)
    }
}

impl fmt::Display for InputPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.location)
    }
}

/// Names the input of `parts` in a message about all of them.
pub(crate) fn describe_input(parts: &[InputPart]) -> String {
    match parts {
        [] => String::new(),
        [part] => part.to_string(),
        [part, ..] => part.settings.file.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_partitions(name: &str) -> String {
        let part = InputPart::from_local_file(PathBuf::new(), name.into(), InputFile::default());
        let partitions = part.list_partitions().into_iter();
        Vec::from_iter(partitions.map(|(name, value)| format!("{name}:{value}"))).join(" ")
    }

    #[test]
    fn partitions_are_decoded_and_give_a_date() {
        for (name, expected) in [
            ("events/a=b.csv", ""),
            ("events/genre=Sci%2DFi/a.csv", "genre:Sci-Fi"),
            ("events/genre=__HIVE_DEFAULT_PARTITION__/a.csv", "genre:"),
            ("events/dt=2027-01-07/hour=3/a.csv", "hour:3 dt:2027-01-07 rated_at:2027-01-07"),
            ("year=2027/month=01/day=7/a.csv", "day:7 month:01 year:2027 rated_at:2027-01-07"),
        ] {
            assert_eq!(format_partitions(name), expected);
        }
    }
}
