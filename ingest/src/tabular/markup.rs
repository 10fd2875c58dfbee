//! Removing HTML, BBCode and ANSI colour codes from text.
//!
//! An HTML parser would also remove plain text such as `<who cannot swim>` or `<bo@example.org>`,
//! so a tag is removed only if its name, its attributes or a closing tag identify it as markup.

use std::{borrow::Cow, sync::LazyLock};

use encoding_rs::WINDOWS_1252;
use foldhash::HashSet;
use guru_schema::text::normalize_line;
use regex::{Captures, Regex};

const BLOCK_ELEMENTS: &[&str] = &[
    "article",
    "aside",
    "blockquote",
    "br",
    "center",
    "dd",
    "div",
    "dl",
    "dt",
    "figcaption",
    "figure",
    "footer",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "header",
    "hr",
    "li",
    "ol",
    "p",
    "pre",
    "section",
    "table",
    "td",
    "th",
    "tr",
    "ul",
];
const INLINE_ELEMENTS: &[&str] = &[
    "a", "abbr", "b", "big", "body", "cite", "code", "del", "em", "font", "html", "i", "img",
    "ins", "mark", "q", "s", "small", "span", "strike", "strong", "sub", "sup", "tbody", "thead",
    "tt", "u", "wbr",
];

fn compile_regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(r#"<(/?)([A-Za-z][A-Za-z0-9:-]*)((?:\s(?:"[^"<]*"|[^<>])*)?/?)>"#)
});

static CLOSING_TAG: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r"</[A-Za-z][A-Za-z0-9:-]*\s*>"));

/// Comments, scripts, styles, declarations, and a final tag that a length limit truncated.
static NON_CONTENT: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(concat!(
        r"(?s:<!--.*?-->)|(?is:<script[ >].*?</script>|<style[ >].*?</style>)",
        r"|(?i:<!doctype[^<>]*>)|<\?xml[^<>]*>|<!\[CDATA\[|\]\]>",
        r#"|<[a-z]+ [a-z-]+=["'][^<>]*$"#,
    ))
});

static ESCAPED_TAG: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r"&lt;(?:/[A-Za-z][A-Za-z0-9]*|(?:br|BR) ?/?|p)&gt;"));

static DOUBLE_ESCAPED_ENTITY: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r"&(?:amp;)+(#?[A-Za-z0-9]+;)"));

static WINDOWS_1252_ENTITY: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r"&#(12[89]|1[3-5][0-9]);"));

static BBCODE_TAG: LazyLock<Regex> = LazyLock::new(|| {
    compile_regex(r"(?i)\[/?(?:b|i|u|s|url|color|size|quote|spoiler|center)(?:=[^\[\]]*)?\]")
});

static ANSI_COLOUR_CODE: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"\x1b\[[0-9;]*m"));

/// Converts `text` to one line without tags or entities.
pub(crate) fn to_plain_text(text: &str) -> String {
    normalize_line(&strip_markup(text))
}

/// Removes tags from `text`; a block element becomes a blank line. Entities remain, escaped exactly
/// once, for [`normalize_line`] to decode.
pub(crate) fn strip_markup(text: &str) -> Cow<'_, str> {
    let mut text = Cow::from(text);
    if text.contains('&') {
        text = normalize_entities(&text).into();
    }
    if text.contains('<') {
        text = strip_html(&text).into();
    }
    if text.contains("[/") {
        text = BBCODE_TAG.replace_all(&text, "").into_owned().into();
    }
    if text.contains('\x1b') {
        text = ANSI_COLOUR_CODE.replace_all(&text, "").into_owned().into();
    }
    text
}

fn normalize_entities(text: &str) -> String {
    let text = DOUBLE_ESCAPED_ENTITY.replace_all(text, "&$1");
    // `&#146;` is a Windows-1252 apostrophe, not a C1 control (HTML standard, section 13.2.5.80).
    let text = WINDOWS_1252_ENTITY.replace_all(&text, |entity: &Captures| {
        let byte = entity[1].parse().expect("the pattern matches 128 to 159");
        WINDOWS_1252.decode_without_bom_handling(&[byte]).0.into_owned()
    });
    // Next to unescaped tags, an escaped tag is content.
    if ESCAPED_TAG.is_match(&text) && !TAG.is_match(&text) {
        return text.replace("&lt;", "<").replace("&gt;", ">").replace("&quot;", "\"");
    }
    text.into_owned()
}

fn strip_html(text: &str) -> String {
    let text = NON_CONTENT.replace_all(text, "");
    let closed_names: HashSet<String> = CLOSING_TAG
        .find_iter(&text)
        .map(|tag| tag.as_str().trim_matches(['<', '/', '>']).trim().to_ascii_lowercase())
        .collect();
    let stripped = TAG.replace_all(&text, |tag: &Captures| {
        let name = tag[2].to_ascii_lowercase();
        let attributes = tag[3].trim();
        let is_block = BLOCK_ELEMENTS.contains(&&*name);
        let is_html_element = is_block || INLINE_ELEMENTS.contains(&&*name);
        // Some languages quote titles in angle brackets: `<Big>`.
        let is_title_case = name.len() > 2 && tag[2] != name && tag[2][1..] == name[1..];
        let is_markup = if attributes.is_empty() {
            closed_names.contains(&name) || is_html_element && !is_title_case
        } else {
            attributes.ends_with('/')
                || attributes.contains("=\"")
                || attributes.contains("='")
                || attributes.contains('=') && is_html_element
                || closed_names.contains(&name)
        };
        match (is_markup, is_block) {
            (false, _) => tag[0].to_owned(),
            (true, true) => "\n\n".to_owned(),
            (true, false) => String::new(),
        }
    });
    stripped.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tags_and_entities_are_removed() {
        for text in [
            "<blockquote>Salt &amp; <s>Pepper’s</s></blockquote><cite>flight</cite>",
            "<P CLASS=MsoNormal>Salt & Pepper’s<o:p></o:p></P><BR>flight",
            "<a href=\"/?a>b\">Salt</a> & <spoiler>Pepper’s</spoiler> <img src='a.png'>flight",
            "<style>p { color: red }</style><!-- a > b -->Salt & Pepper&#146;s <i>flight",
            "&lt;p&gt;Salt &amp;amp; Pepper&amp;#8217;s&lt;br /&gt;flight&lt;/p&gt;",
            "<![CDATA[Salt & Pepper’s flight]]> <a href=\"https://exam",
            "\x1b[1;32mSalt\x1b[0m & Pepper’s flight",
            "[b]Salt[/b] & [url=https://example.org]Pepper’s[/url] flight",
        ] {
            assert_eq!(to_plain_text(text), "Salt & Pepper’s flight", "{text}");
        }
    }

    #[test]
    fn plain_text_with_brackets_is_unchanged() {
        for text in [
            "a < b",
            "<3",
            "a<b and c>d",
            "I <3 you > all",
            "Its cook <who cannot swim> says [i] twice",
            "Bo Ek <bo@example.org>",
            "<Big> and <Parasite>",
            "R&D; M*A*S*H",
        ] {
            assert_eq!(to_plain_text(text), text);
        }
        assert_eq!(to_plain_text("The &lt;div&gt; Element"), "The <div> Element");
    }
}
