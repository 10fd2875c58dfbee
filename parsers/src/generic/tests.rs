use super::*;
use crate::WorkKind;

fn parse_page(html: &str) -> ParsedPage {
    parse_tvguide(html.as_bytes(), None, &Selectors::default()).unwrap()
}

#[test]
fn parses_json_ld_with_graph_cdata_and_roles() {
    let page = parse_page(
        r#"<link href="https://www.tvguide.com/movies/low-tide/2000000001/" rel=canonical>
        <script>if (a<b && c) add("application/ld+json")</script>
        <script type="application/ld+json">{"@type": "Review", "itemReviewed": {"@type": "Movie", "name": "Other"}}</script>
        <script type="application/ld+json">//<![CDATA[
        {"@graph": [{"@type": "WebSite", "name": "Films"}, {"@type": ["Thing", "TVSeries"], "name": "Rock &amp; Tide",
            "description": "A ferry
            sinks.", "datePublished": 1971, "genre": "Drama, War", "director": "Ada Roe",
            "actor": [{"@type": "PerformanceRole", "actor": {"name": "Eve Lam"}}],
            "creator": [{"@type": "Organization", "name": "Tide Ltd"}, {"name": "Ian Orr"}],
            "review": {"description": "A triumph."}, "sameAs": "https://www.imdb.com/title/tt0012345/"}]}
        //]]></script>"#,
    );
    assert_eq!(
        (page.kind, page.get_id("tvguide"), page.get_id("imdb")),
        (WorkKind::Series, Some("2000000001"), Some("tt0012345"))
    );
    let record = page.record;
    assert_eq!((record.title.as_deref(), record.year), (Some("Rock & Tide"), Some(1971)));
    assert_eq!(record.synopsis.unwrap(), "A ferry sinks.");
    assert_eq!(record.genres, ["Drama", "War"]);
    assert_eq!(
        [record.directors, record.writers, record.stars],
        [["Ada Roe"], ["Ian Orr"], ["Eve Lam"]]
    );
}

#[test]
fn microdata_ignores_properties_of_nested_scopes() {
    let record = parse_page(
        r#"<div itemscope itemtype="https://schema.org/Movie">
        <p itemprop=review itemscope><i itemprop=name>Wow</i><i itemprop=description>A triumph.</i></p>
        <h1><i itemprop=name>Low Tide</i></h1><meta itemprop=contentRating content=R>
        <p itemprop=director itemscope><a><i itemprop=name>Ada Roe</i></a></p></div>"#,
    )
    .record;
    assert_eq!(
        (record.title.as_deref(), record.mpaa.as_deref(), record.synopsis),
        (Some("Low Tide"), Some("R"), None)
    );
    assert_eq!(record.directors, ["Ada Roe"]);
}

#[test]
fn parses_labels_in_lists_tables_and_paragraphs() {
    for credits_html in [
        "<dl><dt>Director</dt><dd>Ada Roe</dd><dd>Ian Orr</dd><dt>Producer</dt><dd>Pim Oak</dd></dl>",
        "<table><tr><td><b>Director(s):</b></td><td><a>Ada Roe</a>, <a>Ian Orr</a></td></tr><tr><td>Pim Oak</table>",
        "<p><b>Directed by</b> Ada Roe and Ian Orr<br><b>Music</b> Pim Oak</p>",
        "<ul><li>Directors: Ada Roe, Ian Orr<li>Music: Pim Oak</ul>",
        "<div><div>Director</div><div>Ada Roe<br>Ian Orr</div><div>Music</div><div>Pim Oak</div></div>",
        "<h3>Directors</h3><ul><li><a>Ada Roe</a> first unit<li><a>Ian Orr</a></ul><a>See all</a><h3>Music</h3>Pim Oak",
    ] {
        let record = parse_page(&format!(
            "<title>Low Tide (1971) - Turner Classic Movies</title><nav><b>Director:</b> Menu Item</nav>{credits_html}
            <h2>Brief Synopsis</h2><p>It sinks.</p><h2>Synopsis</h2><p>A ferry sinks.</p><p>All swim.</p>
            <div class=user-reviews><b>Plot:</b> far too thin for a film of this length, I thought.</div>"
        ))
        .record;
        assert_eq!(record.directors, ["Ada Roe", "Ian Orr"], "{credits_html}");
        assert_eq!((record.title.as_deref(), record.year), (Some("Low Tide"), Some(1971)));
        assert_eq!(record.synopsis.unwrap(), "A ferry sinks.\n\nAll swim.");
    }
}

#[test]
fn ignores_menus_buttons_and_column_headers() {
    let record = parse_page(
        r#"<meta property=og:type content=video.movie><meta property=og:title content="Low Tide - Flicks"><h1>Low Tide</h1>
        <section><div><h2>Storyline</h2><a>Edit</a></div><p>It sinks.</p></section>
        <h4>Plot</h4><ul><li><a>Taglines</a><li><a>Plot keywords and more</a></ul>
        <table><tr><th>Directed by<th>Written by<th>Shown</table>"#,
    )
    .record;
    assert_eq!(
        (record.title.as_deref(), record.synopsis.as_deref()),
        (Some("Low Tide"), Some("It sinks."))
    );
    assert!(record.directors.is_empty() && record.writers.is_empty());
}

#[test]
fn label_count_is_limited() {
    let parse_director = |label_count: usize| {
        let prefix = "<p>Plot: A ferry sinks.</p>".repeat(label_count);
        parse_page(&format!("{prefix}<p>Director: Ada Roe</p>")).record.directors.pop()
    };
    assert_eq!(parse_director(47), Some("Ada Roe".into()));
    assert_eq!(parse_director(48), None);
}

#[test]
fn rejects_promotional_and_review_descriptions() {
    let parse_synopsis = |path: &str, description: &str| {
        let html = format!(
            r#"<meta property=og:type content=video.movie><meta property=og:site_name content=Films>
            <meta property="og:url" content="https://films.example/{path}"><meta property=og:description content="{description}">"#
        );
        parse_page(&html).record.synopsis
    };
    assert_eq!(parse_synopsis("low-tide", "A ferry sinks.").unwrap(), "A ferry sinks.");
    assert_eq!(parse_synopsis("low-tide/review/1", "A triumph."), None);
    for description in [
        "Find out how to watch Low Tide.",
        "Low Tide: reviews, trailers and showtimes.",
        "No synopsis yet.",
        "Hear what fans think of it on Films.",
    ] {
        assert_eq!(parse_synopsis("low-tide", description), None);
    }
    assert_eq!(
        parse_text("<title>Home</title><meta property=og:description content=Films.>"),
        Err(ParseError::NotAWork)
    );
}
