use super::*;
use crate::{state::CrawlState, target::CrawlTarget};

/// Returns the page path that the source called `name` derives from `template` and `site_id`.
fn render_page_path(name: &str, template: &str, site_id: &str) -> Option<String> {
    let settings = SourceSettings {
        base_url: "http://site.test".parse().ok(),
        path: Some(template.into()),
        ..SourceSettings::default()
    };
    let target = CrawlTarget {
        titles: vec!["L'Été d'Anna".into()],
        years: vec![1990],
        ids: [(name.into(), site_id.into())].into(),
        ..CrawlTarget::default()
    };
    let source = configure_source(name, &settings, Path::new("")).unwrap();
    let state = CrawlState::default();
    Some(source.implementation.list_record_resources(&source.config, &state, &target).pop()?.name)
}

fn get_requests_per_minute(name: &str, base_url: &str) -> f64 {
    let settings = SourceSettings {
        base_url: base_url.parse().ok(),
        requests_per_second: Some(100.0),
        ..SourceSettings::default()
    };
    let source = configure_source(name, &settings, Path::new("")).unwrap();
    (60.0 / source.config.site.min_interval.as_secs_f64()).round()
}

#[test]
fn site_ids_are_normalized() {
    for (name, template, site_id, expected) in [
        ("rottentomatoes", "/{id}", "heat", Some("/m/heat")),
        ("rottentomatoes", "/{id}", "/m/heat/", Some("/m/heat")),
        ("tvguide", "/movies/{slug}/{id}/", "7", Some("/movies/lete-danna/7/")),
        ("tvguide", "/movies/{slug}/{id}/", "anna/7", Some("/movies/anna/7/")),
        ("site", "/{year}/{imdb_id}", "7", None),
    ] {
        assert_eq!(render_page_path(name, template, site_id).as_deref(), expected, "{site_id}");
    }
}

#[test]
fn published_rate_limit_caps_setting_on_all_subdomains() {
    assert_eq!(get_requests_per_minute("wikipedia", "https://en.wikipedia.org"), 200.0);
    assert_eq!(get_requests_per_minute("wikipedia", "https://simple.wikipedia.org"), 200.0);
    assert_eq!(get_requests_per_minute("wikidata", "https://wikidata.org"), 200.0);
    assert_eq!(get_requests_per_minute("tmdb", "https://api.themoviedb.org"), 2400.0);
    assert_eq!(get_requests_per_minute("wikipedia", "https://mirror.test"), 6000.0);
}

#[test]
fn only_metadata_sources_provide_no_synopses() {
    let mut names = list_built_in_names();
    names.push("user_defined");
    names.retain(|name| !provides_synopses(name));
    assert_eq!(names, ["wikidata", "imdb_bulk"]);
}

#[test]
fn only_legacy_tvguide_id_is_replaced() {
    assert!(should_replace_id("tvguide", "133093", "2000133093"));
    assert!(!should_replace_id("tvguide", "2000133093", "133093"));
    assert!(!should_replace_id("tcm", "133093", "2000133093"));
}
