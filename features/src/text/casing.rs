//! Classifies word occurrences as common words or proper nouns, by their capitalisation.

/// A form that is capitalised at least this many times as often as it is lower-case is a proper noun
/// even where it is lower-case.
const PROPER_NOUN_RATIO: u32 = 20;

/// The occurrence counts of a word form by [`Case`](super::tokenizer::Case).
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CaseCounts {
    pub lower: u32,
    pub sentence_initial: u32,
    pub capitalised: u32,
}

impl CaseCounts {
    pub(super) fn merge(&mut self, other: Self) {
        self.lower += other.lower;
        self.sentence_initial += other.sentence_initial;
        self.capitalised += other.capitalised;
    }
}

/// The occurrence counts of one word form in one document. [`Self::classify`] updates them in place.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct FormUsage {
    pub form_id: u32,
    /// Occurrences as a common word. Before classification, the lower-case occurrences.
    pub common_count: u32,
    /// Occurrences as a proper noun. Before classification, those capitalised within a sentence.
    pub proper_count: u32,
    /// Capitalised occurrences at the start of a sentence. Unused after classification.
    pub sentence_initial_count: u32,
}

impl FormUsage {
    /// Returns the counts by case. It is valid only before classification.
    pub(super) fn to_case_counts(self) -> CaseCounts {
        CaseCounts {
            lower: self.common_count,
            sentence_initial: self.sentence_initial_count,
            capitalised: self.proper_count,
        }
    }

    /// Assigns every occurrence to `common_count` or `proper_count`. `corpus_counts` has the form's
    /// counts over all documents.
    pub(super) fn classify(&mut self, corpus_counts: CaseCounts) {
        let CaseCounts { lower, sentence_initial, capitalised } = self.to_case_counts();
        // Sentence-initial capitals are uninformative, so those occurrences follow the majority of
        // the others: in this document if it has any, and otherwise in the corpus.
        let is_initial_proper = if lower == 0 && capitalised == 0 {
            corpus_counts.capitalised >= corpus_counts.lower
        } else {
            capitalised > lower
        };
        let is_lower_proper = corpus_counts.capitalised / PROPER_NOUN_RATIO >= corpus_counts.lower;

        self.proper_count = capitalised;
        if is_initial_proper {
            self.proper_count += sentence_initial;
        }
        if is_lower_proper {
            self.proper_count += lower;
        }
        self.common_count = lower + sentence_initial + capitalised - self.proper_count;
    }
}
