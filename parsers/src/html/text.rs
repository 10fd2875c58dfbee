//! Extraction of visible text from HTML.

use ego_tree::iter::Edge;
use scraper::{ElementRef, Html, Node, Selector, node::Element};

use super::{find_elements, parse_document};

/// Removes tags from `html` and decodes its entities.
pub(crate) fn strip_tags(html: &str) -> String {
    if !html.contains(['<', '&']) {
        return html.to_owned();
    }
    extract_text(parse_document(html).root_element())
}

/// Returns the text of the first element in `html` whose start tag contains `marker`.
pub(crate) fn find_element_text(html: &str, marker: &str) -> Option<String> {
    let element = find_elements(html, marker).next()?;
    Some(extract_text(parse_document(element).root_element()))
}

/// Returns the text of the first element in `document` that matches `selector`.
pub(crate) fn select_first_text(document: &Html, selector: &Selector) -> Option<String> {
    document.select(selector).next().map(extract_text)
}

/// Returns the visible text of `element`, with a line break at each block boundary.
pub(crate) fn extract_text(element: ElementRef<'_>) -> String {
    extract_text_excluding(element, |_| false)
}

/// Like [`extract_text`], but skips the subtree of each descendant for which `is_excluded` is true.
pub(crate) fn extract_text_excluding(
    root: ElementRef<'_>,
    is_excluded: impl Fn(&Element) -> bool,
) -> String {
    let mut text = String::new();
    let mut skipped_subtree = None;
    for edge in root.traverse() {
        let (Edge::Open(node) | Edge::Close(node)) = edge;
        if let Some(subtree_id) = skipped_subtree {
            if subtree_id == node.id() {
                skipped_subtree = None;
            }
            continue;
        }

        let is_start = matches!(edge, Edge::Open(_));
        match node.value() {
            Node::Text(content) if is_start => {
                text.extend(
                    content
                        .chars()
                        .map(|character| if character == '\n' { ' ' } else { character }),
                );
            }
            Node::Element(element) => {
                if is_start && node != *root && (is_hidden(element) || is_excluded(element)) {
                    skipped_subtree = Some(node.id());
                } else if is_block(element.name()) {
                    text.push('\n');
                }
            }
            _ => {}
        }
    }
    text
}

fn is_hidden(element: &Element) -> bool {
    matches!(element.name(), "script" | "style" | "template" | "noscript" | "svg" | "button")
        || element.attr("style").is_some_and(|style| regex!(r"display:\s*none").is_match(style))
}

fn is_block(name: &str) -> bool {
    matches!(
        name,
        "p" | "br"
            | "hr"
            | "div"
            | "li"
            | "dd"
            | "dt"
            | "tr"
            | "td"
            | "th"
            | "blockquote"
            | "section"
    ) || is_heading(name)
}

/// Whether `name` is one of `h1` to `h6`.
pub(crate) fn is_heading(name: &str) -> bool {
    matches!(name.as_bytes(), [b'h', b'1'..=b'6'])
}
