//! Path templates of film pages, with placeholders such as `{id}`.

use guru_schema::text::fold_text;

use crate::target::CrawlTarget;

const PLACEHOLDERS: [&str; 6] = ["id", "imdb_id", "tmdb_id", "wikidata_id", "slug", "year"];

pub fn validate_template(template: &str) -> Result<(), String> {
    let starts_with_placeholder =
        |part: &str| part.split_once('}').is_some_and(|(name, _)| PLACEHOLDERS.contains(&name));
    if template.starts_with('/')
        && template.contains('{')
        && template.split('{').skip(1).all(starts_with_placeholder)
    {
        return Ok(());
    }
    let placeholders = PLACEHOLDERS.join("}, {");
    Err(format!("must begin with `/` and use one or more of the placeholders {{{placeholders}}}"))
}

pub fn has_id_placeholder(template: &str) -> bool {
    template.contains("id}")
}

/// Returns the path of the page of `target`, with `site_id` substituted for `{id}`. Returns `None`
/// if the value of a placeholder is missing or unsafe.
pub fn render_path(template: &str, site_id: Option<&str>, target: &CrawlTarget) -> Option<String> {
    // An id that was copied from a URL already includes the slug.
    let template = if site_id.is_some_and(|id| id.contains('/')) {
        template.replace("/{slug}", "")
    } else {
        template.into()
    };
    let mut parts = template.split('{');
    let mut path = parts.next()?.to_owned();
    for (placeholder, literal) in parts.filter_map(|part| part.split_once('}')) {
        let value = match placeholder {
            "id" => site_id?.into(),
            "slug" => fold_text(&target.titles[0].replace(['\'', '’'], "")).replace(' ', "-"),
            "year" => target.years.first()?.to_string(),
            _ => target.get_id(placeholder.strip_suffix("_id")?)?.into(),
        };
        path += &escape_value(&value)?;
        path += literal;
    }
    Some(path)
}

/// Percent-encodes `value` against query injection. Returns `None` if it allows path traversal.
fn escape_value(value: &str) -> Option<String> {
    if value.split('/').any(is_empty_or_dot_segment) {
        return None;
    }
    let mut output = String::new();
    for byte in value.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~/%".contains(&byte) {
            output.push(byte.into());
        } else {
            output += &format!("%{byte:02X}");
        }
    }
    Some(output)
}

fn is_empty_or_dot_segment(segment: &str) -> bool {
    matches!(&*segment.to_lowercase().replace("%2e", "."), "" | "." | "..")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn id_cannot_inject_query_or_traverse_path() {
        let target = CrawlTarget::default();
        let path = render_path("/?i={id}", Some("7&a=b#c?"), &target);
        assert_eq!(path.unwrap(), "/?i=7%26a%3Db%23c%3F");
        for id in ["../admin", "a/%2E%2e/b", "a//b", ""] {
            assert_eq!(render_path("/film/{id}", Some(id), &target), None, "{id}");
        }
    }

    #[test]
    fn template_requires_leading_slash_and_valid_placeholder() {
        assert!(validate_template("/film/{imdb_id}?y={year}").is_ok());
        for template in ["film/{id}", "/film", "/film/{imdb}", "/film/{id"] {
            assert!(validate_template(template).is_err(), "{template}");
        }
    }
}
