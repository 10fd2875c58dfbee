//! Substring search in HTML source, without building a DOM.

use memchr::memmem;

/// Returns the byte offset of the first occurrence of `needle` in `html`.
pub(crate) fn find_offset(html: &str, needle: &str) -> Option<usize> {
    memmem::find(html.as_bytes(), needle.as_bytes())
}

/// Returns the source of each element whose start tag contains `marker`. Matches nested in a
/// returned element are skipped, so `html` is scanned once.
pub(crate) fn find_elements<'a>(html: &'a str, marker: &'a str) -> impl Iterator<Item = &'a str> {
    let finder = memmem::Finder::new(marker);
    let mut remainder = html;
    std::iter::from_fn(move || {
        loop {
            let marker_offset = finder.find(remainder.as_bytes())?;
            let prefix = &remainder.as_bytes()[..=marker_offset];
            if let Some(start) = memchr::memrchr2(b'<', b'>', prefix)
                && let Some(length) = measure_element(&remainder[start..])
            {
                let (element, tail) = remainder[start..].split_at(length);
                remainder = tail;
                return Some(element);
            }
            remainder = &remainder[marker_offset + marker.len()..];
        }
    })
}

/// Returns the byte length of the element at the start of `html`, or `None` if there is no start
/// tag. An unclosed element extends to the end of `html`.
fn measure_element(html: &str) -> Option<usize> {
    let tag = html.strip_prefix('<')?;
    let name_length =
        tag.find(|character: char| !character.is_ascii_alphanumeric() && character != '-')?;
    let name = &tag[..name_length];
    match name {
        "" => None,
        "meta" | "link" | "img" | "input" | "base" => Some(find_tag_end(html, 0)),
        "script" => Some(
            find_offset(html, "</script").map_or(html.len(), |offset| find_tag_end(html, offset)),
        ),
        _ => Some(find_element_end(html, name)),
    }
}

/// Returns the offset after the end tag that balances the `name` start tag at the start of `html`.
fn find_element_end(html: &str, name: &str) -> usize {
    let bytes = html.as_bytes();
    let mut depth = 0;
    for offset in memmem::find_iter(bytes, name) {
        let next_byte = bytes.get(offset + name.len());
        if !next_byte.is_some_and(|&byte| byte == b'>' || byte.is_ascii_whitespace()) {
            continue;
        }
        if bytes[..offset].ends_with(b"<") {
            depth += 1;
        } else if bytes[..offset].ends_with(b"</") {
            depth -= 1;
        }
        if depth <= 0 {
            return find_tag_end(html, offset);
        }
    }
    html.len()
}

/// Returns the offset after the first `>` at or after `offset`, or else the length of `html`.
fn find_tag_end(html: &str, offset: usize) -> usize {
    html[offset..].find('>').map_or(html.len(), |distance| offset + distance + 1)
}

/// Returns the content of each `script` element whose start tag contains `marker`.
pub(crate) fn find_scripts<'a>(html: &'a str, marker: &'a str) -> impl Iterator<Item = &'a str> {
    find_elements(html, "<script").filter_map(move |element| {
        let (start_tag, tail) = element.split_once('>')?;
        if !start_tag.contains(marker) {
            return None;
        }
        let content = tail.rsplit_once("</script").map_or(tail, |(content, _)| content);
        Some(content.trim())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn elements_end_at_the_matching_end_tag() {
        let html = "<p>an x-y</p><div class='x-y'>a<div>b</div><divot>c</div>d<meta name=x-y>e";
        assert_eq!(
            find_elements(html, "x-y").collect::<Vec<_>>(),
            ["<div class='x-y'>a<div>b</div><divot>c</div>", "<meta name=x-y>"]
        );
    }
}
