use std::assert_matches;

use serde_json::{Value, json};

use super::*;

fn parse_page(props: Value, body: &str) -> ParsedPage {
    let html = format!(
        "<html>{body}<script id=\"__NEXT_DATA__\" type=\"application/json\">{}</script>",
        json!({"props": props})
    );
    parse(html.as_bytes(), None, &Selectors::default()).unwrap()
}

fn build_title() -> Value {
    let build_credits = |name| json!([{"name": {"nameText": {"text": name}}}]);
    json!({
        "id": "tt0012345", "titleText": {"text": "Low Tide"}, "originalTitleText": {"text": "Ebbe"},
        "titleType": {"id": "tvMiniSeries"}, "releaseYear": {"year": 1971}, "certificate": {"rating": "PG"},
        "plot": {"plotText": {"plainText": "A ferry sinks."}}, "genres": null,
        "principalCredits": [{"category": {"id": "director", "text": "Regie"}, "credits": build_credits("Ada Roe")}],
        "principalCreditsV2": [{"grouping": {"text": "Stars"}, "credits": build_credits("Eve Lam")}],
        "featuredReviews": {"edges": [{"node": {"text": "A triumph from first to last, and then some."}}]},
    })
}

#[test]
fn parses_title_page_from_next_data() {
    let page = parse_page(
        json!({"pageProps": {"aboveTheFoldData": build_title(), "urqlState": null}}),
        "",
    );
    assert_eq!((page.kind, page.get_id("imdb")), (WorkKind::Series, Some("tt0012345")));
    assert_eq!(
        [page.other_titles, page.record.directors, page.record.stars],
        [["Ebbe"], ["Ada Roe"], ["Eve Lam"]]
    );
    assert_eq!(
        (page.record.synopsis.as_deref(), page.record.outline),
        (Some("A ferry sinks."), None)
    );
    assert_eq!((page.record.year, page.record.mpaa.as_deref()), (Some(1971), Some("PG")));
}

#[test]
fn certificate_localized_outside_the_us_is_not_an_mpaa_rating() {
    let uk_context = json!({"sidecar": {"localizationResponse": {"userCountryCode": "GB"}}});
    let parse_rating = |main_column| {
        parse_page(json!({"pageProps": {"aboveTheFoldData": build_title(), "mainColumnData": main_column, "requestContext": uk_context}}), "").record.mpaa
    };
    assert_eq!(parse_rating(Value::Null), None);
    assert_eq!(parse_rating(json!({"certificates": {"edges": [{"node": {"rating": "R", "ratingsBody": {"id": "MPAA"}}}]}})).unwrap(), "R");
}

#[test]
fn ignores_other_titles_in_the_query_cache() {
    let other_title = json!({"id": "tt0000009", "titleText": {"text": "Other"}});
    let cache =
        json!({"1": {"data": {"title": other_title}}, "2": {"data": {"title": build_title()}}});
    let page = parse_page(json!({"pageProps": {"tconst": "tt0012345"}, "urqlState": cache}), "");
    assert_eq!(page.record.title.unwrap(), "Low Tide");
}

#[test]
fn longest_plot_becomes_the_synopsis_without_its_byline() {
    let long_plot = r#"It can&#39;t float.<br/><br/>All swim.<span>—<a href="/search/title/?plot_author=Pim">Pim</a></span>"#;
    let mut reference_title = build_title();
    reference_title["synopses"] =
        json!({"edges": [{"node": {"plotText": {"plaidHtml": long_plot}}}]});
    let categories =
        json!([{"id": "summaries", "section": {"items": [{"htmlContent": long_plot}]}}]);
    for page in [
        parse_page(json!({"pageProps": {"mainColumnData": reference_title}}), ""),
        parse_page(
            json!({"pageProps": {"contentData": {"entityMetadata": build_title(), "categories": categories}}}),
            "",
        ),
        parse_page(
            json!({"pageProps": {"contentData": {"entityMetadata": build_title()}}}),
            &format!(
                "<div data-testid=\"sub-section-synopsis\"><ul><li>{long_plot}</li></ul></div>"
            ),
        ),
    ] {
        assert_eq!(page.record.synopsis.unwrap(), "It can't float.\n\nAll swim.");
        assert_eq!(page.record.outline.unwrap(), "A ferry sinks.");
    }
}

#[test]
fn placeholder_plot_is_not_a_synopsis() {
    let html = r#"<meta property="og:type" content="video.movie"><meta property="og:title" content="Low Tide (1971) - IMDb">
        <meta property="og:description" content="Low Tide (1971) on IMDb: plot and more">
        <h4>Synopsis</h4><ul id="plot-synopsis-content"><li><p>It looks like we don't have a Synopsis for this title yet.</p></li></ul>"#;
    let record = parse(html.as_bytes(), None, &Selectors::default()).unwrap().record;
    assert_eq!(
        (record.title.as_deref(), record.year, record.synopsis),
        (Some("Low Tide"), Some(1971), None)
    );
}

const BASICS: &str = "tconst\ttitleType\tprimaryTitle\toriginalTitle\tisAdult\tstartYear\tgenres\r
tt0012345\tmovie\t\"Low Tide\tEbbe\t0\t\\N\tDrama,War\r
tt0012346\tmovie\tUnrequested\tUnrequested\t0\t1971\t\\N\r
tt0012347\ttvSeries\tTruncated";

#[test]
fn joins_bulk_files_and_treats_quotes_as_literal() {
    let mut parser = BulkParser::new(["12345", "tt0012347", "tt0099999"]);
    let crew = "tconst\tdirectors\twriters\ntt0012345\tnm1,nm9\t\\N\n";
    for file in [
        BASICS,
        crew,
        "tconst\tordering\tnconst\tcategory\ntt0012345\t10\tnm2\tactor\ntt0012345\t2\tnm3\tactress\ntt0012345\t3\tnm1\tdirector\n",
        "nconst\tprimaryName\nnm1\tAda Roe\nnm2\tTom Vale\nnm3\tEve Lam\nnm4\tNobody\n",
    ] {
        parser.parse_file(file.as_bytes()).unwrap();
    }
    assert_matches!(parser.parse_file(crew.as_bytes()), Err(BulkError::Order));
    assert_matches!(parser.parse_file(&b"<html>"[..]), Err(BulkError::Header));
    let pages = parser.into_pages();
    assert_eq!(pages.keys().collect::<Vec<_>>(), ["tt0012345", "tt0012347"]);
    let record = &pages["tt0012345"].record;
    assert_eq!((record.title.as_deref(), record.year), (Some("\"Low Tide"), None));
    assert_eq!([&record.genres, &record.stars], [&["Drama", "War"], &["Eve Lam", "Tom Vale"]]);
    assert_eq!((&record.directors[..], record.writers.len()), (&["Ada Roe".to_owned()][..], 0));
    assert_eq!(parse_text(BASICS).unwrap().get_id("imdb"), Some("tt0012345"));
}
