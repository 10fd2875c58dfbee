//! Wikitext syntax. Conversion to plain text has four steps: [`strip_non_prose`], [`parse_nodes`],
//! [`render_nodes`] and [`strip_formatting`].

mod parser;
mod preprocess;
mod render;

pub(super) use self::{
    parser::parse_nodes,
    preprocess::strip_non_prose,
    render::{LineMode, render_nodes, strip_formatting},
};

/// A node of the syntax tree.
pub(super) enum Node<'a> {
    Text(&'a str),
    /// `{{…}}`.
    Template(Template<'a>),
    /// `[[…]]`, split at each `|`.
    Link(Vec<Vec<Node<'a>>>),
}

impl<'a> Node<'a> {
    pub fn as_template(&self) -> Option<&Template<'a>> {
        match self {
            Self::Template(template) => Some(template),
            _ => None,
        }
    }
}

pub(super) struct Template<'a> {
    /// Lowercase, without spaces, hyphens or underscores, since a template's aliases differ in
    /// those.
    pub name: String,
    pub arguments: Vec<Argument<'a>>,
}

impl<'a> Template<'a> {
    /// `parts` is the content of `{{…}}`, split at each `|`.
    fn from_parts(parts: Vec<Vec<Node<'a>>>) -> Self {
        let mut parts = parts.into_iter();
        let name = match parts.next().as_deref() {
            Some([Node::Text(name), ..]) => name.to_lowercase().replace(is_word_separator, ""),
            _ => String::new(),
        };
        Self { name, arguments: parts.map(Argument::from_nodes).collect() }
    }

    /// Renders the unnamed arguments lazily.
    pub fn render_positional_arguments(&self) -> impl Iterator<Item = String> {
        self.arguments
            .iter()
            .filter(|argument| argument.name.is_none())
            .map(|argument| render_nodes(&argument.value))
    }

    /// Renders the argument called `name`. Returns `None` if it is missing or blank.
    pub fn render_argument(&self, name: &str) -> Option<String> {
        let argument = self.arguments.iter().find(|argument| argument.name == Some(name))?;
        let text = render_nodes(&argument.value);
        if text.trim().is_empty() {
            return None;
        }
        Some(text)
    }
}

fn is_word_separator(character: char) -> bool {
    character.is_whitespace() || character == '-' || character == '_'
}

/// A template argument.
pub(super) struct Argument<'a> {
    /// `None` for a positional argument, including a numbered one such as `1=value`.
    pub name: Option<&'a str>,
    pub value: Vec<Node<'a>>,
}

impl<'a> Argument<'a> {
    fn from_nodes(mut nodes: Vec<Node<'a>>) -> Self {
        let mut name = None;
        if let Some(Node::Text(first_text)) = nodes.first_mut()
            && let Some((key, value)) = first_text.split_once('=')
        {
            *first_text = value;
            name = Some(key.trim()).filter(|key| key.parse::<u8>().is_err());
        }
        Self { name, value: nodes }
    }
}
