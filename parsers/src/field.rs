//! The fields of a [`Record`], and the labels that sites print beside their values.

use guru_schema::tables::Record;

use crate::normalize;

/// A record field that a labelled value or a CSS selector can set.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Field {
    Title,
    Year,
    Synopsis,
    Mpaa,
    Genres,
    Directors,
    Writers,
    Stars,
    Countries,
    Languages,
    Keywords,
    Awards,
}

impl Field {
    /// Maps a label such as `Directed by`, `Genre(s):` or `first_aired` to its field.
    pub fn from_label(label: &str) -> Option<Self> {
        let label = label.to_lowercase().replace("(s)", "").replace(['_', ':'], " ");
        let label = normalize::clean_line(&label)?;
        // The patterns omit one trailing `s`, hence `synopsi` and `countrie`.
        Some(match label.trim_suffix('s') {
            "year"
            | "release year"
            | "released"
            | "release"
            | "release date"
            | "first aired"
            | "original release"
            | "airdate"
            | "air date"
            | "original air date"
            | "release date (theaters)"
            | "release date (streaming)"
            | "in theater" => Self::Year,
            "synopsi" | "brief synopsi" | "full synopsi" | "plot" | "plot summary"
            | "storyline" => Self::Synopsis,
            "rating" | "rated" | "mpaa" | "mpaa rating" | "mpa rating" => Self::Mpaa,
            "genre" => Self::Genres,
            "director" | "directed by" => Self::Directors,
            "writer" | "written by" | "screenplay" | "screenplay by" | "screenwriter"
            | "teleplay" | "teleplay by" => Self::Writers,
            "starring" | "star" | "cast" | "voice" | "voices of" => Self::Stars,
            "country" | "countrie" | "country of origin" | "countries of origin" => Self::Countries,
            "language" | "original language" => Self::Languages,
            "keyword" => Self::Keywords,
            "award" => Self::Awards,
            _ => return None,
        })
    }

    /// Parses `text` and merges it into this field of `record`. Lists are extended, the earliest
    /// year and the longest synopsis are retained, and any other field keeps its first value.
    pub fn merge_value(self, record: &mut Record, text: &str) {
        match self {
            Self::Title => {
                record.title = record.title.take().or_else(|| normalize::clean_line(text))
            }
            Self::Year => record.year = normalize::find_years(text).chain(record.year).min(),
            Self::Synopsis => {
                let current_length = record.synopsis.as_ref().map_or(0, String::len);
                if let Some(synopsis) = normalize::clean_synopsis(text)
                    && synopsis.len() > current_length
                {
                    record.synopsis = Some(synopsis);
                }
            }
            Self::Mpaa => record.mpaa = record.mpaa.take().or_else(|| normalize::parse_mpaa(text)),
            Self::Genres => record.genres.extend(normalize::split_list(text)),
            Self::Directors => record.directors.extend(normalize::split_names(text)),
            Self::Writers => record.writers.extend(normalize::split_names(text)),
            Self::Stars => record.stars.extend(normalize::split_names(text)),
            Self::Countries => record.countries.extend(normalize::split_locale_names(text)),
            Self::Languages => record.languages.extend(normalize::split_locale_names(text)),
            Self::Keywords => record.keywords.extend(normalize::split_list(text)),
            Self::Awards => {
                record.awards = record.awards.take().or_else(|| normalize::clean_line(text))
            }
        }
    }
}

/// Sets each field of `record` that is `None` or empty to its value in `fallback`.
pub(crate) fn fill_missing_fields(record: &mut Record, fallback: Record) {
    macro_rules! fill_if {
        ($is_missing:ident: $($field:ident),+) => {
            $(if record.$field.$is_missing() {
                record.$field = fallback.$field;
            })+
        };
    }
    fill_if!(is_none: url, title, year, synopsis, outline, mpaa, awards);
    fill_if!(is_empty: genres, directors, writers, stars, countries, languages, keywords);
}
