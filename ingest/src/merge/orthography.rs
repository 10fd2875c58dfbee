//! Comparing spellings: by match key, and then by the accents and spacing that the key omits.

use guru_schema::text::fold_text;

/// Whether word boundaries distinguish values.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spacing {
    /// For names: `Lina` is not `Li Na`.
    Significant,
    /// For common nouns: `nightclub` is `night club`.
    Ignored,
}

/// What folding removes from a spelling. Offsets count the folded letters before a position.
#[derive(Default)]
pub(super) struct Orthography {
    /// Each accented letter in lower case, with its offset.
    accents: Vec<(usize, char)>,
    /// Offsets at which another spelling must have a word boundary too.
    required_boundaries: Vec<usize>,
    /// `required_boundaries`, and those that another spelling may omit, as in `DeVito` or
    /// `Kore-eda`.
    boundaries: Vec<usize>,
}

impl Orthography {
    pub(super) fn new(spelling: &str, spacing: Spacing) -> Self {
        let mut orthography = Self::default();
        let has_lowercase = spelling.contains(char::is_lowercase);
        let mut offset = 0;
        let mut follows_space = false;
        let mut follows_punctuation = false;
        for character in spelling.chars() {
            let letter_count = fold_text(character.encode_utf8(&mut [0; 4])).replace(' ', "").len();
            if letter_count == 0 {
                follows_space |= character.is_whitespace();
                follows_punctuation = true;
                continue;
            }
            if is_accented(character) {
                let accents = character.to_lowercase().map(normalize_accent);
                orthography.accents.extend(accents.map(|accent| (offset, accent)));
            }
            if offset > 0 && spacing == Spacing::Significant {
                let is_capital = has_lowercase && character.is_uppercase();
                if follows_space || follows_punctuation && is_capital {
                    orthography.required_boundaries.push(offset);
                }
                if follows_punctuation || is_capital {
                    orthography.boundaries.push(offset);
                }
            }
            offset += letter_count;
            follows_space = false;
            follows_punctuation = false;
        }
        orthography
    }

    /// Whether the word boundaries agree, and the accents are equal or absent from one side. A
    /// source that writes some accents is assumed to write all: `Lê Minh Thu` is not `Lê Minh Thư`.
    pub(super) fn is_compatible(&self, other: &Self) -> bool {
        let accents_agree =
            self.accents.is_empty() || other.accents.is_empty() || self.accents == other.accents;
        accents_agree && self.allows_boundaries_of(other) && other.allows_boundaries_of(self)
    }

    fn allows_boundaries_of(&self, other: &Self) -> bool {
        other.required_boundaries.iter().all(|offset| self.boundaries.contains(offset))
    }
}

/// The number of letters outside ASCII.
pub(super) fn count_accents(spelling: &str) -> usize {
    spelling.chars().filter(|&character| is_accented(character)).count()
}

fn is_accented(character: char) -> bool {
    !character.is_ascii() && character.is_alphabetic()
}

/// Maps a letter to its substitute in legacy encodings: a circumflex for the macron of romanised
/// Japanese, and a cedilla for the Romanian comma.
fn normalize_accent(letter: char) -> char {
    match letter {
        'ā' => 'â',
        'ē' => 'ê',
        'ī' => 'î',
        'ō' => 'ô',
        'ū' => 'û',
        'ș' => 'ş',
        'ț' => 'ţ',
        // Lower-casing a single character never gives the final form of sigma.
        'ς' => 'σ',
        _ => letter,
    }
}

/// Returns the key that equivalent spellings share. Only Latin text is folded, since two Chinese
/// names may have the same transliteration. `C`, `C++` and `C#` differ, and so do `1.5` and `15`.
pub(crate) fn compute_match_key(spelling: &str) -> String {
    let is_latin = |c: char| c < '\u{370}' || ('\u{1e00}'..'\u{2070}').contains(&c);
    let folded = fold_text(spelling);
    if folded.is_empty() || spelling.chars().any(|c| !is_latin(c) || c == '+' || c == '#') {
        spelling.to_lowercase()
    } else if folded.contains(|c: char| c.is_ascii_digit()) {
        folded
    } else {
        folded.replace(' ', "")
    }
}
