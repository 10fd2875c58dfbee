//! Validation and normalization of each site's title ids. The ids are interpolated into URLs, so
//! one that does not match its site's format is rejected.

use regex::Regex;
use url::Url;

/// Normalizes an IMDb id, with or without its prefix and padding, to `tt` and at least 7 digits.
pub(crate) fn normalize_imdb_id(id: &str) -> Option<String> {
    let captures = regex!(r"^(?:tt)?([0-9]{1,10})/?$").captures(id.trim())?;
    let number: u64 = captures[1].parse().ok()?;
    (number > 0).then(|| format!("tt{number:07}"))
}

/// Normalizes a Rotten Tomatoes path to `m/slug` or `tv/slug`. The default prefix is `m`.
fn normalize_rottentomatoes_id(id: &str) -> Option<String> {
    let pattern = regex!(r"^/?(?:(m|tv)/)?([\w-][\w.%-]*(?:/s[0-9]+(?:/e[0-9]+)?)?)/?$");
    let captures = pattern.captures(id)?;
    let prefix = captures.get(1).map_or("m", |prefix| prefix.as_str());
    Some(format!("{prefix}/{}", &captures[2]))
}

/// Returns the canonical form of `id` on `site`, or `None` if its format is invalid.
pub(crate) fn normalize_id(site: &str, id: &str) -> Option<String> {
    let id = id.trim();
    match site {
        "imdb" => normalize_imdb_id(id),
        "wikidata" => regex!(r"^Q[0-9]+$").is_match(id).then(|| id.to_owned()),
        "wikipedia" => crate::normalize::clean_line(&id.replace('_', " ")),
        "rottentomatoes" => normalize_rottentomatoes_id(id),
        _ => Some(regex!(r"^([0-9]+)(?:$|[/|%-])").captures(id)?[1].to_owned()),
    }
}

/// Extracts the source name and the title id from the URL of a page on a supported site.
pub fn parse_site_id(url: &str) -> Option<(&'static str, String)> {
    let url = match url.strip_prefix("//") {
        Some(host_and_path) => Url::parse(&format!("https://{host_and_path}")).ok()?,
        None => Url::parse(url).ok()?,
    };
    let (site, path_pattern) = find_site(url.host_str()?)?;
    let captures = path_pattern.captures(url.path())?;
    Some((site, normalize_id(site, &captures[1])?))
}

/// Returns the source name for `host`, and a pattern that captures the id in a URL path.
fn find_site(host: &str) -> Option<(&'static str, &'static Regex)> {
    if is_in_domain(host, "imdb.com") {
        Some(("imdb", regex!(r"/title/(tt[0-9]+)")))
    } else if is_in_domain(host, "rottentomatoes.com") {
        Some(("rottentomatoes", regex!(r"^/((?:m|tv)/[^/]+)")))
    } else if is_in_domain(host, "tcm.com") {
        Some(("tcm", regex!(r"^/tcmdb/title/([0-9]+)")))
    } else if is_in_domain(host, "tvguide.com") {
        Some(("tvguide", regex!(r"^/(?:movies|tvshows)/.+/([0-9]+)/?$")))
    } else if is_in_domain(host, "themoviedb.org") {
        Some(("tmdb", regex!(r"^/movie/([0-9]+)")))
    } else if is_in_domain(host, "wikidata.org") {
        Some(("wikidata", regex!(r"/(Q[0-9]+)$")))
    } else {
        None
    }
}

/// Whether `host` is `domain` or one of its subdomains.
fn is_in_domain(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|prefix| prefix.is_empty() || prefix.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extracts_ids_from_urls() {
        for (url, site, id) in [
            ("https://m.imdb.com/pt/title/tt0012345/plotsummary?x=1", "imdb", "tt0012345"),
            ("//www.rottentomatoes.com/m/low_tide/reviews", "rottentomatoes", "m/low_tide"),
            ("http://www.tcm.com/tcmdb/title/77/enwp", "tcm", "77"),
            ("https://www.tvguide.com/movies/1917/cast/2000000001/", "tvguide", "2000000001"),
            ("https://www.themoviedb.org/movie/5-low-tide", "tmdb", "5"),
        ] {
            assert_eq!(parse_site_id(url), Some((site, id.into())));
        }
        assert_eq!(parse_site_id("https://notimdb.com/title/tt0012345/"), None);
    }

    #[test]
    fn rejects_ids_that_would_alter_the_url() {
        for id in ["m/../../user", "..", "m/a?b", "//elsewhere.example/x", ""] {
            assert_eq!(normalize_id("rottentomatoes", id), None, "{id}");
        }
    }
}
