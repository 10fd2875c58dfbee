//! Tests on saved responses of the real sites, which cannot be redistributed in the repository.

use std::{
    fs::{self, File},
    io::{BufReader, Read},
    path::{Path, PathBuf},
};

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use super::{PARSERS, parse_body};
use crate::{ParseError, ParsedPage, WorkKind, imdb, wikidata};

fn get_data_path(relative_path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../shared/data").join(relative_path)
}

fn read_gzip(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(File::open(path).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

/// Returns the paths in `directory`, or none if it cannot be listed.
fn list_directory(directory: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(directory).into_iter().flatten().map(|entry| entry.unwrap().path())
}

fn parse_json_lines(bytes: &[u8]) -> impl Iterator<Item = Value> {
    serde_json::Deserializer::from_slice(bytes).into_iter().map(Result::unwrap)
}

/// Returns the first 8 words of `text`, which is the format of `synopsis_start`.
fn take_first_words(text: Option<&str>) -> Value {
    json!(text.map(|text| text.split_whitespace().take(8).collect::<Vec<_>>().join(" ")))
}

/// Converts the `label` of `field` in `expected.jsonl` to the value that the parser should return.
fn get_expected_value(field: &str, label: &Value) -> Value {
    match (field, label.as_str()) {
        // Several IMDb title types map to each `WorkKind`.
        ("title_type", Some(title_type)) if title_type.ends_with("Series") => {
            json!(WorkKind::Series)
        }
        ("title_type", Some(_)) => json!(WorkKind::Film),
        _ => label.clone(),
    }
}

/// Returns the parsed value of `field`, in the format of `expected`.
fn get_actual_value(field: &str, expected: &Value, page: &ParsedPage, body: &[u8]) -> Value {
    let record = &page.record;
    match field {
        "title_type" if expected.is_string() => json!(page.kind),
        "stars" => json!(record.stars.iter().take(3).collect::<Vec<_>>()),
        "synopsis_start" => {
            // If a page has both an outline and a synopsis, the label may quote either.
            let outline_start = take_first_words(record.outline.as_deref());
            if record.outline.is_some() && outline_start == *expected {
                return outline_start;
            }
            take_first_words(record.synopsis.as_deref())
        }
        _ if field.starts_with('P') => {
            json!(wikidata::parse_entities(body).unwrap()[0].claims[field])
        }
        _ => json!(page)[field].clone(),
    }
}

#[test]
#[ignore = "needs ../shared"]
fn at_least_97_percent_of_labelled_values_match() {
    let mut match_count = 0;
    let mut value_count = 0;
    for case in parse_json_lines(&fs::read(get_data_path("pages/expected.jsonl")).unwrap()) {
        let path = case["path"].as_str().unwrap();
        let body = read_gzip(&get_data_path("pages").join(path));
        let page = parse_body(case["site"].as_str().unwrap(), &body).unwrap_or_default();
        for (field, label) in case["fields"].as_object().unwrap() {
            let expected = get_expected_value(field, label);
            let actual = get_actual_value(field, &expected, &page, &body);
            value_count += 1;
            if actual == expected {
                match_count += 1;
            } else {
                println!("{path} {field}: expected {expected}, got {actual}");
            }
        }
    }
    let percentage = 100.0 * f64::from(match_count) / f64::from(value_count);
    println!("{match_count} of {value_count} values match: {percentage:.1}%");
    assert!(value_count > 0 && match_count * 100 >= value_count * 97);
}

#[test]
#[ignore = "needs ../shared"]
fn current_rotten_tomatoes_pages_give_their_cast_and_earliest_year() {
    for (slug, expected_year, expected_star) in [
        ("angels_egg_1985", 1985, "Jinpachi Nezu"),
        ("backrooms", 2026, "Chiwetel Ejiofor"),
        ("castle_in_the_sky_1986", 1986, "Anna Paquin"),
        ("close_to_vermeer", 2023, "Gregor J.M. Weber"),
        ("fargo", 1996, "Frances McDormand"),
        ("howls_moving_castle", 2004, "Jean Simmons"),
    ] {
        let path = get_data_path(&format!("pages/rottentomatoes/2026-whole/{slug}.html.gz"));
        let record = parse_body("rottentomatoes", &read_gzip(&path)).unwrap().record;
        assert_eq!((record.year, record.stars[0].as_str()), (Some(expected_year), expected_star));
    }
}

#[test]
#[ignore = "needs ../shared"]
fn parses_every_omdb_response() {
    let mut response_count = 0;
    for response in parse_json_lines(&read_gzip(&get_data_path("omdb-replies.jsonl.gz"))) {
        let page = parse_body("omdb", response.to_string().as_bytes()).unwrap();
        assert_eq!(page.get_id("imdb"), response["imdbID"].as_str());
        assert!(page.record.year.is_some() || response["Year"] == "N/A", "{response}");
        assert_eq!(page.record.directors.is_empty(), response["Director"] == "N/A", "{response}");
        response_count += 1;
    }
    assert_eq!(response_count, 10_000);
}

#[test]
#[ignore = "needs ../shared"]
fn every_saved_page_yields_plain_text_or_an_expected_error() {
    let markup = regex!(r"\{\{|\}\}|\[\[|\]\]|''|</?[a-z]+|&[a-z]+;|&#|\[[0-9a-z]{1,3}\]|==|\|");
    let mut page_count = 0;
    for (source, _) in PARSERS {
        for path in list_directory(get_data_path("pages").join(source)).flat_map(list_directory) {
            let name = path.to_string_lossy();
            match parse_body(source, &read_gzip(&path)) {
                Ok(page) => {
                    assert!(!name.contains("error"), "{name}");
                    assert!(page.kind != WorkKind::Film || !name.contains("not-a-film"), "{name}");
                    assert_eq!(
                        markup.find(&page.record.synopsis.unwrap_or_default()),
                        None,
                        "{name}"
                    );
                }
                // Some saved API queries did not request the article text.
                Err(ParseError::Malformed(reason)) => {
                    assert!(reason.contains("no article text"), "{name}: {reason}");
                }
                Err(error) => {
                    assert!(
                        regex!("not-a-film|error|empty|-api/").is_match(&name),
                        "{name}: {error}"
                    );
                }
            }
            page_count += 1;
        }
    }
    assert!(page_count > 100);
}

#[test]
#[ignore = "needs ../shared"]
fn joins_samples_of_the_imdb_bulk_files() {
    for sample_name in ["2000-films", "pimdb"] {
        let directory = get_data_path("imdb-tsv").join(sample_name);
        let basics = String::from_utf8(read_gzip(&directory.join(imdb::BULK_FILES[0]))).unwrap();
        let ids: Vec<&str> =
            basics.lines().skip(1).filter_map(|row| row.split('\t').next()).collect();
        let mut parser = imdb::BulkParser::new(&ids);
        for name in imdb::BULK_FILES {
            if let Ok(file) = File::open(directory.join(name)) {
                parser.parse_file(BufReader::new(GzDecoder::new(file))).unwrap();
            }
        }

        let pages = parser.into_pages();
        assert_eq!(pages.len(), ids.len());
        let with_director_count =
            pages.values().filter(|page| !page.record.directors.is_empty()).count();
        assert!(with_director_count * 2 > ids.len());
    }
}
