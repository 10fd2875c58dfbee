use std::{fs, path::Path};

use regex::bytes::Regex;

use super::*;

fn is_allowed(file: &str, path: &str) -> bool {
    Rules::parse(file.as_bytes(), "guru")
        .is_allowed(&format!("http://site.test{path}").parse().unwrap())
}

#[test]
fn longest_matching_rule_applies() {
    let file = "User-agent: *\nDisallow: /m/\nAllow: /m/open\nDisallow: /m/*/pictures$\nAllow: /m/";
    assert!(is_allowed(file, "/m/heat"), "Allow takes precedence in a tie");
    assert!(!is_allowed(file, "/m/open/pictures"));
    assert!(is_allowed(file, "/m/open/pictures/2"));
}

#[test]
fn empty_disallow_is_ignored() {
    assert!(!is_allowed("User-agent: *\nDisallow:\nDisallow: /", "/"));
    assert!(is_allowed("User-agent: *\nDisallow:", "/"));
}

#[test]
fn product_group_overrides_wildcard_group() {
    let file =
        "\u{feff}User-agent: *\rDisallow: /\r\rUser-agent: other\rUser-agent: GURU/2\rDisallow: /a";
    assert!(is_allowed(file, "/b") && !is_allowed(file, "/a"));
    assert!(!is_allowed("User-agent: gurubot\nAllow: /\nUser-agent: *\nDisallow: /", "/b"));
    assert!(is_allowed("User-agent: *\nDisallow: /\nUser-agent: guru", "/b"));
}

#[test]
fn percent_encoding_is_normalized() {
    let file = "User-agent: *\nDisallow: /amélie\nDisallow: /%62az\nDisallow: /Special%3A\nDisallow: /a%2Fb";
    for path in ["/am%c3%a9lie", "/baz", "/%62%61z", "/Special:Random", "/a%2fb"] {
        assert!(!is_allowed(file, path), "{path}");
    }
    assert!(is_allowed(file, "/a/b"));
}

/// Figures 4 and 6, and the same with a wildcard before the query.
#[test]
fn rfc_percent_encoding_examples_match() {
    for (pattern, path) in [
        ("/foo/bar?baz=quz", "/foo/bar?baz=quz"),
        ("/foo/bar?baz=https://foo.bar", "/foo/bar?baz=https%3A%2F%2Ffoo.bar"),
        ("/foo/bar?baz=https%3A%2F%2Ffoo.bar", "/foo/bar?baz=https://foo.bar"),
        ("/*baz=https%3A%2F%2Ffoo.bar", "/foo/bar?baz=https%3A%2F%2Ffoo.bar"),
        ("/*baz=https://foo.bar", "/foo/bar?baz=https%3A%2F%2Ffoo.bar"),
        ("/foo/bar/ツ", "/foo/bar/%E3%83%84"),
        ("/foo/bar/%E3%83%84", "/foo/bar/ツ"),
        ("/foo/bar/%62%61%7A", "/foo/bar/baz"),
        ("/path/file-with-a-%2A.html", "/path/file-with-a-*.html"),
        ("/path/foo-%24", "/path/foo-$"),
    ] {
        assert!(!is_allowed(&format!("User-agent: *\nDisallow: {pattern}"), path), "{pattern}");
    }
    assert!(is_allowed("User-agent: *\nDisallow: /a-%2A.html", "/a-b.html"));
}

#[test]
fn crawl_delay_comes_from_matching_group() {
    let parse_delay = |file: &str| Rules::parse(file.as_bytes(), "guru").crawl_delay;
    let file = "User-agent: other\nCrawl-delay: 9\nUser-agent: *\nCrawl-delay: 0.5";
    assert_eq!(parse_delay(file), Some(Duration::from_millis(500)));
    assert_eq!(parse_delay("User-agent: *\nCrawl-delay: soon\nCrawl-delay: NaN"), None);
}

/// The bytes of one or more adjacent protobuf string literals.
fn decode_literals(literals: &[u8]) -> Vec<u8> {
    let literal = Regex::new(r#"(?-u)"((?:[^"\\]|\\.)*)""#).unwrap();
    let joined: Vec<u8> =
        literal.captures_iter(literals).flat_map(|captures| captures[1].to_vec()).collect();
    let escape = Regex::new(r"\\(x[0-9A-Fa-f]{2}|.)").unwrap();
    let decode_escape = |captures: &regex::bytes::Captures| match &captures[1] {
        b"n" => *b"\n",
        b"r" => *b"\r",
        b"t" => *b"\t",
        [b'x', hex @ ..] => [u8::from_str_radix(str::from_utf8(hex).unwrap(), 16).unwrap()],
        other => [other[0]],
    };
    escape.replace_all(&joined, decode_escape).into_owned()
}

#[test]
#[ignore = "needs ../shared"]
fn passes_google_conformance_suite() {
    let directory = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../shared/data/pages/robots/conformance/correctness");
    let field = Regex::new(r#"(?-u)(\w+):\s*((?:"(?:[^"\\]|\\.)*"\s*)+|[A-Z_]+)|\}"#).unwrap();
    let mut case_count = 0;
    let mut mismatches = Vec::new();
    for file in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let mut robots = Vec::new();
        let mut url = Vec::new();
        let mut agent = Vec::new();
        let mut expected = None;
        for captures in field.captures_iter(&fs::read(&file).unwrap()) {
            match captures.get(1).map(|name| name.as_bytes()) {
                Some(b"robotstxt") => robots = decode_literals(&captures[2]),
                Some(b"testurl") => url = decode_literals(&captures[2]),
                Some(b"useragent") => agent = decode_literals(&captures[2]),
                Some(b"expected_outcome") => expected = Some(&captures[2] == b"ALLOWED"),
                Some(b"test_type") if &captures[2] == b"GOOGLE_SPECIFIC" => expected = None,
                Some(_) => {}
                None => {
                    let Some(expected) = expected.take() else { continue };
                    let url = str::from_utf8(&url).unwrap();
                    let rules = Rules::parse(&robots, str::from_utf8(&agent).unwrap());
                    case_count += 1;
                    if rules.is_allowed(&url.parse().unwrap()) != expected {
                        mismatches.push(format!("{} {url}", file.file_stem().unwrap().display()));
                    }
                }
            }
        }
    }
    mismatches.sort();
    // The suite expects an `Allow` to miss in these three, since Google's matcher leaves escaping
    // to its caller. Figure 4 of RFC 9309 has each pair match, and `ツ` is sent as `%E3%83%84`,
    // which the suite itself allows.
    let expected_mismatches = ["baz", "ツ", "ツ"]
        .map(|segment| format!("non-ascii-paths http://foo.bar/foo/bar/{segment}"));
    assert_eq!((case_count, mismatches), (124, expected_mismatches.into()));
}
