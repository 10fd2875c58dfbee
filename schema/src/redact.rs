//! Redaction of the credentials in URLs, applied to text before it is stored or printed.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

/// The replacement for a redacted value.
pub const REDACTED: &str = "REDACTED";

/// Whether a query parameter or header with this `name` conventionally holds a credential. A bare
/// `key` is excluded, since it often identifies the page.
pub fn is_credential_name(name: &str) -> bool {
    const NAMES: &str = "auth pass pw pwd sig jwt hmac appid session";
    const SUFFIXES: &str = "token secret password passwd signature credential credentials \
        authorization authenticationinfo cookie cookie2 sessionid sessid apikey accesskey \
        accesskeyid appkey authkey clientkey consumerkey licensekey privatekey secretkey \
        sessionkey subscriptionkey userkey";
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "").to_ascii_lowercase();
    NAMES.split(' ').any(|credential_name| name == credential_name)
        || SUFFIXES.split(' ').any(|suffix| name.ends_with(suffix))
}

/// Whether a query parameter whose value is a constant in the settings holds a credential. A
/// constant identifies no page, so `key` is included.
pub fn is_credential_setting(name: &str) -> bool {
    name.eq_ignore_ascii_case("key") || is_credential_name(name)
}

/// Redacts the userinfo and the whole query and fragment of one `url`. It may be malformed: users
/// paste passwords that contain an unescaped `/`, `?`, `#` or `@`.
pub fn redact_url(url: &str) -> String {
    let (scheme, remainder) = url.split_at(find_authority(url).unwrap_or(0));
    let (userinfo, remainder) = remainder.split_at(find_host(remainder));
    if userinfo.contains(['?', '#']) {
        // The `@` may be inside the query, in which case `remainder` is too.
        return format!("{scheme}{REDACTED}");
    }
    let userinfo = if userinfo.is_empty() { String::new() } else { format!("{REDACTED}@") };
    match remainder.find(['?', '#']).filter(|offset| offset + 1 < remainder.len()) {
        Some(offset) => format!("{scheme}{userinfo}{}{REDACTED}", &remainder[..=offset]),
        None => format!("{scheme}{userinfo}{remainder}"),
    }
}

/// The offset after the scheme and slashes with which `url` starts.
fn find_authority(url: &str) -> Option<usize> {
    let (scheme, remainder) = url.split_once(":/")?;
    let is_scheme = scheme.trim().chars().all(|c| c.is_ascii_alphanumeric() || "+.-".contains(c));
    if !is_scheme {
        return None;
    }
    Some(url.len() - remainder.trim_start_matches('/').len())
}

/// The offset after the userinfo in a URL without its scheme, or 0 if it has none.
fn find_host(url: &str) -> usize {
    let authority = url.split(['/', '?', '#']).next().unwrap_or_default();
    if !authority.contains([':', '@']) {
        return 0;
    }
    let Some(offset) = url.rfind('@') else { return 0 };

    let has_port = authority.rsplit(':').next().is_some_and(|port| port.parse::<u16>().is_ok());
    let is_path_segment = has_port && !authority.contains('@') && url[..offset].ends_with('/');
    if is_path_segment { 0 } else { offset + 1 }
}

/// Applies [`redact_url`] to every URL in an error or log `message`.
pub fn redact_message(message: &str) -> String {
    // The optional group extends the match over a password that contains spaces.
    static URL: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r"[a-zA-Z][a-zA-Z0-9+.-]+:/+(?:[^\s/:@\[]+:[^\s/@]*[a-zA-Z][^\n@]*@)?\S*")
    });
    if !message.contains(":/") {
        return redact_parameters(message, is_credential_setting);
    }
    let message = URL.replace_all(message, |captures: &Captures| {
        let url = captures[0].trim_end_matches(['.', ',', ':', ';', ')', '"', '\'', '`']);
        redact_url(url) + &captures[0][url.len()..]
    });
    redact_parameters(&message, is_credential_setting)
}

/// Redacts only userinfo and parameters with a credential's name, in `text` that holds well-formed
/// absolute or relative URLs. Each URL still identifies its page.
pub fn redact_credentials(text: &str) -> String {
    static USERINFO: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"//[^/?#\s]+@"));
    let text = redact_parameters(text, is_credential_name);
    if !text.contains('@') {
        return text;
    }
    USERINFO.replace_all(&text, format!("//{REDACTED}@")).into_owned()
}

fn redact_parameters(text: &str, is_credential: fn(&str) -> bool) -> String {
    // A value that starts with `{` is a placeholder of a path template.
    static PARAMETER: LazyLock<Regex> = LazyLock::new(|| {
        compile_regex(r#"([?&#;])([a-zA-Z0-9_.-]+)=[^\s?&#;"'`<>{][^\s?&#;"'`<>]*"#)
    });
    if !text.contains('=') || !text.contains(['?', '&', '#', ';']) {
        return text.into();
    }
    let redact_match = |captures: &Captures| {
        if is_credential(&captures[2]) {
            format!("{}{}={REDACTED}", &captures[1], &captures[2])
        } else {
            captures[0].to_owned()
        }
    };
    PARAMETER.replace_all(text, redact_match).into_owned()
}

fn compile_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// Redacts the URLs in every string of `settings`, whichever setting holds them.
pub fn redact_settings(settings: &mut Value) {
    match settings {
        Value::String(text) if is_url(text) => *text = redact_url(text),
        Value::String(text) => *text = redact_parameters(text, is_credential_setting),
        Value::Array(values) => values.iter_mut().for_each(redact_settings),
        Value::Object(table) => {
            for (name, value) in table {
                match value {
                    // A contact URL is shown to the public, and must keep its query to work.
                    Value::String(url) if name == "contact" => *url = redact_credentials(url),
                    _ => redact_settings(value),
                }
            }
        }
        _ => {}
    }
}

/// Whether `text` starts with a scheme, or with `user:password@` where the scheme was omitted.
fn is_url(text: &str) -> bool {
    let has_password = text.split_once('@').is_some_and(|(userinfo, _)| userinfo.contains(':'));
    find_authority(text).is_some() || (has_password && !text.contains(' '))
}

/// For `#[serde(with)]`: applies [`redact_settings`] when a field is written and when it is read.
pub mod settings {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use serde_json::Value;

    /// Writes redacted `settings`.
    pub fn serialize<S: Serializer>(settings: &Value, serializer: S) -> Result<S::Ok, S::Error> {
        let mut settings = settings.clone();
        super::redact_settings(&mut settings);
        settings.serialize(serializer)
    }

    /// Reads settings, which an earlier release may have stored unredacted.
    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        let mut settings = Value::deserialize(deserializer)?;
        super::redact_settings(&mut settings);
        Ok(settings)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn redacts_password_with_special_characters() {
        for password in ["pw", "p@w", "p/w", "12/w", "p:w", "p w", "p\"w", "p%40w", "pä'w"] {
            let url = format!("https://ann:{password}@host.test/a.zip?x=1");
            let expected = "https://REDACTED@host.test/a.zip?REDACTED";
            assert_eq!(redact_url(&url), expected);
            assert_eq!(redact_url(expected), expected);
            let message = redact_message(&format!("cannot read /srv/{url}: not found"));
            assert_eq!(message, format!("cannot read /srv/{expected}: not found"));
        }
        for url in ["http://ann:p?w@host.test/", "http://host.test:80/?user=a@b&x=secret"] {
            assert_eq!(redact_url(url), "http://REDACTED");
        }
        assert_eq!(redact_url("ann:pw@host.test/a"), "REDACTED@host.test/a");
        assert_eq!(redact_url("https://token@host.test"), "https://REDACTED@host.test");
    }

    #[test]
    fn message_without_credentials_is_unchanged() {
        for message in [
            "see http://127.0.0.1:8080/@ann/film, or write to ops@example.org",
            "http://[::1]:80/a and https://host.test: ask ops@example.org",
            "use a directory or s3://bucket/prefix; file:///home/ann@corp/a.csv?",
            "path = '/film?key={id}&keyword=sea'",
        ] {
            assert_eq!(redact_message(message), message);
        }
    }

    #[test]
    fn page_url_keeps_non_credential_parameters() {
        assert_eq!(
            redact_credentials("http://a:b@h/f;jsessionid=1?key=7&X-Amz-Signature=2&author=c@d"),
            "http://REDACTED@h/f;jsessionid=REDACTED?key=7&X-Amz-Signature=REDACTED&author=c@d"
        );
    }

    #[test]
    fn settings_are_redacted_at_any_depth() {
        let public_settings = json!({"contact": "https://h/form?id=3", "question": "Which one?"});
        let mut settings =
            json!([{"paths": ["s3://a:b@c/d"], "path": "/{id}?key=1"}, public_settings]);
        redact_settings(&mut settings);
        let expected = json!({"paths": ["s3://REDACTED@c/d"], "path": "/{id}?key=REDACTED"});
        assert_eq!(settings, json!([expected, public_settings]));
    }
}
