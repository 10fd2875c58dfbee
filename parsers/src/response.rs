//! The steps that every source's `parse` function shares.

use crate::{ParseError, ParsedPage, Selectors, encoding, is_challenge, page::Attribution};

/// The signature of every source's `parse` function.
///
/// `body` is one decompressed response, in any format that the source serves. If it describes
/// several works, the first is returned. On an HTML page, the values that `selectors` match
/// override those that the parser extracted.
pub type ParseFn = fn(
    body: &[u8],
    content_type: Option<&str>,
    selectors: &Selectors,
) -> Result<ParsedPage, ParseError>;

/// Decodes `body`, passes the trimmed text to `parse_text`, applies `selectors`, and finalizes the
/// page with `attribution`.
pub(crate) fn parse_response(
    body: &[u8],
    content_type: Option<&str>,
    selectors: &Selectors,
    parse_text: fn(&str) -> Result<ParsedPage, ParseError>,
    attribution: Attribution,
) -> Result<ParsedPage, ParseError> {
    if is_challenge(body) {
        return Err(ParseError::Challenge);
    }

    let text = encoding::decode_body(body, content_type);
    let text = text.trim();
    if text.is_empty() {
        return Err(ParseError::malformed("the body is empty"));
    }

    let page = selectors.apply_overrides(parse_text(text), text)?;
    Ok(page.finalize(attribution))
}
