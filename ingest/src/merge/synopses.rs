//! Merging an item's synopses, so that each passage occurs in only one of them.

use std::{borrow::Cow, cmp::Reverse};

use guru_schema::tables::{
    Omission, OmissionReason, OmittedPart, Record, Synopsis, SynopsisLength,
};

use super::{
    ItemRecords,
    omissions::list_texts,
    shingles::ShingleSet,
    tokenize::{hash_words, split_sentences},
};
use crate::hash::hash_text;

/// The maximum word count of a [`SynopsisLength::Short`] synopsis. Longer ones often reveal the ending.
const MAX_SHORT_SYNOPSIS_WORDS: usize = 70;
/// The same limit for an outline, which its source publishes as spoiler-free.
const MAX_SHORT_OUTLINE_WORDS: usize = 120;
/// A sentence is a duplicate if previous texts cover at least this share of its words.
const DUPLICATE_SENTENCE_COVERAGE: f32 = 0.6;
/// A paragraph is a near-duplicate if previous texts cover at least this share of its words.
const DUPLICATE_PARAGRAPH_COVERAGE: f32 = 0.8;
/// In a near-duplicate paragraph, an uncovered sentence with fewer words is only a rewording.
const MIN_NEW_SENTENCE_WORDS: usize = 8;

/// A synopsis or an outline from one record.
struct SourceText<'a> {
    record: &'a Record,
    part: OmittedPart,
    text: &'a str,
}

/// A text without the sentences that previous texts contain.
struct DeduplicatedText {
    text: String,
    has_first_sentence: bool,
}

/// Returns the item's `synopses` rows, sorted by key, and a row for each text that is left out.
pub(super) fn merge_synopses(item: &ItemRecords) -> (Vec<Synopsis>, Vec<Omission>) {
    let mut source_texts = collect_texts(item);
    // The longest text is kept intact, and the others contribute only new sentences.
    source_texts.sort_by_key(|source_text| Reverse(source_text.text.len()));
    let title = &item.catalogue_row.title;
    let title_words = hash_words(title);
    let byte_count: usize = source_texts.iter().map(|source_text| source_text.text.len()).sum();
    let mut shingles = ShingleSet::with_capacity(byte_count / 5);

    let mut rows = Vec::new();
    let mut omissions = Vec::new();
    for SourceText { record, part, text } in source_texts {
        let mut omit_text = |reason| {
            omissions.push(Omission::new(item.catalogue_row.item_id, part, &record.source, reason));
        };
        if item.misattributed_texts.contains(&text) {
            omit_text(OmissionReason::Namesake);
            continue;
        }
        let is_title = text.len() <= 2 * title.len() && hash_words(text) == title_words;
        if is_title {
            omit_text(OmissionReason::Placeholder);
            continue;
        }
        let Some(remainder) = remove_duplicate_sentences(text, &mut shingles) else {
            omit_text(OmissionReason::Duplicate);
            continue;
        };
        let max_short_words = match part {
            OmittedPart::Outline => MAX_SHORT_OUTLINE_WORDS,
            _ => MAX_SHORT_SYNOPSIS_WORDS,
        };
        // A text that lost its first sentence or over half of its length is not a usable summary.
        let is_short = remainder.has_first_sentence
            && 2 * remainder.text.len() >= text.len()
            && has_at_most_words(&remainder.text, max_short_words);
        let row = Synopsis {
            item_id: item.catalogue_row.item_id,
            source: record.source.clone(),
            kind: if is_short { SynopsisLength::Short } else { SynopsisLength::Full },
            text: remainder.text,
            url: record.url.clone(),
            licence: record.licence.clone(),
            digest: 0,
        };
        insert_row(&mut rows, row);
    }

    for row in &mut rows {
        row.digest = hash_text(&row.text);
    }
    rows.sort_by(guru_schema::Row::compare);
    (rows, omissions)
}

fn has_at_most_words(text: &str, max_word_count: usize) -> bool {
    // Cleaned text has no other whitespace, so most texts need not be split.
    let separator_count = text.bytes().filter(|byte| matches!(byte, b' ' | b'\n')).count();
    separator_count < max_word_count || text.split_whitespace().nth(max_word_count).is_none()
}

fn collect_texts<'a>(item: &ItemRecords<'a>) -> Vec<SourceText<'a>> {
    let mut source_texts = Vec::new();
    for &record in &item.records {
        for (part, text) in list_texts(record) {
            source_texts.extend(text.map(|text| SourceText { record, part, text }));
        }
    }
    source_texts
}

/// Adds `row`, keeping one row per source and kind. Texts arrive longest first and a shorter one
/// has fewer spoilers, so a short row replaces its source's previous one, which joins the full row.
fn insert_row(rows: &mut Vec<Synopsis>, mut row: Synopsis) {
    if row.kind == SynopsisLength::Short
        && let Some(previous_row) = find_row_with_same_key(rows, &row)
    {
        std::mem::swap(previous_row, &mut row);
        row.kind = SynopsisLength::Full;
    }
    match find_row_with_same_key(rows, &row) {
        Some(previous_row) => previous_row.text = format!("{}\n\n{}", previous_row.text, row.text),
        None => rows.push(row),
    }
}

fn find_row_with_same_key<'a>(
    rows: &'a mut [Synopsis],
    row: &Synopsis,
) -> Option<&'a mut Synopsis> {
    rows.iter_mut().find(|other| other.source == row.source && other.kind == row.kind)
}

/// Removes the sentences of `text` that `shingles` covers, and adds each paragraph to `shingles`.
/// Returns `None` if no sentence remains.
fn remove_duplicate_sentences(text: &str, shingles: &mut ShingleSet) -> Option<DeduplicatedText> {
    let mut paragraphs = Vec::new();
    let mut has_first_sentence = None;
    for paragraph in text.split("\n\n") {
        let paragraph_words = hash_words(paragraph);
        let coverage = shingles.compute_coverage(&paragraph_words);
        shingles.add_words(&paragraph_words);
        if !coverage.contains(&true) {
            has_first_sentence.get_or_insert(true);
            paragraphs.push(Cow::from(paragraph));
            continue;
        }
        let is_near_duplicate = compute_covered_share(&coverage) >= DUPLICATE_PARAGRAPH_COVERAGE;

        let mut new_sentences = Vec::new();
        let mut word_offset = 0;
        for sentence in split_sentences(paragraph) {
            let words = hash_words(sentence);
            let covered_share = compute_covered_share(&coverage[word_offset..][..words.len()]);
            let is_duplicate = covered_share >= DUPLICATE_SENTENCE_COVERAGE
                || is_near_duplicate
                    && (covered_share > 0.0 || words.len() < MIN_NEW_SENTENCE_WORDS);
            has_first_sentence.get_or_insert(!is_duplicate);
            if !is_duplicate {
                new_sentences.push(sentence);
            }
            word_offset += words.len();
        }
        if !new_sentences.is_empty() {
            paragraphs.push(new_sentences.join(" ").into());
        }
    }

    if paragraphs.is_empty() {
        return None;
    }
    let has_first_sentence = has_first_sentence == Some(true);
    Some(DeduplicatedText { text: paragraphs.join("\n\n"), has_first_sentence })
}

fn compute_covered_share(coverage: &[bool]) -> f32 {
    let covered_count = coverage.iter().filter(|&&is_covered| is_covered).count();
    covered_count as f32 / coverage.len().max(1) as f32
}
