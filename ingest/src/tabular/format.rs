//! Detecting a file's format from its first bytes.

use std::io::Read;

use super::{
    Column, HeaderlessLayout,
    blocks::BLOCK_SIZE,
    header::{Header, detect_header},
    json,
    parquet::ParquetFile,
};
use crate::{
    Error, Result,
    input::Input,
    settings::{Decimal, InputFile},
};

/// The number of leading bytes that detection reads.
const SAMPLE_SIZE: usize = BLOCK_SIZE / 4;

/// A file's format, with the state needed to read it.
pub(super) enum Format {
    Empty,
    Delimited(Header),
    JsonLines { newline: u8 },
    Parquet(ParquetFile),
}

/// Returns the format and the column names of `input`. Sets an unset `settings.decimal` to
/// [`Decimal::Either`] if the file may use decimal commas.
pub(super) fn detect_format(
    input: &Input,
    settings: &mut InputFile,
    columns: &[Column],
    headerless_layout: Option<HeaderlessLayout>,
) -> Result<(Format, Vec<String>)> {
    let mut sample = Vec::new();
    input.with_text_reader(settings.encoding, |reader| {
        let result = reader.take(SAMPLE_SIZE as u64).read_to_end(&mut sample);
        result.map_err(|error| Error::unreadable(input, error))
    })?;

    if sample.starts_with(b"PAR1") {
        let file = ParquetFile::open(input)?;
        let column_names = file.list_column_names();
        return Ok((Format::Parquet(file), column_names));
    }
    if let Some(message) = describe_unsupported_format(&sample) {
        return Err(Error::file(input, message));
    }
    if sample.trim_ascii().is_empty() && sample.len() < SAMPLE_SIZE {
        return Ok((Format::Empty, Vec::new()));
    }

    let to_error = |message: String| Error::file(input, message);
    let text = String::from_utf8_lossy(&sample);
    let newline = detect_newline(&text);
    if is_json(input, &text) {
        let column_names = json::list_column_names(&text, newline).map_err(to_error)?;
        return Ok((Format::JsonLines { newline }, column_names));
    }
    let header = detect_header(&text, newline, columns, headerless_layout).map_err(to_error)?;
    if settings.decimal.is_none() && header.suggests_decimal_commas(&text) {
        settings.decimal = Some(Decimal::Either);
    }
    let column_names = header.column_names.clone();
    Ok((Format::Delimited(header), column_names))
}

fn detect_newline(sample: &str) -> u8 {
    let bare_cr_count = sample.matches('\r').count() - sample.matches("\r\n").count();
    if bare_cr_count > sample.matches('\n').count() { b'\r' } else { b'\n' }
}

fn is_json(input: &Input, sample: &str) -> bool {
    let name = input.get_normalized_name();
    [".json", ".jsonl", ".ndjson"].iter().any(|extension| name.ends_with(extension))
        || sample.trim_start().starts_with("{\"")
        || sample.trim_start().starts_with("{'")
}

/// Returns an error message if `sample` starts with an unsupported magic number or is not text.
fn describe_unsupported_format(sample: &[u8]) -> Option<&'static str> {
    match sample {
        [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Some("this is a workbook or an archive. Save the sheet as CSV, or extract the archive")
        }
        [b'B', b'Z', b'h', b'1'..=b'9', ..] | [0xfd, b'7', b'z', ..] => {
            Some("guru decompresses gzip, zstd and zip only. Decompress this file first")
        }
        _ if sample.iter().take(64).filter(|&&byte| byte == 0).count() > 4 => Some(
            "this is not UTF-8 text. Save it as UTF-8, or name its encoding in the settings, as \
             in `encoding = \"utf-16le\"`",
        ),
        _ => None,
    }
}
