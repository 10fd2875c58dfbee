//! API keys: attached as a request is sent, and redacted from the response.

use std::borrow::Cow;

use guru_schema::redact::REDACTED;
use regex::bytes::{Captures, Regex, RegexBuilder};
use reqwest::RequestBuilder;
use url::Url;

use super::secret_pattern::build_pattern;

/// The credentials of one site. It has no `Debug` or `Serialize`, so that it cannot be logged or
/// stored by mistake.
#[derive(Clone, Default)]
pub struct ApiKey {
    /// The name and value of each query parameter.
    parameters: Vec<(String, String)>,
    bearer_token: Option<String>,
    /// One pattern for each secret value.
    patterns: Vec<Regex>,
}

impl ApiKey {
    /// A shorter value that was recognised only by its parameter's name may be an ordinary word,
    /// and redacting it from bodies would corrupt them.
    const MIN_INFERRED_LENGTH: usize = 8;

    /// The credentials in these query `parameters`, or `None` if there are none.
    pub fn from_parameters(parameters: Vec<(String, String)>) -> Option<Self> {
        if parameters.is_empty() {
            return None;
        }
        let values = parameters.iter().map(|(_, value)| value.as_str());
        let secrets = values.filter(|value| value.len() >= Self::MIN_INFERRED_LENGTH);
        let patterns = secrets.map(compile_pattern).collect();
        Some(Self { parameters, bearer_token: None, patterns })
    }

    /// Adds a source's documented API key, which is sent in the query as `parameter`.
    pub fn add_api_key(&mut self, parameter: &str, value: String) {
        self.patterns.push(compile_pattern(&value));
        // A JSON web token, whose base64 form always has this prefix, is sent in a header.
        if value.starts_with("eyJ") {
            self.bearer_token = Some(value);
        } else {
            self.parameters.push((parameter.into(), value));
        }
    }

    pub fn attach_to_request(&self, mut request: RequestBuilder) -> RequestBuilder {
        if let Some(token) = &self.bearer_token {
            request = request.bearer_auth(token);
        }
        request.query(&self.parameters)
    }

    /// Removes the key's query parameters from a `url` in which a site echoed them.
    pub fn remove_from_url(&self, url: &mut Url) {
        let mut other_parameters: Vec<_> = url.query_pairs().into_owned().collect();
        other_parameters
            .retain(|(name, _)| self.parameters.iter().all(|(parameter, _)| parameter != name));
        url.set_query(None);
        if !other_parameters.is_empty() {
            url.query_pairs_mut().extend_pairs(other_parameters);
        }
    }

    /// `bytes` with the key redacted in every encoding, or `None` if they do not contain it.
    pub fn redact_bytes(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let mut redacted: Option<Vec<u8>> = None;
        for pattern in &self.patterns {
            let current = redacted.as_deref().unwrap_or(bytes);
            if let Cow::Owned(replaced) = pattern.replace_all(current, encode_replacement) {
                redacted = Some(replaced);
            }
        }
        redacted
    }

    /// `text` with the key redacted in every encoding.
    pub fn redact_text(&self, text: &str) -> String {
        self.redact_bytes(text.as_bytes())
            .map_or_else(|| text.into(), String::from_utf8_lossy_owned)
    }
}

fn compile_pattern(secret: &str) -> Regex {
    let mut builder = RegexBuilder::new(&build_pattern(secret));
    // The size is linear in the length of `secret`, and a token can be kilobytes long.
    builder.size_limit(usize::MAX).unicode(false).build().expect("a valid pattern")
}

/// The replacement for a match. In UTF-16 text it keeps the alignment of the code units.
fn encode_replacement(captures: &Captures) -> Vec<u8> {
    if !captures[0].contains(&0) {
        return REDACTED.into();
    }
    REDACTED.bytes().flat_map(|byte| [0, byte]).skip(1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_key(value: &str) -> ApiKey {
        ApiKey::from_parameters(vec![("api_key".into(), value.into())]).unwrap()
    }

    #[test]
    fn redacts_key_in_every_encoding() {
        let key = create_key("k3y+/=é9");
        for encoded_key in [
            "k3y+/=é9",
            "K3Y /=é9",
            "k3y%2B%2f%3D%c3%A99",
            "%6b%33%79%252B%25252F%253d%25C3%25A9%39",
            r"k3y\u002B\/\u003d\u00e99",
            r"\x6b3y\\u002b\\\/=\u{e9}9",
            "&#107;3y&#x2B;&#047;&equals;&eacute;9",
            r"k3y&amp;#43;\u0026#x2f;%26%2361%3B&#233;9",
            "k3y%2B%5C%2F%3D%5Cu00e99",
        ] {
            assert_eq!(key.redact_text(&format!("<{encoded_key}>")), "<REDACTED>", "{encoded_key}");
        }
        assert_eq!(key.redact_bytes("k3y+/=é8".as_bytes()), None);
    }

    #[test]
    fn redacts_key_in_base64_at_each_alignment() {
        let key = create_key("abcdef123456");
        // The key after no prefix, after `x` and after `xy`.
        assert_eq!(key.redact_text("YWJjZGVmMTIzNDU2"), "REDACTED");
        assert_eq!(key.redact_text("eGFiY2RlZjEyMzQ1Ng=="), "eGREDACTEDg==");
        assert_eq!(key.redact_text("eHlhYmNkZWYxMjM0NTY="), "eHlREDACTEDY=");
    }

    #[test]
    fn redaction_preserves_utf16_alignment() {
        let encode =
            |text: &str| Vec::from_iter(text.encode_utf16().flat_map(|unit| unit.to_le_bytes()));
        let redacted = create_key("abcdef123456").redact_bytes(&encode("<abcdef123456>"));
        assert_eq!(redacted, Some(encode("<REDACTED>")));
    }

    #[test]
    fn redacts_long_token_but_not_short_word() {
        let token = "eyJh-bG_ci.9".repeat(50);
        assert_eq!(create_key(&token).redact_text(&token), "REDACTED");
        assert_eq!(create_key("demo").redact_text("a demolition"), "a demolition");
    }
}
