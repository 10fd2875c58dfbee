//! DOM construction with limits on time and memory.

use html5ever::tendril::TendrilSink;
use scraper::{Html, HtmlTreeSink};

const CHUNK_BYTES: usize = 2048;
const MAX_DEPTH: usize = 200;
const MAX_TAG_BYTES: usize = 256 << 10;

/// The nodes that a document has even if its source is empty: `html`, `head` and `body`.
const IMPLIED_NODE_COUNT: usize = 3;

/// The size of a partial DOM. It does not change while the tokenizer is inside one tag.
#[derive(Default, PartialEq)]
struct Progress {
    node_count: usize,
    last_text_length: usize,
}

/// Parses `html`, and discards the remaining input once a limit is exceeded.
///
/// The HTML standard's algorithm is quadratic in the nesting depth and in the attribute count of
/// one tag, so the input is fed in chunks, and `MAX_DEPTH` and `MAX_TAG_BYTES` are checked after
/// each.
pub(crate) fn parse_document(html: &str) -> Html {
    let sink = HtmlTreeSink::new(Html::new_document());
    let mut parser = html5ever::parse_document(sink, html5ever::ParseOpts::default());
    let mut remainder = html;
    let mut previous_progress = Progress::default();
    let mut bytes_without_progress = 0;

    while !remainder.is_empty() {
        let (chunk, tail) = remainder.split_at(remainder.floor_char_boundary(CHUNK_BYTES));
        remainder = tail;
        parser.process(chunk.into());

        let document = parser.tokenizer.sink.sink.0.borrow();
        let node_count = document.tree.nodes().len();
        let Some(last_node) = document.tree.nodes().next_back() else { break };
        let last_text_length = last_node.value().as_text().map_or(0, |text| text.len());
        let progress = Progress { node_count, last_text_length };
        if progress == previous_progress {
            bytes_without_progress += CHUNK_BYTES;
        } else {
            bytes_without_progress = 0;
        }
        previous_progress = progress;

        let is_too_deep = last_node.ancestors().nth(MAX_DEPTH).is_some();
        // There are more nodes than bytes only if unclosed formatting tags are repeatedly cloned.
        let has_too_many_nodes = node_count > html.len() + IMPLIED_NODE_COUNT;
        if is_too_deep || has_too_many_nodes || bytes_without_progress > MAX_TAG_BYTES {
            break;
        }
    }
    parser.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::html::extract_text;

    #[test]
    fn nesting_depth_is_bounded() {
        for start_tags in ["<div>", "<span><div></span>", "<table><td>"] {
            let document = parse_document(&start_tags.repeat(100_000));
            assert!(document.tree.nodes().len() < 2000, "{start_tags}");
        }
    }

    #[test]
    fn parsing_stops_at_an_oversized_tag() {
        for (tag_bytes, expected) in [(100 << 10, "ab"), (300 << 10, "a")] {
            let document = parse_document(&format!("a<i {}>b", "c ".repeat(tag_bytes / 2)));
            assert_eq!(extract_text(document.root_element()), expected);
        }
    }

    #[test]
    fn cloned_formatting_tags_are_bounded() {
        let unclosed_tags: String = (0..100).map(|id| format!("<b id={id}>")).collect();
        let html = format!("<p>{unclosed_tags}{}", "<p>a".repeat(10_000));
        // Without the limit, each paragraph would contain a clone of all 100 tags.
        assert!(parse_document(&html).tree.nodes().len() < 100_000);
    }
}
