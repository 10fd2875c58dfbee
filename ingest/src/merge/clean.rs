//! Removing markup, signatures, email addresses, URLs and role labels from a record's text.

use std::{borrow::Cow, sync::LazyLock};

use guru_schema::{
    ItemId,
    tables::{OmittedPart, Record},
    text::{is_placeholder_synopsis, normalize_line},
};
use regex::Regex;

use crate::tabular::{strip_markup, to_plain_text};

fn compile_alternation(patterns: &[&str]) -> Regex {
    Regex::new(&patterns.join("|")).expect("the patterns are valid")
}

/// Citation marks, email addresses and URLs.
static NOISE: LazyLock<Regex> = LazyLock::new(|| {
    compile_alternation(&[
        r" ?\[(?:[0-9]{1,3}|citation needed)\]",
        r" ?[<({\[]?[A-Za-z0-9._%+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+[>)}\]]?",
        r"\(?[Tt]his first appeared on www\.[^ ]+ ?",
        r" ?[(\[]?(?:https?://|www\.)[^ ]*[^ .,]",
    ])
});

/// A contributor's or a site's signature at the end of a paragraph. It must follow the end of a
/// sentence, and a name must be capitalised, so that a sentence about the work's author is kept.
static SIGNATURE: LazyLock<Regex> = LazyLock::new(|| {
    let name = r"[^ ]+(?: (?:\p{Lu}[^ ]*|de|van|von|and|by|[<({][^ ]*)){0,7}";
    let signatures = [
        &format!(r"(?:Summary |Synopsis |Plot )?(?:[Ww]ritten|Edited) by(?: {name})?"),
        r"[(\[]?(?:Original |Full )?[Ss]ynopsis (?:added |adapted )?(?:by|from) [^ ]+",
        r"[(\[](?:[^()]{0,20} )?(?:[Ss]ynopsis|[Ss]ummary) (?:by|from) [^()]{1,60}[)\]]\.?",
        r"\(?(?i:(?:(?:extracted |taken )?from |as per |source: ?)wikipedia)[.)]*",
        r"(?:[^ ]+ )?\(?Source: .{1,60}",
        r"See full (?:summary|synopsis)[ »]*",
        r"—\p{Lu}[^ ]*(?: \p{Lu}[^ ]*){0,3}\p{L}",
    ];
    compile_alternation(&[&format!(r#"(^|[.!?…"”)])[ ~–-]*(?:{})$"#, signatures.join("|"))])
});

/// Returns the item, source and part of each text that was removed because it is only a notice.
pub(super) fn clean_record(record: &mut Record) -> Vec<(ItemId, String, OmittedPart)> {
    let mut placeholders = Vec::new();
    let texts = [
        (OmittedPart::Synopsis, &mut record.synopsis),
        (OmittedPart::Outline, &mut record.outline),
    ];
    for (part, text) in texts {
        let Some(raw_text) = text.take() else { continue };
        *text = clean_synopsis(&raw_text);
        if text.is_none() {
            placeholders.push((record.item_id, record.source.clone(), part));
        }
    }
    record.awards = record
        .awards
        .as_deref()
        .map(to_plain_text)
        .filter(|awards| !is_placeholder_synopsis(awards));
    for names in [&mut record.directors, &mut record.writers, &mut record.stars] {
        for name in names.iter_mut() {
            *name = clean_person_name(name);
        }
        names.retain(|name| !name.is_empty() && !matches!(&**name, "N/A" | "Unknown" | "Various"));
    }
    placeholders
}

/// Converts a synopsis to plain paragraphs. Returns `None` if it contains only notices.
fn clean_synopsis(text: &str) -> Option<String> {
    let text = strip_markup(text);
    // A newline within a sentence is line wrapping, not a paragraph break.
    let mut paragraphs = Vec::<String>::new();
    for line in text.lines().map(normalize_line) {
        match paragraphs.last_mut() {
            Some(paragraph)
                if !line.is_empty()
                    && !paragraph.is_empty()
                    && !paragraph.ends_with(['.', '!', '?', '"', '”', ')', '…']) =>
            {
                paragraph.push(' ');
                paragraph.push_str(&line);
            }
            _ => paragraphs.push(line),
        }
    }
    let mut synopsis = String::new();
    for paragraph in &paragraphs {
        let paragraph = NOISE.replace_all(paragraph, "");
        let paragraph = strip_signature(paragraph.trim());
        if !is_placeholder_synopsis(&paragraph) {
            synopsis.push_str(if synopsis.is_empty() { "" } else { "\n\n" });
            synopsis.push_str(&paragraph);
        }
    }
    if synopsis.is_empty() { None } else { Some(synopsis) }
}

fn strip_signature(paragraph: &str) -> Cow<'_, str> {
    // `is_match` is much faster than `replace`, which resolves capture groups.
    if SIGNATURE.is_match(paragraph) {
        SIGNATURE.replace(paragraph, "$1")
    } else {
        paragraph.into()
    }
}

/// Removes a role such as `(screenplay)` from `name`, and the comma before a suffix such as `Jr.`.
fn clean_person_name(name: &str) -> String {
    let name = to_plain_text(name);
    if !name.contains(['(', ',']) {
        return name;
    }
    let name = name.split_once(" (").map_or(&*name, |(name, _)| name);
    match name.rsplit_once(", ") {
        Some((name, suffix @ ("Jr." | "Jr" | "Sr." | "II" | "III"))) => format!("{name} {suffix}"),
        _ => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removes_signatures_addresses_and_markup() {
        for text in [
            "Salt &amp; Pepper flee. Written by Ann de Vries",
            "Salt & Pepper flee.\r - Written by ann@example.org",
            "<p>Salt & <i>Pepper</i> flee.[3]</p> Summary written by Bo Ek {bo@example.org}",
            "Salt &\nPepper flee. bo@example.org",
            "Salt & Pepper flee. [Original synopsis by bo_ek.]",
            "Salt & Pepper flee.—Bo Ek",
            "Salt & Pepper flee. [https://example.org/a] Source: Somewhere",
        ] {
            assert_eq!(clean_synopsis(text).as_deref(), Some("Salt & Pepper flee."), "{text}");
        }
    }

    #[test]
    fn preserves_plot_text_and_drops_notices() {
        for text in [
            "She finds a diary written by Anna",
            "A ship sinks. Written by a survivor, the tale follows its cook.",
            "A ship sinks.\n\nIts cook <who cannot swim> says \"[play] on\".",
        ] {
            assert_eq!(clean_synopsis(text).as_deref(), Some(text));
        }
        assert_eq!(clean_synopsis(" No overview found. "), None);
    }
}
