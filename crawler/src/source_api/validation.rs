//! Validation of a `[sources.NAME]` table.

use url::Url;

use super::{SourceDefaults, template};
use crate::{
    Result,
    settings::{SourceSettings, TableValidator},
};

pub fn validate_settings(
    name: &str,
    defaults: &SourceDefaults,
    settings: &SourceSettings,
) -> Result<()> {
    let table = TableValidator::new(format!("sources.{name}"));
    if !is_valid_source_name(name) {
        let problem = format!("must contain only a-z, 0-9, `_` and `-`, got {name:?}");
        return Err(table.build_error("the name", problem));
    }
    validate_url(&table, "base_url", settings.base_url.as_ref())?;
    validate_url(&table, "sparql_url", settings.sparql_url.as_ref())?;
    table.require_positive("requests_per_second", settings.requests_per_second)?;
    table.require_positive("keep_days", settings.keep_days)?;
    table.require_non_negative("max_age_days", settings.max_age_days)?;
    table.require_non_negative("confirm_days", settings.confirm_days)?;
    if let Some(concurrency) = settings.concurrency
        && !(1..=256).contains(&concurrency)
    {
        return Err(
            table.build_error("concurrency", format!("must be 1 to 256, got {concurrency}"))
        );
    }
    if let Some(setting) = find_unsupported_setting(defaults, settings) {
        return Err(table.build_error(setting, "does not apply to this source; remove it"));
    }
    // The next two errors omit the value, because it may contain an API key.
    if settings.key_env.as_deref().is_some_and(|key_env| !is_valid_variable_name(key_env)) {
        let problem =
            "must be the upper-case name of an environment variable, and not the key itself";
        return Err(table.build_error("key_env", problem));
    }
    if let Some(path) = &settings.path {
        template::validate_template(path).map_err(|problem| table.build_error("path", problem))?;
    }
    Ok(())
}

/// The name is used as a directory name in the archive.
fn is_valid_source_name(name: &str) -> bool {
    !name.is_empty()
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
}

fn is_valid_variable_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
}

fn validate_url(table: &TableValidator, setting: &'static str, url: Option<&Url>) -> Result<()> {
    let Some(url) = url else { return Ok(()) };
    if !matches!(url.scheme(), "http" | "https") {
        return Err(table.build_error(setting, "must begin with http:// or https://"));
    }
    let has_userinfo = !url.username().is_empty() || url.password().is_some();
    if has_userinfo || url.query().is_some() || url.fragment().is_some() {
        let problem =
            "must not contain a password, query or fragment, because it is stored in the lake";
        return Err(table.build_error(setting, problem));
    }
    Ok(())
}

fn find_unsupported_setting(
    defaults: &SourceDefaults,
    settings: &SourceSettings,
) -> Option<&'static str> {
    let has_pages = defaults.path_templates.is_some();
    if settings.path.is_some() && !has_pages {
        Some("path")
    } else if settings.concurrency.is_some() && !has_pages {
        Some("concurrency")
    } else if settings.sparql_url.is_some() && defaults.sparql_url.is_none() {
        Some("sparql_url")
    } else if settings.key_env.is_some() && defaults.api_key.is_none() {
        Some("key_env")
    } else {
        None
    }
}
