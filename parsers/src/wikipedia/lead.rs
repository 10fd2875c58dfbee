//! Heuristics on an article's lead, whose first sentence usually reads "<title> is a <definition>".

use crate::{WorkKind, normalize};

const MAX_PREFIX_BYTES: usize = 1000;

/// Returns the first `MAX_PREFIX_BYTES` of `lead` as one line, without parenthesized text.
pub(super) fn extract_prefix(lead: &str) -> String {
    let lead = lead.trim_start();
    let prefix = &lead[..lead.floor_char_boundary(MAX_PREFIX_BYTES)];
    normalize::clean_line(&regex!(r"\([^()]*\)").replace_all(prefix, "")).unwrap_or_default()
}

/// Returns the noun phrase after "is a" or "was a", such as "1971 British drama film".
pub(super) fn find_definition(lead_prefix: &str) -> Option<&str> {
    let verb = regex!(r" (?:is|was) (?:an?|the) ").find(lead_prefix)?;
    let predicate = &lead_prefix[verb.end()..];
    let terminator_pattern = regex!(
        r"[a-z]\.(?: |$)| (?:about|based|by|directed|for|from|in|on|starring|that|to|which|who|with|written)\b| of "
    );
    let length = match terminator_pattern.find(predicate) {
        Some(terminator) if terminator.as_str() == " of " => terminator.end(),
        // The first byte of the match is a space or the last letter of the sentence.
        Some(terminator) => terminator.start() + 1,
        None => predicate.len(),
    };
    Some(&predicate[..length])
}

/// Returns the kind of work that `definition` describes, if any.
pub(super) fn infer_kind(definition: &str) -> Option<WorkKind> {
    if regex!(r"\b(?:(?:television|TV) series|miniseries|sitcom),? *$").is_match(definition) {
        return Some(WorkKind::Series);
    }

    let film_pattern = regex!(
        r"\b(?:film|movie|documentary)(?:,| adaptation| produced| released| made| co-| and| of | *$)"
    );
    // The year distinguishes "a 1971 drama film" from "an American film and stage actor".
    let is_film =
        film_pattern.is_match(definition) && normalize::find_years(definition).next().is_some();
    is_film.then_some(WorkKind::Film)
}

/// Whether `lead_prefix` describes a series of films rather than one film.
pub(super) fn is_franchise(lead_prefix: &str) -> bool {
    let definition = find_definition(lead_prefix).unwrap_or_default();
    regex!(r"^(?:[^ ]+ ){0,8}(?:film series|franchise|trilogy)\b").is_match(definition)
        || regex!(r"^[^.]* (?:is|was) a series of (?:[^ .]+ ){0,5}films\b").is_match(lead_prefix)
}
