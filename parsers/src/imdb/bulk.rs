//! IMDb's bulk files: tab-separated, one row per line, no quoting, and `\N` for null.

use std::{
    collections::{BTreeMap, HashMap},
    io::{self, BufRead, Read},
};

use strum::VariantArray;

use super::{create_page, parse_kind};
use crate::{
    ParseError, ParsedPage, ids,
    page::{Attribution, MAX_STARS},
};

/// The files that [`BulkParser`] parses, in the order that it requires.
pub const BULK_FILES: [&str; 4] =
    ["title.basics.tsv.gz", "title.crew.tsv.gz", "title.principals.tsv.gz", "name.basics.tsv.gz"];

/// The licence text is the credit that IMDb requires, followed by its usage restriction.
const ATTRIBUTION: Attribution = Attribution::new(
    "imdb",
    "Information courtesy of IMDb (https://www.imdb.com). Used with permission. Personal, non-commercial use only",
);

const MAX_LINE_BYTES: u64 = 1 << 20;

/// An error in parsing a bulk file.
#[derive(Debug, thiserror::Error)]
pub enum BulkError {
    /// Reading the stream failed.
    #[error("cannot read line {line} ({source}); download the file again")]
    Io {
        /// The 1-based line number.
        line: u64,
        /// The underlying error.
        source: io::Error,
    },
    /// The first line is not the header of any of [`BULK_FILES`].
    #[error(
        "line 1 is not the header of title.basics, title.crew, title.principals or name.basics; provide one of those files, decompressed"
    )]
    Header,
    /// `title.crew` or `title.principals` was parsed after `name.basics`.
    #[error("name.basics was parsed before title.crew or title.principals; parse it last")]
    Order,
}

#[derive(Clone, Copy, PartialEq, VariantArray)]
enum FileKind {
    Basics,
    Crew,
    Principals,
    Names,
}

impl FileKind {
    /// The columns that are parsed. The first is the key.
    fn column_names(self) -> &'static [&'static str] {
        match self {
            Self::Basics => {
                &["tconst", "titleType", "primaryTitle", "originalTitle", "startYear", "genres"]
            }
            Self::Crew => &["tconst", "directors", "writers"],
            Self::Principals => &["tconst", "ordering", "nconst", "category"],
            Self::Names => &["nconst", "primaryName"],
        }
    }
}

/// The kind of a file and the positions of its columns.
struct FileLayout {
    kind: FileKind,
    /// The index in a row of each of `kind.column_names()`.
    column_indices: Vec<usize>,
}

impl FileLayout {
    /// Returns `None` unless `header` has all the columns of a file kind, with the key first.
    fn from_header(header: &str) -> Option<Self> {
        let header_names: Vec<&str> =
            header.trim_start_matches('\u{feff}').trim_end().split('\t').collect();
        FileKind::VARIANTS.iter().find_map(|&kind| {
            let mut column_indices = Vec::new();
            for column_name in kind.column_names() {
                column_indices.push(header_names.iter().position(|name| name == column_name)?);
            }
            (column_indices[0] == 0).then_some(Self { kind, column_indices })
        })
    }

    /// Returns the cells of `row` in the order of `kind.column_names()`. A null or missing cell is
    /// an empty string.
    fn select_cells<'a>(&self, row: &'a str) -> Vec<&'a str> {
        let cells: Vec<&str> = row.trim_end_matches(['\r', '\n']).split('\t').collect();
        self.column_indices
            .iter()
            .map(|&index| match cells.get(index) {
                None | Some(&"\\N") => "",
                Some(&cell) => cell,
            })
            .collect()
    }
}

/// Joins the bulk files, which have no plots or MPAA ratings, for a set of titles. The files are
/// streamed, so memory use depends on the number of requested titles and not on the file sizes.
#[derive(Debug, Default)]
pub struct BulkParser {
    /// The requested titles, by IMDb id.
    titles: HashMap<String, PartialTitle>,
    /// Every credited person, by id. The name is `None` until `name.basics` has been parsed.
    person_names: HashMap<String, Option<String>>,
    has_parsed_names: bool,
}

/// A title whose credits are still person ids.
#[derive(Debug, Default)]
struct PartialTitle {
    /// `None` unless `title.basics` has a row for the title.
    page: Option<ParsedPage>,
    director_ids: Vec<String>,
    writer_ids: Vec<String>,
    /// Keyed by billing order.
    actor_ids: BTreeMap<u32, String>,
}

impl BulkParser {
    /// Creates a parser that retains only the titles in `imdb_ids`.
    pub fn new(imdb_ids: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let titles = imdb_ids
            .into_iter()
            .filter_map(|id| ids::normalize_imdb_id(id.as_ref()))
            .map(|id| (id, PartialTitle::default()))
            .collect();
        Self { titles, ..Self::default() }
    }

    /// Parses one of [`BULK_FILES`], decompressed. The file is identified by its header.
    pub fn parse_file(&mut self, mut stream: impl BufRead) -> Result<(), BulkError> {
        let mut line = Vec::new();
        read_line(&mut stream, &mut line, 1)?;
        let layout =
            FileLayout::from_header(&String::from_utf8_lossy(&line)).ok_or(BulkError::Header)?;
        match layout.kind {
            FileKind::Crew | FileKind::Principals if self.has_parsed_names => {
                return Err(BulkError::Order);
            }
            FileKind::Names => self.has_parsed_names = true,
            _ => {}
        }

        for line_number in 2.. {
            read_line(&mut stream, &mut line, line_number)?;
            if line.is_empty() {
                break;
            }
            if self.is_requested(layout.kind, &line) {
                let row = String::from_utf8_lossy(&line);
                self.add_row(layout.kind, &layout.select_cells(&row));
            }
        }
        Ok(())
    }

    /// Whether the key of `line` is a requested title or a credited person. Only the key is
    /// decoded.
    #[inline]
    fn is_requested(&self, kind: FileKind, line: &[u8]) -> bool {
        let key_length = memchr::memchr(b'\t', line).unwrap_or(0);
        let key = std::str::from_utf8(&line[..key_length]).unwrap_or_default();
        if kind == FileKind::Names {
            self.person_names.contains_key(key)
        } else {
            self.titles.contains_key(key)
        }
    }

    fn add_row(&mut self, kind: FileKind, cells: &[&str]) {
        if let (FileKind::Names, &[person_id, name]) = (kind, cells) {
            self.person_names.insert(person_id.to_owned(), Some(name.to_owned()));
            return;
        }

        let Some(title) = self.titles.get_mut(cells[0]) else { return };
        match (kind, cells) {
            (FileKind::Basics, &[id, title_type, primary_title, original_title, year, genres]) => {
                let mut page = create_page(id);
                page.kind = parse_kind(title_type);
                page.other_titles = vec![original_title.to_owned()];
                page.record.title = Some(primary_title.to_owned());
                page.record.year = year.parse().ok();
                page.record.genres = split_cell(genres);
                title.page = Some(page);
            }
            (FileKind::Crew, &[_, director_ids, writer_ids]) => {
                title.director_ids = split_cell(director_ids);
                title.writer_ids = split_cell(writer_ids);
                for person_id in title.director_ids.iter().chain(&title.writer_ids) {
                    self.person_names.insert(person_id.clone(), None);
                }
            }
            (FileKind::Principals, &[_, ordering, person_id, category]) => {
                match category {
                    "actor" | "actress" | "self" => {
                        let billing_order = ordering.parse().unwrap_or(u32::MAX);
                        title.actor_ids.insert(billing_order, person_id.to_owned());
                    }
                    "director" => title.director_ids.push(person_id.to_owned()),
                    "writer" => title.writer_ids.push(person_id.to_owned()),
                    _ => return,
                }
                self.person_names.insert(person_id.to_owned(), None);
            }
            _ => {}
        }
    }

    /// Returns a page for each requested title that has a row in `title.basics`, by IMDb id.
    pub fn into_pages(mut self) -> BTreeMap<String, ParsedPage> {
        let mut pages = BTreeMap::new();
        for (imdb_id, title) in std::mem::take(&mut self.titles) {
            let Some(mut page) = title.page else { continue };
            page.record.directors = self.resolve_names(title.director_ids.iter());
            page.record.writers = self.resolve_names(title.writer_ids.iter());
            page.record.stars = self.resolve_names(title.actor_ids.values().take(MAX_STARS));
            pages.insert(imdb_id, page.finalize(ATTRIBUTION));
        }
        pages
    }

    /// Maps `person_ids` to names, skipping any that `name.basics` did not list.
    fn resolve_names<'a>(&self, person_ids: impl Iterator<Item = &'a String>) -> Vec<String> {
        person_ids.filter_map(|id| self.person_names.get(id)?.clone()).collect()
    }
}

/// Replaces `line` with the next line of `stream`, up to `MAX_LINE_BYTES`. At EOF it is empty.
fn read_line(
    stream: &mut impl BufRead,
    line: &mut Vec<u8>,
    line_number: u64,
) -> Result<(), BulkError> {
    line.clear();
    stream
        .take(MAX_LINE_BYTES)
        .read_until(b'\n', line)
        .map_err(|source| BulkError::Io { line: line_number, source })?;
    Ok(())
}

fn split_cell(cell: &str) -> Vec<String> {
    cell.split(',').map(str::to_owned).collect()
}

/// Parses the first row of `text`, which is a header and rows of `title.basics`.
pub(super) fn parse_first_title(text: &str) -> Result<ParsedPage, ParseError> {
    let first_id = text.lines().nth(1).and_then(|row| row.split('\t').next());
    let mut parser = BulkParser::new(first_id);
    if parser.parse_file(text.as_bytes()).is_err() {
        return Err(ParseError::malformed("the body is not HTML, JSON or a bulk file"));
    }
    parser.into_pages().into_values().next().ok_or_else(|| {
        ParseError::malformed("title.basics is the only bulk file that can be parsed alone")
    })
}
