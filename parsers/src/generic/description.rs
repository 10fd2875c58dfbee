//! Filtering of the descriptions in page metadata.

use crate::normalize;

/// Returns `description` as a synopsis, unless it is a placeholder or promotes the site.
pub(super) fn to_synopsis(description: &str) -> Option<String> {
    normalize::clean_synopsis(description).filter(|text| !is_promotional(text))
}

fn is_promotional(text: &str) -> bool {
    let pattern = regex!(
        r"(?ix)^\s*(?:watch|stream|buy|rent|shop|browse|read|check\ out|visit|learn\ (?:more|about)|get\ (?:the|your|all)|find\ (?:out\ )?(?:how|where|local|movie)|discover\ reviews)\b
        | \b(?:where\ to\ (?:watch|stream)|showtimes|trailers\ (?:and|for)|(?:reviews|ratings|photos),\ (?:and\ )?(?:ratings|trailers|videos|reviews|cast)
            | cast\ (?:and|&)\ crew|free\ trial|tv\ listings|on\ blu-ray|(?:our|movie|film)\ review|tv\ ?guide|turner\ classic\ movies)\b"
    );
    pattern.is_match(text)
}
