//! Credentials in the query of a source's `path`.

use guru_schema::redact::is_credential_setting;
use url::form_urlencoded;

use crate::http::ApiKey;

/// Splits a path `template` into one without credentials, which can be stored and logged, and the
/// key to attach to each request.
pub fn split_credentials(template: &str) -> (String, Option<ApiKey>) {
    let Some((path, query)) = template.split_once('?') else { return (template.into(), None) };
    let is_credential = |parameter: &&str| {
        let (name, value) = parameter.split_once('=').unwrap_or_default();
        is_credential_setting(name) && !value.contains('{')
    };
    let (credentials, other_parameters): (Vec<&str>, Vec<&str>) =
        query.split('&').partition(is_credential);
    let credentials = credentials.join("&");
    let parameters = form_urlencoded::parse(credentials.as_bytes()).into_owned().collect();
    let separator = if other_parameters.is_empty() { "" } else { "?" };
    (
        format!("{path}{separator}{}", other_parameters.join("&")),
        ApiKey::from_parameters(parameters),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_constant_credentials_are_removed_from_template() {
        for (template, expected, has_key) in [
            ("/f?key=abc&i={id}&access_token=d&plot=full", "/f?i={id}&plot=full", true),
            ("/f/{id}?api_key=abc", "/f/{id}", true),
            ("/f?key={id}&sort_key=year", "/f?key={id}&sort_key=year", false),
        ] {
            let (path, key) = split_credentials(template);
            assert_eq!((path.as_str(), key.is_some()), (expected, has_key));
        }
    }
}
