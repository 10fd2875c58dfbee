//! Values that follow a label such as "Director:" or a heading such as "Synopsis".

use ego_tree::NodeRef;
use guru_schema::tables::Record;
use scraper::{ElementRef, Html, Node, node::Element};

use crate::{
    field::{Field, fill_missing_fields},
    html, normalize,
    page::MAX_STARS,
};

/// Each label can cause a scan of the rest of the page, so this limit prevents quadratic time.
const MAX_LABEL_COUNT: usize = 48;
const MAX_LABEL_BYTES: usize = 30;
/// The word limit for any value other than a synopsis.
const MAX_VALUE_WORDS: usize = 80;

/// Returns the first labelled value of each field, and the longest labelled synopsis.
pub(super) fn parse_labelled_values(document: &Html) -> Record {
    let mut record = Record::default();
    let mut stack = vec![document.tree.root()];
    let mut label_count = 0;
    while label_count < MAX_LABEL_COUNT
        && let Some(node) = stack.pop()
    {
        match node.value() {
            Node::Element(element) if is_boilerplate(element) || element.name() == "a" => {}
            Node::Text(text) => {
                if let Some(label) = Label::from_text_node(node, text)
                    && let Some(value) = label.find_value()
                {
                    label_count += 1;
                    merge_labelled_value(&mut record, label.field, &value);
                }
            }
            _ => stack.extend(node.children().rev()),
        }
    }
    record.stars.truncate(MAX_STARS);
    record
}

fn merge_labelled_value(record: &mut Record, field: Field, value: &str) {
    if field == Field::Synopsis {
        field.merge_value(record, value);
    } else {
        let mut fallback = Record::default();
        field.merge_value(&mut fallback, value);
        fill_missing_fields(record, fallback);
    }
}

/// Whether `element` holds navigation, reviews, advertising or other works.
fn is_boilerplate(element: &Element) -> bool {
    let pattern = regex!(
        r"(?i)(?:^|[ _-])(?:reviews?|comments?|related|recommend[a-z]*|similar|rec|promo|advert[a-z]*|ad|ads|see-more)(?:$|[ _-])"
    );
    match element.name() {
        "head" | "nav" | "footer" | "select" | "script" | "style" | "template" | "button"
        | "svg" => true,
        "html" | "body" | "main" => false,
        _ => ["class", "id", "itemprop"]
            .iter()
            .filter_map(|name| element.attr(name))
            .any(|value| pattern.is_match(value)),
    }
}

/// A field label in the DOM.
#[derive(Clone, Copy)]
struct Label<'a> {
    field: Field,
    /// The outermost node that contains only the label. Its next siblings hold the value.
    node: NodeRef<'a, Node>,
    /// The text after the colon in the label's text node.
    inline_value: &'a str,
    /// Whether the label is a heading without a colon.
    is_section_heading: bool,
}

impl<'a> Label<'a> {
    /// Returns `None` unless `text`, the content of `text_node`, is the label of a field.
    fn from_text_node(text_node: NodeRef<'a, Node>, text: &'a str) -> Option<Self> {
        let (name, inline_value) = text.split_once(':').unwrap_or((text, ""));
        let trimmed_name = name.trim();
        if !(1..=MAX_LABEL_BYTES).contains(&trimmed_name.len()) {
            return None;
        }
        let field = Field::from_label(trimmed_name)?;

        let node = if inline_value.trim().is_empty() {
            std::iter::once(text_node).chain(text_node.ancestors()).find(has_non_blank_sibling)?
        } else {
            text_node
        };
        let tag_name = node.value().as_element().map(Element::name);
        let has_colon = text.contains(':');

        // In running text or a menu item, a label must end with a colon or "by".
        let is_text_or_list_item = matches!(tag_name, None | Some("li"));
        if is_text_or_list_item && !has_colon && !name.trim_end().ends_with(" by") {
            return None;
        }

        let is_section_heading = !has_colon && tag_name.is_some_and(html::is_heading);
        Some(Self { field, node, inline_value, is_section_heading })
    }

    fn find_value(self) -> Option<String> {
        if let Some(value) = self.parse_siblings() {
            return Some(value);
        }

        // A heading may share a wrapper with links such as "Edit"; the value follows the wrapper.
        if !self.is_section_heading || !self.node.prev_siblings().all(is_blank) {
            return None;
        }
        let wrapper_label = Self { node: self.node.parent()?, inline_value: "", ..self };
        wrapper_label.parse_siblings()
    }

    /// Returns the value in the siblings between this label and the next.
    fn parse_siblings(self) -> Option<String> {
        let SiblingContent { text, link_texts } = self.collect_siblings();

        // If people's names are links, the text between the links is their roles.
        let is_credit = matches!(self.field, Field::Directors | Field::Writers | Field::Stars);
        if is_credit && self.is_section_heading && !link_texts.is_empty() {
            return Some(link_texts.join("\n"));
        }

        // Menus and buttons also follow synopsis headings, but are not sentences.
        if self.field == Field::Synopsis {
            let prose_lines: Vec<&str> = text.lines().filter(|line| is_prose(line)).collect();
            return normalize::clean_synopsis(&prose_lines.join("\n"));
        }

        let word_count = text.split_whitespace().count();
        (1..=MAX_VALUE_WORDS).contains(&word_count).then_some(text)
    }

    fn collect_siblings(self) -> SiblingContent {
        let mut text = self.inline_value.to_owned();
        let mut link_texts = Vec::new();
        for sibling in self.node.next_siblings() {
            if let Some(sibling_text) = sibling.value().as_text() {
                text.push_str(&sibling_text.replace('\n', " "));
            }
            let Some(element) = ElementRef::wrap(sibling) else { continue };
            if is_boilerplate(element.value()) {
                continue;
            }

            let has_value = !text.trim().is_empty();
            if self.is_terminator(element, has_value) {
                break;
            }
            let element_text = html::extract_text_excluding(element, is_boilerplate);
            if self.is_next_label(&element_text) {
                break;
            }

            link_texts.extend(extract_link_texts(element));
            text.push_str(&element_text);
            if self.field != Field::Synopsis {
                text.push('\n');
            }
        }
        SiblingContent { text, link_texts }
    }

    /// Whether the markup of `sibling` ends this label's value. `has_value` is true once some text
    /// has been collected.
    fn is_terminator(self, sibling: ElementRef<'_>, has_value: bool) -> bool {
        let name = sibling.value().name();
        let contains_heading =
            sibling.descendent_elements().any(|element| html::is_heading(element.value().name()));
        if contains_heading || matches!(name, "dt" | "th") {
            return true;
        }

        // The first value cell may have the same tag and class as the label.
        if !has_value {
            return false;
        }
        let has_label_markup = self.node.value().as_element().is_some_and(|label| {
            label.name() == name && label.attr("class") == sibling.attr("class")
        });
        let is_line_break = matches!(name, "br" | "hr");
        has_label_markup || (is_line_break && !self.is_section_heading)
    }

    /// Whether `text` starts with a field's label, or is an unknown label such as "Music:". Within
    /// a synopsis, only a field's label counts.
    fn is_next_label(self, text: &str) -> bool {
        let Some((name, inline_value)) = text.split_once(':') else { return false };
        let ends_with_colon = inline_value.trim().is_empty();
        (ends_with_colon && self.field != Field::Synopsis) || Field::from_label(name).is_some()
    }
}

/// The content between one label and the next.
struct SiblingContent {
    text: String,
    link_texts: Vec<String>,
}

fn extract_link_texts(root: ElementRef<'_>) -> impl Iterator<Item = String> {
    root.descendent_elements()
        .filter(|element| element.value().name() == "a")
        .filter_map(|link| normalize::clean_line(&html::extract_text(link)))
}

/// Whether `node` is a comment or whitespace.
fn is_blank(node: NodeRef<'_, Node>) -> bool {
    node.value().is_comment() || node.value().as_text().is_some_and(|text| text.trim().is_empty())
}

fn has_non_blank_sibling(node: &NodeRef<'_, Node>) -> bool {
    !node.prev_siblings().chain(node.next_siblings()).all(is_blank)
}

/// Whether `line` contains a punctuated sentence or at least 12 words.
fn is_prose(line: &str) -> bool {
    regex!(r#"\S\s+\S.*(?:[.!?…]["'”’)]?(?:\s|$))|(?:\S+\s+){12}"#).is_match(line)
}
