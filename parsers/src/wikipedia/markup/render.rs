//! Rendering of parsed wikitext as plain text.

use super::Node;
use crate::wikipedia::templates::expand_template;

/// Replaces the space between two links. It becomes a space in prose, and separates items in a list.
const LINK_SEPARATOR: &str = "\u{2028}";

/// The meaning of a single line break.
#[derive(Clone, Copy, PartialEq)]
pub enum LineMode {
    /// It is a space.
    Prose,
    /// It separates list items.
    List,
}

/// Expands templates and links. Line markup and tags remain, for [`strip_formatting`] to remove.
pub fn render_nodes(nodes: &[Node<'_>]) -> String {
    let mut output = String::new();
    for (index, node) in nodes.iter().enumerate() {
        match node {
            Node::Text(" ") if is_between_links(nodes, index) => output.push_str(LINK_SEPARATOR),
            Node::Text(text) => output.push_str(text),
            Node::Template(template) => output.push_str(&expand_template(template)),
            Node::Link(parts) => render_link(parts, &mut output),
        }
    }
    output
}

fn is_between_links(nodes: &[Node<'_>], index: usize) -> bool {
    index > 0 && matches!(nodes[index - 1..], [Node::Link(_), _, Node::Link(_), ..])
}

/// Appends the link's label, or else its target. File, category and unlabelled interlanguage links
/// have no inline text.
fn render_link(parts: &[Vec<Node<'_>>], output: &mut String) {
    let target = parts.first().map_or_default(|target| render_nodes(target));
    if regex!(r"^\s*(?:(?i:file|image|category)\s*:|[a-z]{2}:\S)").is_match(&target) {
        let is_labelled_interlanguage_link =
            parts.len() == 2 && regex!("^[a-z]{2}:").is_match(&target);
        if !is_labelled_interlanguage_link {
            return;
        }
    }

    let label = parts.get(1).map_or_default(|label| render_nodes(label));
    if label.is_empty() {
        output.push_str(target.trim_start_matches(':'));
    } else {
        output.push_str(&label);
    }
}

/// Removes tables, headings, bullets, emphasis and tags from the output of [`render_nodes`].
pub fn strip_formatting(rendered_text: &str, line_mode: LineMode) -> String {
    let separator = if line_mode == LineMode::List { "\n" } else { " " };
    let text = strip_line_markup(&rendered_text.replace(LINK_SEPARATOR, separator), line_mode);

    let block_tag = regex!(r"(?i)</?(?:br|p|li|div|hr|blockquote)\b[^<>]*>");
    let text = block_tag.replace_all(&text, "\n");

    let external_link = regex!(r"\[(?:https?:)?//[^\s\[\]]*\s*([^\[\]]*)\]");
    let text = external_link.replace_all(&text, "$1");

    // One apostrophe is literal in a run of four, and in a run of three before a possessive `s`.
    let inline_markup = regex!(r"'{5}|(')'{3}|''('s)\b|'{2,3}|</?[a-zA-Z][^<>]*>|__[A-Z]+__");
    let text = inline_markup.replace_all(&text, "$1$2");

    // A template that expands to nothing leaves empty parentheses or a space before punctuation.
    let stray_punctuation = regex!(r" *\([ ,;]*\)| +([,.;])( |$)");
    let text = stray_punctuation.replace_all(&text, "$1$2");

    html_escape::decode_html_entities(&text).into_owned()
}

/// Removes tables, headings, horizontal rules and list markers.
fn strip_line_markup(text: &str, line_mode: LineMode) -> String {
    let mut output = String::with_capacity(text.len());
    let mut table_depth = 0_usize;
    for line in text.lines().map(str::trim) {
        let content = line.trim_start_matches(['*', '#', ':', ';']).trim_start();
        let is_list_item = content.len() < line.len();
        if content.starts_with("{|") {
            table_depth += 1;
        } else if table_depth > 0 {
            if line.starts_with("|}") {
                table_depth -= 1;
            }
        } else if line.is_empty() || line.starts_with(['=', ';']) || line.starts_with("----") {
            output.push('\n');
        } else if is_list_item || line_mode == LineMode::List {
            output.extend(["\n", content, "\n"]);
        } else {
            output.extend([line, " "]);
        }
    }
    output
}
