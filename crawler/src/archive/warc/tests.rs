use std::io::BufReader;

use flate2::read::MultiGzDecoder;
use guru_schema::tables::Outcome;

use super::*;
use crate::{http::Response, record::FetchRecord};

fn parse_resource_record(fields: &str) -> WarcRecord {
    let text = format!(
        "WARC/1.1\r\nWARC-Type: resource\r\nWARC-Target-URI: http://films.test/1\r\n{fields}\r\n\
         Content-Length: 4\r\n\r\nTide\r\n\r\n"
    );
    WarcRecord::read(&mut text.as_bytes(), 100).unwrap().unwrap()
}

#[test]
fn parses_multiline_field() {
    let record = parse_resource_record("Content-Type:\r\n text/html;\r\n\tnote=\"a:b\"");
    assert_eq!(record.get_field("content-type"), Some("text/html; note=\"a:b\""));
    assert_eq!(record.to_response(100).unwrap().body, "Tide");
}

#[test]
fn truncated_or_segmented_record_has_no_response() {
    for field in ["WARC-Truncated: length", "WARC-Segment-Number: 1"] {
        assert!(parse_resource_record(field).to_response(100).is_none(), "{field}");
    }
}

#[test]
fn parses_all_six_date_precisions() {
    for (input, expected) in [
        ("2020", "2020-01-01T00:00:00Z"),
        ("2020-02", "2020-02-01T00:00:00Z"),
        ("2020-02-03", "2020-02-03T00:00:00Z"),
        ("2020-02-03T04:05Z", "2020-02-03T04:05:00Z"),
        ("2020-02-03T04:05:06Z", "2020-02-03T04:05:06Z"),
        ("2020-02-03T04:05:06.5Z", "2020-02-03T04:05:06.5Z"),
    ] {
        let record = parse_resource_record(&format!("WARC-Date: {input}"));
        let actual = record.parse_date().map(jiff::Timestamp::from);
        assert_eq!(actual, Some(expected.parse().unwrap()), "{input}");
    }
}

#[test]
fn metadata_record_references_response_id_and_url() {
    const REQUEST_URL: &str = "http://wiki.test/w/api.php?titles=Tide";
    let mut record = FetchRecord::new("http://wiki.test/w/api.php", Outcome::Fetched);
    record.response_id = Some(generate_record_id());
    let response = Response::from_file_content(REQUEST_URL.into(), "Tide".into());
    let bytes = encode_entry(&record, Some(&response));

    let mut stream = BufReader::new(MultiGzDecoder::new(&*bytes));
    let response_record = WarcRecord::read(&mut stream, 1000).unwrap().unwrap();
    let metadata_record = WarcRecord::read(&mut stream, 1000).unwrap().unwrap();
    assert_eq!(metadata_record.get_field("WARC-Refers-To"), record.response_id.as_deref());
    assert_eq!(response_record.get_field("WARC-Record-ID"), record.response_id.as_deref());
    assert_eq!(response_record.get_field("WARC-Target-URI"), Some(REQUEST_URL));
    assert_eq!(metadata_record.get_field("WARC-Target-URI"), Some(REQUEST_URL));
}
