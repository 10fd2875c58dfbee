//! The built-in sources, one module each, and their registry.
//!
//! To add a source, write a module that exports a static [`Source`], and list it in [`REGISTRY`].
//! A site with one page per film needs only a [`PageSource`] value, as in `tcm.rs`.

pub(crate) mod common;
mod imdb;
mod imdb_bulk;
mod omdb;
mod rottentomatoes;
mod tcm;
#[cfg(test)]
mod tests;
mod tmdb;
mod tvguide;
mod wikidata;
mod wikipedia;

use std::{collections::BTreeMap, path::Path, time::Duration};

use self::common::page_source::PageSource;
use crate::{
    Error, Result,
    settings::{SECONDS_PER_DAY, SourceSettings, to_duration},
    source_api::{EnabledSource, Source, SourceConfig, SourceDefaults, get_storage_days},
};

/// Sources are processed in this order. An identity provider precedes the sources that use its ids.
static REGISTRY: &[&dyn Source] = &[
    &wikidata::Wikidata,
    &wikipedia::Wikipedia,
    &imdb::SOURCE,
    &imdb_bulk::ImdbBulk,
    &rottentomatoes::SOURCE,
    &tcm::SOURCE,
    &tvguide::SOURCE,
    &omdb::SOURCE,
    &tmdb::SOURCE,
];

/// The implementation of every source that is defined only by its `[sources.NAME]` table.
static USER_DEFINED_SOURCE: PageSource = PageSource::new(SourceDefaults::WEBSITE);

fn find_registry_index(name: &str) -> Option<usize> {
    REGISTRY.iter().position(|source| source.defaults().name == name)
}

fn get_implementation(name: &str) -> &'static dyn Source {
    match find_registry_index(name) {
        Some(index) => REGISTRY[index],
        None => &USER_DEFINED_SOURCE,
    }
}

fn list_built_in_names<'a>() -> Vec<&'a str> {
    REGISTRY.iter().map(|source| source.defaults().name).collect()
}

/// Configures the source called `name`. Relative paths are resolved against `base_directory`.
pub fn configure_source(
    name: &str,
    settings: &SourceSettings,
    base_directory: &Path,
) -> Result<EnabledSource> {
    let has_url = settings.base_url.is_some() && settings.path.is_some();
    if find_registry_index(name).is_none() && !has_url && settings.held.is_empty() {
        let built_in_names = list_built_in_names().join(", ");
        return Err(Error::UnknownSource { name: name.into(), built_in_names });
    }
    let implementation = get_implementation(name);
    let config = SourceConfig::new(name, implementation.defaults(), settings, base_directory)?;
    Ok(EnabledSource { implementation, config })
}

/// Configures the sources in `enabled_names`: the built-in ones in registry order, then the others
/// by name. It validates all of `settings_by_source`, including those of disabled sources.
pub fn configure_sources(
    enabled_names: &[String],
    settings_by_source: &BTreeMap<String, SourceSettings>,
    base_directory: &Path,
) -> Result<Vec<EnabledSource>> {
    for (name, settings) in settings_by_source {
        configure_source(name, settings, base_directory)?;
    }
    let mut names: Vec<&String> = enabled_names.iter().collect();
    names.sort_by_key(|&name| (find_registry_index(name).unwrap_or(REGISTRY.len()), name));
    names.dedup();

    let mut sources = Vec::new();
    for name in names {
        let settings = settings_by_source.get(name).cloned().unwrap_or_default();
        sources.push(configure_source(name, &settings, base_directory)?);
    }
    apply_shared_rate_limit(&mut sources, settings_by_source);
    Ok(sources)
}

/// Gives the sources that share a rate limit the lowest rate of any of them. The default rate of a
/// source that uses a mirror is ignored.
fn apply_shared_rate_limit(
    sources: &mut [EnabledSource],
    settings_by_source: &BTreeMap<String, SourceSettings>,
) {
    let mut sites: Vec<_> = sources.iter_mut().map(|source| &mut source.config.site).collect();
    sites.retain(|site| site.policy.shares_rate_limit);

    let mut shared_interval = None;
    for site in &sites {
        let is_mirror_with_default_rate =
            settings_by_source.get(&site.name).is_some_and(|settings| {
                settings.base_url.is_some() && settings.requests_per_second.is_none()
            });
        if !is_mirror_with_default_rate {
            shared_interval = shared_interval.max(Some(site.min_interval));
        }
    }
    for site in sites {
        site.min_interval = shared_interval.unwrap_or(site.min_interval);
    }
}

/// The maximum age of stored content, for each source that has a storage limit. A limit applies
/// even if no pipeline enables the source.
pub fn get_storage_limits(
    settings_by_source: &BTreeMap<String, SourceSettings>,
) -> BTreeMap<String, Duration> {
    let mut names = list_built_in_names();
    names.extend(settings_by_source.keys().map(String::as_str));
    let mut limits = BTreeMap::new();
    for name in names {
        let settings = settings_by_source.get(name).cloned().unwrap_or_default();
        if let Some(days) = get_storage_days(get_implementation(name).defaults(), &settings) {
            limits.insert(name.to_owned(), to_duration(days * SECONDS_PER_DAY));
        }
    }
    limits
}

/// Whether the source called `source_name` is expected to provide synopses. Sources that only
/// provide metadata return `false`, and user-defined sources return `true`.
pub fn provides_synopses(source_name: &str) -> bool {
    get_implementation(source_name).defaults().provides_synopses
}

/// Whether `new_id` supersedes `current_id` as a film's id on `site`.
pub fn should_replace_id(site: &str, current_id: &str, new_id: &str) -> bool {
    get_implementation(site).should_replace_id(current_id, new_id)
}

/// Whether `url` is a request to the batch API of any source.
pub fn is_batch_api_url(url: &str) -> bool {
    let mut paths = REGISTRY.iter().filter_map(|source| source.defaults().batch_api_path);
    paths.any(|path| url.contains(path))
}
