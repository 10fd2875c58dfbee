//! Parses WARC records, including those written by other tools.

use std::io::{self, BufRead, Read};

use bytes::Bytes;
use guru_schema::TimestampMicros;
use reqwest::{
    StatusCode,
    header::{HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING},
};

use crate::http::{Response, read_with_limit};

const MAX_WARC_HEADER_BYTES: u64 = 1 << 20;
const MAX_HTTP_HEADER_COUNT: usize = 256;

pub struct WarcRecord {
    /// The name and value of each header field.
    fields: Vec<(String, String)>,
    /// The content block. It is empty if it exceeded `max_block_bytes`.
    pub block: Bytes,
}

impl WarcRecord {
    /// Reads the next record of an uncompressed stream. Returns `None` at the end of the stream.
    pub fn read(stream: &mut impl BufRead, max_block_bytes: u64) -> io::Result<Option<Self>> {
        let Some(fields) = read_header_fields(stream)? else { return Ok(None) };
        let mut record = Self { fields, block: Bytes::new() };
        let Some(Ok(length)) = record.get_field("Content-Length").map(str::parse::<u64>) else {
            return Err(io::Error::other("a record has no Content-Length"));
        };

        let mut block = stream.take(length);
        if length > max_block_bytes {
            io::copy(&mut block, &mut io::sink())?;
        } else {
            record.block = read_with_limit(&mut block, max_block_bytes)?.into();
        }
        if block.limit() > 0 {
            let message = "the last record is truncated";
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, message));
        }
        Ok(Some(record))
    }

    pub fn get_field(&self, name: &str) -> Option<&str> {
        let field =
            self.fields.iter().find(|(field_name, _)| field_name.eq_ignore_ascii_case(name));
        field.map(|(_, value)| value.trim())
    }

    /// Parses `WARC-Date`. A year, a month or a day is interpreted as the start of that period.
    pub fn parse_date(&self) -> Option<TimestampMicros> {
        let date = self.get_field("WARC-Date")?;
        let default_suffix = "YYYY-01-01T00:00Z".get(date.len()..).unwrap_or_default();
        format!("{date}{default_suffix}").parse::<jiff::Timestamp>().ok().map(TimestampMicros::from)
    }

    /// Returns `None` unless this is a complete `response` or `resource` record.
    pub fn to_response(&self, max_body_bytes: u64) -> Option<Response> {
        if self.get_field("WARC-Truncated").is_some()
            || self.get_field("WARC-Segment-Number").is_some()
        {
            return None;
        }
        // The WARC 1.0 grammar puts the URI in angle brackets, and wget follows it.
        let url = self.get_field("WARC-Target-URI")?.trim_matches(['<', '>']).to_owned();
        match self.get_field("WARC-Type")? {
            "resource" => Some(Response::from_file_content(url, self.block.clone())),
            "response" => parse_http_response(url, &self.block, max_body_bytes),
            _ => None,
        }
    }
}

/// Reads the version line and the header fields. Returns `None` at the end of the stream.
fn read_header_fields(stream: &mut impl BufRead) -> io::Result<Option<Vec<(String, String)>>> {
    let mut lines = stream.by_ref().take(MAX_WARC_HEADER_BYTES).split(b'\n');
    let first_line =
        lines.find(|line| !line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()));
    let Some(version_line) = first_line else { return Ok(None) };
    if !version_line?.starts_with(b"WARC/") {
        return Err(io::Error::other("a record does not begin with `WARC/`"));
    }

    let mut fields = Vec::<(String, String)>::new();
    for line in lines {
        let line = line?;
        let line = String::from_utf8_lossy(&line);
        let is_continuation = line.starts_with([' ', '\t']);
        if is_continuation && let Some((_, value)) = fields.last_mut() {
            value.extend([" ", line.trim()]);
        } else if let Some((name, value)) = line.split_once(':') {
            fields.push((name.into(), value.trim().into()));
        } else {
            break;
        }
    }
    Ok(Some(fields))
}

fn parse_http_response(url: String, block: &Bytes, max_body_bytes: u64) -> Option<Response> {
    let mut header_buffer = [httparse::EMPTY_HEADER; MAX_HTTP_HEADER_COUNT];
    let mut head = httparse::Response::new(&mut header_buffer);
    let httparse::Status::Complete(body_offset) = head.parse(block).ok()? else { return None };
    let status = StatusCode::from_u16(head.code?).ok()?;
    let headers: HeaderMap = head.headers.iter().filter_map(convert_header).collect();

    let mut raw_body = block.slice(body_offset..);
    // Some tools decode the chunks but retain the header, so a decoding failure is not an error.
    if headers.contains_key(TRANSFER_ENCODING)
        && let Some(decoded_body) = decode_chunked_body(&raw_body)
    {
        raw_body = decoded_body;
    }
    Response::new(url, status, headers, raw_body, max_body_bytes).ok()
}

fn convert_header(header: &httparse::Header) -> Option<(HeaderName, HeaderValue)> {
    Some((header.name.parse().ok()?, HeaderValue::from_bytes(header.value).ok()?))
}

fn decode_chunked_body(mut input: &[u8]) -> Option<Bytes> {
    let mut body = Vec::new();
    loop {
        let httparse::Status::Complete((offset, size)) = httparse::parse_chunk_size(input).ok()?
        else {
            return None;
        };
        if size == 0 {
            return Some(body.into());
        }
        let (chunk, remainder) = input[offset..].split_at_checked(size.try_into().ok()?)?;
        body.extend_from_slice(chunk);
        input = remainder.strip_prefix(b"\r\n")?;
    }
}
