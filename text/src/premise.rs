//! Separating the premise of a story from its outcome, and from a publisher's promotion.

use std::{cell::LazyCell, sync::LazyLock};

use guru_schema::tables::{Synopsis, SynopsisLength};

use crate::{
    phrases::{PhraseMap, split_words},
    sentences::split_sentences,
};

/// Sentences are added to the premise of a full synopsis until it has this many bytes.
const TARGET_EXCERPT_LENGTH: usize = 140;
/// The premise of a full synopsis is truncated at this many bytes.
const MAX_EXCERPT_LENGTH: usize = 400;
/// A cue within this many bytes of the start of a premise describes the initial situation.
const MIN_PREMISE_LENGTH: usize = 50;
/// The opening of a text is its first half, or this many bytes if that is more.
const MIN_OPENING_LENGTH: usize = 900;

/// What a phrase indicates about its sentence.
#[derive(Clone, Copy, PartialEq)]
enum Cue {
    /// It tells how the story ends, or reveals a twist.
    Outcome,
    /// It does so if it is the last of several sentences.
    FinalOutcome,
    /// It leaves the outcome open.
    Suspense,
    /// It describes the publication instead of the story.
    Promotion,
}

const CUE_PHRASES: [(Cue, &str); 4] = [
    (
        Cue::Outcome,
        "finally, eventually, ultimately, in the end, at last, at the end of the film, \
         at the end of the movie, by the end, film ends, movie ends, story ends, ends with, ending with, \
         ending in, ends in, culminates, culminating, climax, climactic, turns out, turn out to be, \
         turned out, is revealed, are revealed, ever after, to his death, to her death, \
         to their deaths, until his death, until her death, to his suicide, to her suicide, \
         his eventual, her eventual, their eventual, tragic end, untimely death, all along",
    ),
    (
        Cue::FinalOutcome,
        "dies, is killed, are killed, gets killed, kills, is shot, suicide, is executed, is hanged, \
         is rescued, are rescued, is arrested, are arrested, is sentenced, wins, defeats, succeeds, \
         triumphs, manages to, manage to, marries, get married, reconcile, reconciles, reunited, \
         ends up, end up, winds up, wind up, is actually, was actually, is in fact, is really, \
         years later, months later, sacrifices",
    ),
    (
        Cue::Suspense,
        "must, try to, tries to, has to, have to, needs to, sets out, set out, it s up to, \
         threatens, threaten",
    ),
    (
        Cue::Promotion,
        "bestseller, bestsellers, bestselling, best seller, best selling, edition, editions, isbn, \
         isbn13, paperback, hardcover, ebook, acclaimed, award winning, prize winning, \
         pulitzer, newbery, caldecott, booker prize, book award, million copies, from the author, \
         librarian s note, librarian note, alternate cover, major motion picture, first published, \
         originally published, academy award, academy awards, nominated for",
    ),
];

static CUES: LazyLock<PhraseMap<Cue>> = LazyLock::new(|| {
    let mut cues = PhraseMap::default();
    for (cue, phrases) in CUE_PHRASES {
        for phrase in phrases.split(", ") {
            *cues.get_entry(phrase) = Some(cue);
        }
    }
    cues
});

/// The cues of one sentence, each with its byte offset.
struct Cues(Vec<(Cue, usize)>);

impl Cues {
    fn from_sentence(sentence: &str) -> Self {
        let words = split_words(sentence);
        Self(CUES.find_all(&words).map(|(words, &cue)| (cue, words[0].offset)).collect())
    }

    /// Returns the byte offset of the first `cue` at or after `min_offset`.
    fn find(&self, cue: Cue, min_offset: usize) -> Option<usize> {
        let mut offsets = self.0.iter().filter(|entry| entry.0 == cue).map(|entry| entry.1);
        offsets.find(|&offset| offset >= min_offset)
    }

    fn contains(&self, cue: Cue) -> bool {
        self.find(cue, 0).is_some()
    }
}

/// Returns the premise of the item that has `synopses`: the longest premise of a short synopsis, or
/// else that of the longest synopsis. Deduplication may have removed the start of any other.
pub fn select_premise(synopses: &[Synopsis]) -> Option<String> {
    let short_synopses = synopses.iter().filter(|row| row.kind == SynopsisLength::Short);
    match short_synopses.map(extract_premise).max_by_key(String::len) {
        Some(premise) => Some(premise),
        None => synopses.iter().max_by_key(|row| row.text.len()).map(extract_premise),
    }
}

/// Whether the whole of `synopsis` is a premise, and can be displayed without a spoiler warning.
pub fn is_premise(synopsis: &Synopsis) -> bool {
    synopsis.kind == SynopsisLength::Short && extract_premise(synopsis) == synopsis.text
}

/// Returns the first sentences of the story in `synopsis`, without its outcome.
pub fn extract_premise(synopsis: &Synopsis) -> String {
    let text = synopsis.text.as_str();
    let is_short = synopsis.kind == SynopsisLength::Short;
    let start = find_story_start(text);
    let story = &text[start..];

    let mut length = 0;
    for (index, range) in split_sentences(story).enumerate() {
        let sentence = &story[range.clone()];
        if index == 0 {
            if let Some(offset) =
                Cues::from_sentence(sentence).find(Cue::Outcome, MIN_PREMISE_LENGTH)
            {
                return truncate_words(strip_last_clause(&sentence[..offset]));
            }
        } else {
            let is_complete = length >= TARGET_EXCERPT_LENGTH || range.end > story.len() / 2;
            let is_last = range.end == story.trim_end().len();
            if is_complete && !is_short {
                break;
            }
            let cues = Cues::from_sentence(sentence);
            if cues.contains(Cue::Outcome) || is_last && is_final_outcome(sentence, &cues, length) {
                break;
            }
        }
        length = range.end;
    }

    if is_short || length <= MAX_EXCERPT_LENGTH {
        return story[..length].into();
    }
    truncate_words(&story[..length])
}

/// Whether the last `sentence` of a synopsis may tell the outcome. Most endings have no cue, so
/// after a premise that is long enough, only a sentence that is evidently open is kept.
fn is_final_outcome(sentence: &str, cues: &Cues, premise_length: usize) -> bool {
    if sentence.ends_with('?') {
        return false;
    }
    let is_open =
        sentence.ends_with("...") || sentence.ends_with('…') || cues.contains(Cue::Suspense);
    cues.contains(Cue::FinalOutcome) || premise_length >= TARGET_EXCERPT_LENGTH && !is_open
}

/// Returns the offset of the first sentence that is not promotion, or 0 if there is none in the
/// first half of `text`.
fn find_story_start(text: &str) -> usize {
    split_sentences(text)
        .take_while(|range| range.start <= text.len() / 2)
        .find(|range| !Cues::from_sentence(&text[range.clone()]).contains(Cue::Promotion))
        .map_or(0, |range| range.start)
}

/// Removes the incomplete clause at the end of `prefix`, if enough remains.
fn strip_last_clause(prefix: &str) -> &str {
    const CLAUSE_SEPARATORS: [&str; 12] = [
        ", ", "; ", " - ", " – ", "—", " and ", " but ", " until ", " before ", " who ", " which ",
        " that ",
    ];
    let mut prefix = prefix;
    let offset = CLAUSE_SEPARATORS.iter().filter_map(|separator| prefix.rfind(separator)).max();
    if let Some(offset) = offset.filter(|&offset| offset >= MIN_PREMISE_LENGTH / 2) {
        prefix = &prefix[..offset];
    }
    let prefix = prefix.trim_end_matches([' ', ',', '-']);
    prefix.strip_suffix(" and").or(prefix.strip_suffix(" but")).unwrap_or(prefix)
}

/// Appends an ellipsis to `text`, cut at a word boundary to [`MAX_EXCERPT_LENGTH`].
fn truncate_words(text: &str) -> String {
    if text.len() <= MAX_EXCERPT_LENGTH {
        return format!("{text}…");
    }
    let prefix = &text[..text.floor_char_boundary(MAX_EXCERPT_LENGTH)];
    let whole_words = prefix.rsplit_once(' ').map_or(prefix, |(words, _)| words);
    format!("{whole_words}…")
}

/// A part of a synopsis.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Passage<'a> {
    /// One or more sentences.
    pub text: &'a str,
    /// Whether it is early enough that naming its subjects reveals no outcome.
    pub is_opening: bool,
}

/// Splits `synopsis` into its opening sentences, without promotion, and the remainder.
pub fn list_passages(synopsis: &Synopsis) -> Vec<Passage<'_>> {
    let text = synopsis.text.as_str();
    let max_length = MIN_OPENING_LENGTH.min(text.len() * 4 / 5).max(text.len() / 2);
    // In a long plot, a cue marks the end of a scene.
    let is_long = text.len() > 2 * MIN_OPENING_LENGTH;

    let mut passages = Vec::new();
    for range in split_sentences(text) {
        let sentence = &text[range.clone()];
        let cues = LazyCell::new(|| Cues::from_sentence(sentence));
        if range.start > 0 && (range.end > max_length || !is_long && cues.contains(Cue::Outcome)) {
            passages.push(Passage { text: &text[range.start..], is_opening: false });
            break;
        }
        if range.start > MIN_OPENING_LENGTH || !cues.contains(Cue::Promotion) {
            passages.push(Passage { text: sentence, is_opening: true });
        }
    }
    passages
}

#[cfg(test)]
mod tests;
