//! A single-pass parser of templates and links.

use std::mem;

use super::{Node, Template};

/// Opening delimiters beyond this depth are dropped, which bounds the recursion of rendering.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum FrameKind {
    Template,
    Link,
}

/// A template or a link whose closing delimiter has not been reached.
struct Frame<'a> {
    kind: FrameKind,
    /// The parts that a `|` has terminated.
    parts: Vec<Vec<Node<'a>>>,
    /// The nodes that precede the opening delimiter in the enclosing part.
    preceding_nodes: Vec<Node<'a>>,
}

#[derive(Default)]
struct Parser<'a> {
    stack: Vec<Frame<'a>>,
    /// The current part of the innermost frame, or the top-level nodes if `stack` is empty.
    nodes: Vec<Node<'a>>,
}

/// Parses the output of `strip_non_prose`. An unmatched delimiter is dropped, not an error.
pub fn parse_nodes(text: &str) -> Vec<Node<'_>> {
    let mut parser = Parser::default();
    let mut text_start = 0;
    for token in regex!(r"\{\{|\}\}|\[\[|\]\]|\|").find_iter(text) {
        if token.as_str() == "|" && parser.stack.is_empty() {
            continue;
        }
        if text_start < token.start() {
            parser.nodes.push(Node::Text(&text[text_start..token.start()]));
        }
        text_start = token.end();

        match token.as_str() {
            "{{" => parser.open_frame(FrameKind::Template),
            "[[" => parser.open_frame(FrameKind::Link),
            "}}" => parser.close_template(),
            "]]" => parser.close_link(),
            _ => parser.end_part(),
        }
    }

    parser.nodes.push(Node::Text(&text[text_start..]));
    while let Some(frame) = parser.stack.pop() {
        parser.recover_unclosed_frame(frame);
    }
    parser.nodes
}

impl<'a> Parser<'a> {
    fn open_frame(&mut self, kind: FrameKind) {
        if self.stack.len() < MAX_DEPTH {
            let preceding_nodes = mem::take(&mut self.nodes);
            self.stack.push(Frame { kind, parts: Vec::new(), preceding_nodes });
        }
    }

    fn end_part(&mut self) {
        if let Some(frame) = self.stack.last_mut() {
            frame.parts.push(mem::take(&mut self.nodes));
        }
    }

    fn close_template(&mut self) {
        while let Some(link) = self.stack.pop_if(|frame| frame.kind == FrameKind::Link) {
            self.recover_unclosed_frame(link);
        }
        if let Some(frame) = self.stack.pop() {
            let parts = self.exit_frame(frame);
            self.nodes.push(Node::Template(Template::from_parts(parts)));
        }
    }

    fn close_link(&mut self) {
        if let Some(frame) = self.stack.pop_if(|frame| frame.kind == FrameKind::Link) {
            let parts = self.exit_frame(frame);
            self.nodes.push(Node::Link(parts));
        }
    }

    /// Inlines the content of a frame that has no closing delimiter. The content after `{{name|` is
    /// arguments rather than prose, so that frame still becomes a template.
    fn recover_unclosed_frame(&mut self, frame: Frame<'a>) {
        let has_arguments = frame.kind == FrameKind::Template && !frame.parts.is_empty();
        let parts = self.exit_frame(frame);
        if has_arguments {
            self.nodes.push(Node::Template(Template::from_parts(parts)));
        } else {
            self.nodes.extend(parts.into_iter().flatten());
        }
    }

    /// Returns all the parts of `frame`, and restores `nodes` to the enclosing part.
    fn exit_frame(&mut self, mut frame: Frame<'a>) -> Vec<Vec<Node<'a>>> {
        let last_part = mem::replace(&mut self.nodes, frame.preceding_nodes);
        frame.parts.push(last_part);
        frame.parts
    }
}
