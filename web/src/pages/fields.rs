//! Page state that is passed on, as a query string or as the hidden inputs of a form.

use url::form_urlencoded::Serializer;

/// Names and values. A name may repeat.
pub type Fields = Vec<(&'static str, String)>;

/// Returns `path` with `fields` as its query string.
pub fn build_url(path: &str, fields: &Fields) -> String {
    if fields.is_empty() {
        return path.into();
    }
    format!("{path}?{}", Serializer::new(String::new()).extend_pairs(fields).finish())
}
