//! Encodes WARC records, each as one gzip member.

use std::io::{self, Write};

use flate2::{Compression, write::GzEncoder};
use guru_schema::TimestampMicros;
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::{http::Response, record::FetchRecord};

const BODY_COMPRESSION: Compression = Compression::new(2);

struct RecordHeader<'a> {
    warc_type: &'a str,
    record_id: &'a str,
    date: TimestampMicros,
    other_fields: &'a [(&'a str, &'a str)],
}

/// Returns a random `WARC-Record-ID`.
pub fn generate_record_id() -> String {
    format!("<{}>", Uuid::new_v4().urn())
}

/// Encodes the first record of a segment.
pub fn encode_warcinfo() -> Vec<u8> {
    let block = concat!(
        "software: guru/",
        env!("CARGO_PKG_VERSION"),
        "\r\nformat: WARC File Format 1.1\r\n"
    );
    let header = RecordHeader {
        warc_type: "warcinfo",
        record_id: &generate_record_id(),
        date: TimestampMicros::now(),
        other_fields: &[("Content-Type", "application/warc-fields")],
    };
    encode_record(&header, &[block.as_bytes()], Compression::fast())
}

/// Encodes one attempt: `response`, if any, followed by a `metadata` record that contains `record`.
pub fn encode_entry(record: &FetchRecord, response: Option<&Response>) -> Vec<u8> {
    // The `metadata` record repeats the response's URL, because `record.url` may omit the batch.
    let target_url = response.map_or(&record.url, |response| &response.url);
    let mut fields =
        vec![("WARC-Target-URI", target_url.as_str()), ("Content-Type", "application/json")];
    let mut bytes = Vec::new();
    if let Some(response) = response
        && let Some(response_id) = &record.response_id
    {
        // A response without headers is the content of a file.
        bytes = if response.headers.is_empty() {
            encode_resource(response, response_id, record.fetched_at())
        } else {
            encode_response(response, response_id, record.fetched_at())
        };
        fields.push(("WARC-Refers-To", response_id));
    }

    let json = serde_json::to_vec(record).expect("a fetch record is serialisable");
    let header = RecordHeader {
        warc_type: "metadata",
        record_id: &generate_record_id(),
        date: record.attempted_at,
        other_fields: &fields,
    };
    bytes.extend(encode_record(&header, &[&json], Compression::fast()));
    bytes
}

fn encode_resource(response: &Response, record_id: &str, date: TimestampMicros) -> Vec<u8> {
    let other_fields =
        &[("WARC-Target-URI", response.url.as_str()), ("Content-Type", "application/octet-stream")];
    let header = RecordHeader { warc_type: "resource", record_id, date, other_fields };
    encode_record(&header, &[&response.raw_body], BODY_COMPRESSION)
}

fn encode_response(response: &Response, record_id: &str, date: TimestampMicros) -> Vec<u8> {
    let status = response.status;
    let reason = status.canonical_reason().unwrap_or_default();
    let mut http_head = format!("HTTP/1.1 {} {reason}\r\n", status.as_u16()).into_bytes();
    // The client has already decoded any chunks, so the framing headers are replaced.
    for (name, value) in &response.headers {
        if name != TRANSFER_ENCODING && name != CONTENT_LENGTH {
            http_head.extend([name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].concat());
        }
    }
    http_head.extend(format!("content-length: {}\r\n\r\n", response.raw_body.len()).bytes());

    let payload_digest = compute_digest(&[&response.raw_body]);
    let other_fields = &[
        ("WARC-Target-URI", response.url.as_str()),
        ("WARC-Payload-Digest", &payload_digest),
        ("Content-Type", "application/http;msgtype=response"),
    ];
    let header = RecordHeader { warc_type: "response", record_id, date, other_fields };
    let is_compressed = response.headers.contains_key(CONTENT_ENCODING);
    let compression = if is_compressed { Compression::none() } else { BODY_COMPRESSION };
    encode_record(&header, &[&http_head, &response.raw_body], compression)
}

/// Encodes a record whose content block is the concatenation of `block_parts`.
fn encode_record(header: &RecordHeader, block_parts: &[&[u8]], level: Compression) -> Vec<u8> {
    let RecordHeader { warc_type, record_id, date, other_fields } = *header;
    let date = jiff::Timestamp::from(date);
    let mut head = format!(
        "WARC/1.1\r\nWARC-Type: {warc_type}\r\nWARC-Record-ID: {record_id}\r\nWARC-Date: {date:.6}\r\n"
    );
    head.extend(other_fields.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    let digest = compute_digest(block_parts);
    let length: usize = block_parts.iter().map(|part| part.len()).sum();
    head += &format!("WARC-Block-Digest: {digest}\r\nContent-Length: {length}\r\n\r\n");
    compress_record(&head, block_parts, level).expect("writing to a Vec cannot fail")
}

fn compress_record(head: &str, block_parts: &[&[u8]], level: Compression) -> io::Result<Vec<u8>> {
    let mut encoder = GzEncoder::new(Vec::new(), level);
    encoder.write_all(head.as_bytes())?;
    for part in block_parts {
        encoder.write_all(part)?;
    }
    encoder.write_all(b"\r\n\r\n")?;
    encoder.finish()
}

/// Returns `sha256:` followed by the hexadecimal digest of the concatenation of `parts`.
pub fn compute_digest(parts: &[&[u8]]) -> String {
    let hash = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    let mut digest = String::from("sha256:");
    digest.extend(hash.iter().map(|byte| format!("{byte:02x}")));
    digest
}
