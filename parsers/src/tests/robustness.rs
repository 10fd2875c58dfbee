//! No input causes a parser to panic, overflow its stack or take super-linear time.

use super::{PARSERS, parse_body};
use crate::Selectors;

/// Source names, and input prefixes that reach the innermost code of their parsers.
const PREFIXES: &[(&str, &str)] = &[
    ("wikipedia", "{{Infobox film|starring="),
    ("wikipedia", "{{Infobox film}}\n==Plot==\n"),
    ("wikipedia", "{{Infobox film}}\n==External links==\n"),
    ("wikipedia", "<page><text>"),
    ("wikipedia", "<html><table class=\"infobox\"><tr><th>Directed by<td>A B</table><h2>Plot</h2>"),
    ("wikipedia", "{\"query\":"),
    ("wikidata", "{\"entities\":"),
    ("imdb", "<script id=\"__NEXT_DATA__\">{\"props\":"),
    ("imdb", "<b>Director:</b> A B<ul id=\"plot-summaries-content\">"),
    ("imdb", "tconst\ttitleType\tprimaryTitle\toriginalTitle\tstartYear\tgenres\ntt1\t"),
    ("rottentomatoes", "<h1 class=scoreboard__title>A</h1>"),
    ("tcm", "<div itemscope itemtype=Movie><i itemprop=name>A</i>"),
    ("omdb", "{\"Title\":\"A\",\"Writer\":\""),
    ("tmdb", "{\"id\":1,\"credits\":"),
];

#[rustfmt::skip]
const TOKENS: &[&str] = &[
    "{{", "}}", "[[", "]]", "|", "=", "{{ubl|", "{{ill|lt=", "[[a|", "{|\n", "\n|}", "\n==Plot==\n", "\n==", "'''", "(", ")", "[",
    "[http://a ", "<!--", "-->", "<ref>", "</ref>", "<ref ", "<nowiki>", "<math>", "<svg>", "<", ">", "<div>", "</div>", "<b>", "<a>", "<p>",
    "<p ", "<li>", "<table>", "<h2>", "</h2>", "<page>", "<b>Cast:</b>", "<h3>Plot</h3>", "Plot:", " canonical ", "<i itemscope itemprop=a>",
    "<script type=application/ld+json>", "</script>", "<div data-qa=\"item\">", " data-qa=\"item\"", "{\"@type\":\"Movie\",\"name\":",
    "{\"props\":", "{\"entities\":[", "{", "}", "\"", ",", ", Jr.", ":", "&", "&amp;", "&#", "é", "𝄞", " is a 1971 film", "a ", "\n", "\t", "\0",
];

#[test]
fn random_markup_never_panics() {
    let selectors: Selectors = toml::from_str("synopsis = 'div p'\nstars = 'a@href'").unwrap();
    let mut rng = fastrand::Rng::with_seed(7);
    let mut synopsis_count = 0;
    for _ in 0..4000 {
        let (source, prefix) = rng.choice(PREFIXES).unwrap();
        let tokens = (0..rng.usize(..40)).map(|_| *rng.choice(TOKENS).unwrap());
        let mut body = format!("{prefix}{}", tokens.collect::<String>()).into_bytes();
        if rng.u8(..4) == 0 {
            let offset = rng.usize(..body.len());
            body[offset] = rng.u8(..);
        }

        let (_, random_parser) = rng.choice(PARSERS).unwrap();
        let _ = random_parser(&body, None, &selectors);
        if let Ok(page) = parse_body(source, &body)
            && let Some(synopsis) = page.record.synopsis
        {
            let has_control_character =
                synopsis.chars().any(|character| character.is_control() && character != '\n');
            assert!(!has_control_character, "{synopsis:?}");
            synopsis_count += 1;
        }
    }
    assert!(synopsis_count > 100);
}

#[test]
fn deep_nesting_does_not_overflow_a_2_mib_stack() {
    let builder = std::thread::Builder::new().stack_size(2 << 20);
    assert!(builder.spawn(parse_deeply_nested_inputs).unwrap().join().is_ok());
}

fn parse_deeply_nested_inputs() {
    const DEPTH: usize = 5000;
    for (source, prefix) in PREFIXES {
        for (start_token, end_token) in [
            ("{{ubl|", "}}"),
            ("[[a|", "]]"),
            ("<i itemscope itemprop=a>", "</i>"),
            ("{\"props\":", "}"),
            ("[", "]"),
            ("{\"Q1\":{\"entities\":", "}}"),
        ] {
            let text = format!("{prefix}{}a{}", start_token.repeat(DEPTH), end_token.repeat(DEPTH));
            let _ = parse_body(source, text.as_bytes());
        }
    }
}

/// For each of `tokens`, asserts that the title is "Tide" when the token is repeated for 400 kB
/// between `prefix` and `suffix`.
fn assert_parses_repetitions(source: &str, prefix: &str, tokens: &[&str], suffix: &str) {
    for token in tokens {
        let text = format!("{prefix}{}{suffix}", token.repeat(400_000 / token.len()));
        let title = parse_body(source, text.as_bytes()).map(|page| page.record.title);
        assert_eq!(title, Ok(Some("Tide".into())), "{source}: {token}");
    }
}

/// A parser that rescans the remaining input for each token (quadratic), or renders each nesting
/// level twice (exponential), does not finish this test.
#[test]
fn long_repetition_of_one_token_terminates() {
    assert_parses_repetitions(
        "wikipedia",
        "{{Infobox film|name=Tide}}\n==Plot==\n",
        &["<ref>", "<ref ", "<!--", "{{ubl|", "{{ill|lt=", "[[a|", "[http://a ", "\n==Plot==\n"],
        "",
    );
    assert_parses_repetitions(
        "wikipedia",
        "<html><table class=\"infobox\"><tr><th class=summary>Tide<tr><th>Directed by<td>A B</table>",
        &["<h2>", "<p "],
        "",
    );
    assert_parses_repetitions(
        "tcm",
        "<title>Tide</title><p><b>Director:</b> A B</p>",
        &["<div>", "<b>", "<p ", "<svg>", "<", " canonical ", "<b>Cast:</b>", "<h3>Plot</h3>"],
        "",
    );
    assert_parses_repetitions(
        "rottentomatoes",
        "<h1 class=scoreboard__title>Tide</h1>",
        &["<div data-qa=\"item\">", " data-qa=\"item\"", "<script "],
        "",
    );
    assert_parses_repetitions(
        "omdb",
        "{\"Title\":\"Tide\",\"Writer\":\"",
        &["(", "[", ", Jr."],
        "\"}",
    );
}

#[test]
fn output_is_never_longer_than_input() {
    for (source, prefix) in PREFIXES {
        for token in TOKENS {
            let text = format!("{prefix}{}\"}}", token.repeat(3000 / token.len()));
            let record = parse_body(source, text.as_bytes()).unwrap_or_default().record;
            let names = [record.directors, record.writers, record.stars].concat();
            let output_length: usize = names.iter().chain(&record.synopsis).map(String::len).sum();
            assert!(output_length <= text.len(), "{prefix}{token}");
        }
    }
}
