use std::assert_matches;

use serde_json::json;

use super::*;
use crate::WorkKind;

const ARTICLE: &str = "{{Short description|1971 film}}
{{Infobox film
| name = ''Low Tide''<!-- | name = no -->
| director = {{ill|Ada Roe|de|Ada Röhe}}<ref name=a/>
| screenplay = {{Plainlist|
* [[Ian Orr (writer)|Ian Orr]] {{small|(uncredited)}}
* Tom Vale, Jr.<ref>{{cite web|title=A|url=http://a.example/?a=b}}</ref>
}}
| story = Pim Oak
| starring = [[Eve Lam]]<br />Tom Vale
| released = {{Film date|df=y|1972|1|2|[[1960s Revival|Revival]]|1971|12|30|Wales}}
| country = {{ubl|Trinidad and Tobago|Wales}}
}}
'''''Low Tide''''' is a 1971 film.
== Plot ==
A [[ferry]] sinks.
=== Later ===
All swim.
== Cast ==
* Eve Lam
== External links ==
* {{IMDb title|id=12345|title=Low Tide}}
* {{IMDb title|99999|High Tide}}
* {{Rotten-tomatoes|low_tide}}
* {{TCMDb title}}
* [https://www.tvguide.com/movies/low-tide/2000000001/ Low Tide]
";

fn parse_str(text: &str) -> Result<ParsedPage, ParseError> {
    parse(text.as_bytes(), None, &Selectors::default())
}

fn parse_wikitext(title: Option<&str>, text: &str) -> Result<ParsedPage, ParseError> {
    wikitext::parse_article(title, text).map(|page| page.finalize(ATTRIBUTION))
}

fn parse_plot(wikitext: &str) -> String {
    let page = parse_str(&format!("{{{{Infobox film}}}}\n==Plot==\n{wikitext}")).unwrap();
    page.record.synopsis.unwrap_or_default()
}

#[test]
fn parses_plot_credits_and_ids_from_wikitext() {
    let page = parse_wikitext(Some("Ebb? (1971 film)"), ARTICLE).unwrap();
    assert_eq!(
        json!(page.ids),
        json!({"imdb": "tt0012345", "rottentomatoes": "m/low_tide", "tvguide": "2000000001", "wikipedia": "Ebb? (1971 film)"})
    );
    assert_eq!(page.other_titles, ["Ebb?"]);
    let record = page.record;
    assert_eq!(record.url.unwrap(), "https://en.wikipedia.org/wiki/Ebb%3F_(1971_film)");
    assert_eq!((record.title.as_deref(), record.year), (Some("Low Tide"), Some(1971)));
    assert_eq!(record.synopsis.unwrap(), "A ferry sinks.\n\nAll swim.");
    assert_eq!(record.directors, ["Ada Roe"]);
    assert_eq!(record.writers, ["Ian Orr", "Tom Vale, Jr."]);
    assert_eq!(record.stars, ["Eve Lam", "Tom Vale"]);
    assert_eq!(record.countries, ["Trinidad and Tobago", "Wales"]);
}

#[test]
fn crlf_and_lf_parse_identically() {
    assert_eq!(parse_str(&ARTICLE.replace('\n', "\r\n")), parse_str(ARTICLE));
}

#[test]
fn strips_all_markup_from_the_plot() {
    for (wikitext, expected) in [
        (
            "[[File:A.jpg|thumb|The [[ferry]]]]\nShe [[wikt:row|row]]s.[[Category:Boats]][[de:Boot]]",
            "She rows.",
        ),
        ("The ''Gull''{{'s}} mast and ''Tern''<nowiki/>'s keel", "The Gull's mast and Tern's keel"),
        ("The ''Gull'''s mast", "The Gull's mast"),
        (
            "It sinks.{{efn|Or {{em|not}}.}}<ref name=\"a/b\">X</ref><REF group=n /> Then{{snd}}calm",
            "It sinks. Then – calm",
        ),
        (
            "{{Long plot|date=May 2020}}\n{{Hatnote|In order.}}\nShe\nrows {{convert|5|to|6|mi|km}}.",
            "She rows 5 to 6 mi.",
        ),
        (
            "Aboard {{USS|Gull|DD-1|6}} ({{IPA|x}}), {{lang|fr|adieu}}&nbsp;[https://a.example all]",
            "Aboard USS Gull, adieu all",
        ),
        (
            "One.\n{| class=a\n|-\n| cell\n|}\n;Part two\n* Two.\n<gallery>\nA.jpg|b\n</gallery>",
            "One.\n\nTwo.",
        ),
        ("She says:{{quote|text=Row!|author=Eve}}2 < 3 > 1", "She says:\n\nRow!\n\n2 < 3 > 1"),
        (
            "A [[stray link and <ref>a stray note. Ends]] }} well.",
            "A stray link and a stray note. Ends well.",
        ),
        ("Calm.{{cite web|url=http://a.example|title=Unclosed", "Calm."),
        ("{{Empty section|date=May 2020}}", ""),
    ] {
        assert_eq!(parse_plot(wikitext), expected);
    }
}

#[test]
fn classifies_redirects_disambiguation_pages_and_work_kinds() {
    assert_eq!(
        parse_str("#REDIRECT [[Low Tide#Film]]"),
        Err(ParseError::Redirect("Low Tide".into()))
    );
    assert_eq!(
        parse_str("'''Tide''' may be:\n* A 1971 film\n{{disambiguation}}"),
        Err(ParseError::Disambiguation)
    );
    for text in [
        "{{Infobox book}}'''Tide''' is a 1969 novel that became a 1971 film.\n==Plot==\nIt sinks.",
        "{{Infobox album}}'''Tide''' is the soundtrack of the 1971 film.",
        "'''Ada Roe''' (born 1940) is a Welsh film and stage director.",
        "{{Infobox film}}'''Tide''' is a Welsh horror film series.",
    ] {
        assert_eq!(parse_str(text), Err(ParseError::NotAWork), "{text}");
    }
    for (text, kind) in [
        ("'''Tide''' is a 1971 Welsh silent film directed by Ada Roe.", WorkKind::Film),
        ("{{Infobox film}}'''Tide''' is a series of sketches, released as a film.", WorkKind::Film),
        ("{{Infobox television}}'''Tide''' is a 1971 television film.", WorkKind::Film),
        ("{{Infobox television}}'''Tide''' is a Welsh drama.", WorkKind::Series),
        ("{{Infobox television episode}}", WorkKind::Episode),
    ] {
        assert_eq!(parse_str(text).map(|page| page.kind), Ok(kind), "{text}");
    }
}

#[test]
fn rendered_and_parsoid_html_parse_identically() {
    let parse_with_plot = |plot: &str| {
        parse_str(&format!(
            r#"<!DOCTYPE html><html><head><title>Low Tide (film) - Wikipedia</title></head><body>
            <table class="infobox vevent"><tr><th class="infobox-above">Low Tide</th></tr>
            <tr><th>Directed by</th><td><style>.a{{}}</style><ul><li>Ada Roe<sup class="reference">[a]</sup><li>Ian Orr</ul></td></tr>
            <tr><th><div>Release date</div></th><td>2 May 1971</td></tr></table>{plot}
            <h2 id="External_links">External links</h2><a href="https://www.imdb.com/title/tt0012345/">IMDb</a>
            <div class="navbox"><a href="https://www.rottentomatoes.com/m/other">x</a></div>"#
        ))
        .unwrap()
    };
    let rendered_page = parse_with_plot(
        r#"<div class="mw-heading"><h2 id="Plot">Plot</h2><span class="mw-editsection">[edit]</span></div>
        <div class="hatnote">In order.</div><figure>A ferry</figure><p>It <a>sinks</a>.<sup class="reference">[1]</sup></p>"#,
    );
    assert_eq!(
        rendered_page,
        parse_with_plot(
            r#"<section><h2 id="Plot">Plot</h2><p>It sinks.<sup class="mw-ref">[b]</sup></p></section>"#
        )
    );
    assert_eq!(
        rendered_page,
        parse_with_plot(
            r#"<h2><span class="mw-headline">Synopsis</span><span>[edit]</span></h2><p>It sinks.</p>"#
        )
    );
    assert_eq!(
        json!(rendered_page.ids),
        json!({"imdb": "tt0012345", "wikipedia": "Low Tide (film)"})
    );
    assert_eq!(
        (rendered_page.record.synopsis.as_deref(), rendered_page.record.year),
        (Some("It sinks."), Some(1971))
    );
    assert_eq!(rendered_page.record.directors, ["Ada Roe", "Ian Orr"]);
}

#[test]
fn xml_dump_and_wikitext_parse_identically() {
    let dump = format!(
        "<mediawiki><page><title>A</title><text>#REDIRECT [[B]]</text></page>
        <page><title>Rock &amp; Tide</title><revision><text bytes=\"1\">{}</text></revision></page></mediawiki>",
        html_escape::encode_text(ARTICLE)
    );
    assert_eq!(parse_str(&dump), parse_wikitext(Some("Rock & Tide"), ARTICLE));
}

#[test]
fn format_versions_1_and_2_parse_identically() {
    let parse_with_pages = |pages| {
        let body = json!({
            "continue": {"rvcontinue": "7|9", "continue": "||"},
            "query": {
                "normalized": [{"from": "ebb", "to": "Ebb"}],
                "redirects": [{"from": "Ebb", "to": "Neap"}, {"from": "Neap", "to": "Low Tide"}, {"from": "Loop", "to": "Loop"}],
                "pages": pages,
            },
        });
        QueryResponse::parse(body.to_string().as_bytes()).unwrap()
    };
    let props = json!({"wikibase_item": "Q5"});
    let version_2_response = parse_with_pages(json!([
        {"title": "Low Tide", "pageprops": props, "revisions": [{"revid": 8, "slots": {"main": {"content": ARTICLE}}}]},
        {"title": "Gone", "missing": true},
        {"title": "A<", "invalid": true},
    ]));
    for revision in
        [json!({"revid": 8, "*": ARTICLE}), json!({"revid": 8, "slots": {"main": {"*": ARTICLE}}})]
    {
        let version_1_pages = json!({
            "3": {"title": "Low Tide", "pageprops": props, "revisions": [revision]},
            "-1": {"title": "Gone", "missing": ""},
            "-2": {"title": "A<", "invalid": ""},
        });
        assert_eq!(parse_with_pages(version_1_pages), version_2_response);
    }
    assert_eq!(version_2_response.continuation[0], ("rvcontinue".into(), "7|9".into()));
    let page = version_2_response.find_page("ebb").unwrap();
    assert_eq!(
        (page.revision, page.parse_article().unwrap().get_id("wikidata")),
        (Some(8), Some("Q5"))
    );
    assert_eq!(
        version_2_response.find_page("Gone").unwrap().parse_article(),
        Err(ParseError::NotFound)
    );
    assert_eq!(version_2_response.find_page("Loop"), None);
}

#[test]
fn find_page_follows_unicode_normalization_and_interwiki_titles() {
    for (true_flag, false_flag) in [(json!(true), json!(false)), (json!(""), json!(null))] {
        let body = json!({"query": {
            "normalized": [
                {"fromencoded": true_flag, "from": "e%CC%81te%CC%81%20%2B%20%26", "to": "été + &"},
                {"fromencoded": false_flag, "from": "été + &", "to": "Été + &"},
                {"fromencoded": false_flag, "from": "It: Ebb", "to": "it:Ebb"},
            ],
            "interwiki": [{"title": "it:Ebb", "iw": "it"}],
            "pages": [{"title": "Été + &", "revisions": [{"revid": 8}]}],
        }});
        let query = QueryResponse::parse(body.to_string().as_bytes()).unwrap();
        assert_eq!(query.find_page("e\u{301}te\u{301} + &").unwrap().revision, Some(8));
        assert_eq!(query.find_page("It: Ebb").unwrap().parse_article(), Err(ParseError::NotFound));
    }
}

#[test]
fn maps_api_errors_and_rejects_malformed_json() {
    assert_eq!(
        QueryResponse::parse(br#"{"error": {"code": "maxlag", "info": "Waiting"}}"#),
        Err(ParseError::Throttled)
    );
    assert_matches!(
        QueryResponse::parse(br#"{"errors": [{"code": "toomanyvalues"}]}"#),
        Err(ParseError::Api { .. })
    );
    assert_matches!(
        QueryResponse::parse(br#"{"query": {"pages": [{"ti"#),
        Err(ParseError::Malformed(_))
    );
    assert_matches!(QueryResponse::parse(b"{}"), Err(ParseError::Malformed(_)));
}

#[test]
fn adjacent_links_are_separate_credits_but_one_phrase_in_prose() {
    let wikitext = "{{Infobox film|writer=[[Ada Roe]] [[Ian Orr]]}}\n== Plot ==\nA [[Wales|Welsh]] [[ferry]] sinks.";
    let html = r#"<table class="infobox"><tr><th>Directed by</th><td>Eve Lam</td></tr><tr><th>Written by</th>
        <td><a href="a">Ada Roe</a> <a href="b">Ian Orr</a></td></tr><tr><th>Release date</th><td>1971</td></tr></table>
        <h2>Plot</h2><p>A <a href="c">Welsh</a> <a href="d">ferry</a> sinks.</p>"#;
    for content in [wikitext, html] {
        let record = parse(content.as_bytes(), None, &Selectors::default()).unwrap().record;
        assert_eq!(record.writers, ["Ada Roe", "Ian Orr"]);
        assert_eq!(record.synopsis.as_deref(), Some("A Welsh ferry sinks."));
    }
}

#[test]
fn html_is_recognised_whatever_its_first_element() {
    assert!(is_html("<style>.a{}</style><p>A ferry sinks.</p>"));
    assert!(is_html("<table class=\"ambox\"></table>\n<p>A ferry sinks.</p>"));
    assert!(!is_html("<!-- a note --><p>A note.</p>\n{{Infobox film}}"));
    assert!(!is_html("<noinclude>A note.</noinclude> A ferry sinks."));
}
