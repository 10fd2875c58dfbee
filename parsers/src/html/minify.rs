//! Removes what no parser reads from HTML source. Building a DOM is the slowest step of parsing a
//! page, and its time is proportional to the size of the source.

use super::find_offset;

/// The attributes that the generic parser reads.
const RETAINED_ATTRIBUTES: [&str; 10] = [
    "class",
    "content",
    "datetime",
    "id",
    "itemprop",
    "itemscope",
    "itemtype",
    "name",
    "property",
    "style",
];

/// Removes comments, the `script`, `style` and `svg` elements, attributes other than
/// [`RETAINED_ATTRIBUTES`], and the indentation between tags.
pub(crate) fn minify(html: &str) -> String {
    let mut output = String::with_capacity(html.len() / 4);
    let mut remainder = html;
    while let Some(offset) = memchr::memchr(b'<', remainder.as_bytes()) {
        let (text, markup) = remainder.split_at(offset);
        output.push_str(if is_indentation(text) { " " } else { text });
        remainder = markup;
        // Unterminated markup extends to the end of the source, and is left to the HTML parser.
        let Some(length) = minify_markup(markup, &mut output) else { break };
        remainder = &markup[length..];
    }
    output + remainder
}

fn is_indentation(text: &str) -> bool {
    !text.is_empty() && text.trim_ascii().is_empty()
}

/// Appends what is retained of the markup at the start of `html`, and returns the markup's length.
fn minify_markup(html: &str, output: &mut String) -> Option<usize> {
    if html.starts_with("<!--") {
        return Some(find_offset(&html[2..], "-->")? + "<!-->".len());
    }
    if html.starts_with("</") {
        let length = memchr::memchr(b'>', html.as_bytes())? + 1;
        output.push_str(&html[..length]);
        return Some(length);
    }
    if !html.as_bytes().get(1)?.is_ascii_alphabetic() {
        output.push('<');
        return Some(1);
    }

    let output_length = output.len();
    let tag_length = minify_start_tag(html, output);
    let end_tag = tag_length.and_then(|length| get_skipped_end_tag(&html[..length]));
    if tag_length.is_some() && end_tag.is_none() {
        return tag_length;
    }
    output.truncate(output_length);
    let (tag_length, end_tag) = tag_length.zip(end_tag)?;
    Some(tag_length + find_offset(&html[tag_length..], end_tag)? + end_tag.len())
}

/// Returns the end tag of the element that `start_tag` opens, if the element is to be removed.
fn get_skipped_end_tag(start_tag: &str) -> Option<&'static str> {
    match &start_tag[1..find_delimiter(start_tag, 1, b"/>")?] {
        "script" => Some("</script>"),
        "style" => Some("</style>"),
        "svg" if !start_tag.ends_with("/>") => Some("</svg>"),
        _ => None,
    }
}

/// Appends the start tag at the start of `html` with only its retained attributes, and returns the
/// tag's length.
fn minify_start_tag(html: &str, output: &mut String) -> Option<usize> {
    let bytes = html.as_bytes();
    let mut offset = find_delimiter(html, 1, b"/>")?;
    output.push_str(&html[..offset]);
    loop {
        offset = skip_whitespace(html, offset);
        match bytes.get(offset)? {
            b'>' => {
                output.push_str(if bytes[offset - 1] == b'/' { " />" } else { ">" });
                return Some(offset + 1);
            }
            b'/' | b'=' => offset += 1,
            _ => {
                let name_end = find_delimiter(html, offset, b"/>=")?;
                let attribute_end = find_value_end(html, name_end)?;
                let name = &html[offset..name_end];
                if RETAINED_ATTRIBUTES.iter().any(|retained| retained.eq_ignore_ascii_case(name)) {
                    output.extend([" ", &html[offset..attribute_end]]);
                }
                offset = attribute_end;
            }
        }
    }
}

/// Returns the offset after the value of the attribute whose name ends at `name_end`.
fn find_value_end(html: &str, name_end: usize) -> Option<usize> {
    let bytes = html.as_bytes();
    let equals_offset = skip_whitespace(html, name_end);
    if *bytes.get(equals_offset)? != b'=' {
        return Some(name_end);
    }
    let start = skip_whitespace(html, equals_offset + 1);
    match *bytes.get(start)? {
        quote @ (b'"' | b'\'') => Some(start + memchr::memchr(quote, &bytes[start + 1..])? + 2),
        _ => find_delimiter(html, start, b">"),
    }
}

/// Returns the offset of the first whitespace or `delimiters` byte at or after `start`.
#[inline]
fn find_delimiter(html: &str, start: usize, delimiters: &[u8]) -> Option<usize> {
    let is_delimiter = |byte: &u8| byte.is_ascii_whitespace() || delimiters.contains(byte);
    Some(start + html.as_bytes()[start..].iter().position(is_delimiter)?)
}

fn skip_whitespace(html: &str, start: usize) -> usize {
    html.len() - html[start..].trim_ascii_start().len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removes_comments_scripts_and_svg_but_not_text() {
        let html =
            "a<!-- <script> -->b<script src=c>'<!--'</script>d<svg />e<svg><g></svg>f < 1<style>";
        assert_eq!(minify(html), "abd<svg />ef < 1<style>");
    }

    #[test]
    fn retains_only_the_attributes_that_are_read() {
        let html =
            "<a href=/x/ title='a > b'\n CLASS = \"c d\" itemscope>é</a>\n\t <p id=e hidden>";
        assert_eq!(minify(html), "<a CLASS = \"c d\" itemscope>é</a> <p id=e>");
    }

    #[test]
    fn leaves_an_unterminated_tag_unchanged() {
        assert_eq!(minify("<b lang=en>a<i title=\"b>c"), "<b>a<i title=\"b>c");
    }
}
