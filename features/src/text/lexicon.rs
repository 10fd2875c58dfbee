//! Collects the word forms of a corpus, their contexts and their per-document counts in one pass.

use compact_str::CompactString;
use foldhash::HashMap;
use guru_schema::{tables::WordStatistics, text::fold_text};
use guru_text::{WORD_CLASS_COUNT, WordClass, iter_stop_words};
use rayon::prelude::*;

use super::{
    Document,
    casing::{CaseCounts, FormUsage},
    form_cache::FormCache,
    tokenizer::{Case, Word, split_words},
};

/// A word, normalised for case and accents, with its corpus statistics.
#[derive(Clone, Debug, Default)]
pub(super) struct WordForm {
    pub text: CompactString,
    pub case_counts: CaseCounts,
    /// Lower-case occurrences, indexed by the [`WordClass`] of the preceding word.
    pub context_counts: [u32; WORD_CLASS_COUNT],
    /// The subset of `context_counts` that ends a phrase, as nouns do and adjectives do not.
    pub phrase_final_counts: [u32; WORD_CLASS_COUNT],
}

impl WordForm {
    /// Looks up this form in `lexemes`, which must be sorted by word.
    pub(super) fn find_lexeme<'a>(
        &self,
        lexemes: &'a [WordStatistics],
    ) -> Option<&'a WordStatistics> {
        let index = lexemes.binary_search_by_key(&&self.text, |row| &row.word).ok()?;
        Some(&lexemes[index])
    }

    fn merge(&mut self, other: &Self) {
        self.case_counts.merge(other.case_counts);
        for class in 0..WORD_CLASS_COUNT {
            self.context_counts[class] += other.context_counts[class];
            self.phrase_final_counts[class] += other.phrase_final_counts[class];
        }
    }
}

/// The word forms of a corpus. A form id is an index into `forms`.
#[derive(Default)]
pub(super) struct Lexicon {
    pub forms: Vec<WordForm>,
    pub form_ids: HashMap<CompactString, u32>,
    /// For each document, the forms that occur in it, excluding stop words.
    pub document_usages: Vec<Vec<FormUsage>>,
    /// The classes of the stop words, which have the lowest form ids.
    stop_word_classes: Vec<WordClass>,
}

impl Lexicon {
    /// Scans `documents` in parallel, and classifies each occurrence as common or proper. A form in
    /// `previous_lexemes` is classified by the case counts stored there instead of those of `documents`.
    pub(super) fn from_documents(
        documents: &[Document],
        previous_lexemes: &[WordStatistics],
    ) -> Self {
        let chunk_size = documents.len().div_ceil(rayon::current_num_threads()).max(1);
        let partial_lexicons: Vec<Self> =
            documents.par_chunks(chunk_size).map(Self::scan_documents).collect();
        let mut lexicon = partial_lexicons.into_iter().reduce(Self::merge).unwrap_or_default();

        let corpus_counts: Vec<CaseCounts> = lexicon
            .forms
            .iter()
            .map(|form| match form.find_lexeme(previous_lexemes) {
                Some(lexeme) => CaseCounts {
                    lower: lexeme.lower as u32,
                    sentence_initial: 0,
                    capitalised: lexeme.capital as u32,
                },
                None => form.case_counts,
            })
            .collect();
        lexicon
            .document_usages
            .par_iter_mut()
            .flatten_iter()
            .for_each(|usage| usage.classify(corpus_counts[usage.form_id as usize]));
        lexicon
    }

    fn with_stop_words() -> Self {
        let mut lexicon = Self::default();
        for (word, class) in iter_stop_words() {
            let form_id = lexicon.intern(word) as usize;
            lexicon.stop_word_classes.resize(lexicon.forms.len(), class);
            lexicon.stop_word_classes[form_id] = class;
        }
        lexicon
    }

    /// Returns the form id of the normalised `text`, inserting a form if there is none.
    fn intern(&mut self, text: &str) -> u32 {
        if let Some(&form_id) = self.form_ids.get(text) {
            return form_id;
        }
        let form_id = self.forms.len() as u32;
        self.form_ids.insert(text.into(), form_id);
        self.forms.push(WordForm { text: text.into(), ..WordForm::default() });
        form_id
    }

    /// Builds the unclassified lexicon of `documents` on the calling thread.
    fn scan_documents(documents: &[Document]) -> Self {
        let mut lexicon = Self::with_stop_words();
        let mut cache = FormCache::default();
        let mut usage_indices = Vec::new();
        let mut usages = Vec::new();
        let mut words = Vec::new();
        let mut form_ids = Vec::new();
        for document in documents {
            usages.clear();
            for text in document.synopses.iter().map(|synopsis| synopsis.text.as_str()) {
                words.clear();
                words.extend(split_words(text));

                // A loop of independent lookups lets the CPU overlap their cache misses.
                form_ids.clear();
                form_ids.extend(words.iter().map(|word| {
                    cache.get(text, word.text).unwrap_or_else(|| {
                        let form_id = lexicon.intern(&normalise_word(word.text));
                        cache.insert(text, word.text, form_id);
                        form_id
                    })
                }));

                usage_indices.resize(lexicon.forms.len(), 0);
                lexicon.count_words(&words, &form_ids, &mut usage_indices, &mut usages);
            }

            for usage in &usages {
                lexicon.forms[usage.form_id as usize].case_counts.merge(usage.to_case_counts());
            }
            mark_person_names(&document.person_names, &cache, &usage_indices, &mut usages);
            lexicon.document_usages.push(usages.clone());
        }
        lexicon
    }

    /// Adds the `words` of one text to its document's `usages` and to the forms' context counts.
    ///
    /// `usage_indices` maps form ids to indices into `usages`. It is not cleared between documents,
    /// so an entry is valid only if the usage at that index has the same form id.
    fn count_words(
        &mut self,
        words: &[Word],
        form_ids: &[u32],
        usage_indices: &mut [u32],
        usages: &mut Vec<FormUsage>,
    ) {
        let stop_word_count = self.stop_word_classes.len() as u32;
        for (index, (word, &form_id)) in words.iter().zip(form_ids).enumerate() {
            if form_id < stop_word_count {
                continue;
            }

            let usage_index = &mut usage_indices[form_id as usize];
            if usages.get(*usage_index as usize).is_none_or(|usage| usage.form_id != form_id) {
                *usage_index = usages.len() as u32;
                usages.push(FormUsage { form_id, ..FormUsage::default() });
            }

            let usage = &mut usages[*usage_index as usize];
            match word.case {
                Case::SentenceInitial => usage.sentence_initial_count += 1,
                Case::Capitalised => usage.proper_count += 1,
                Case::Lower => {
                    usage.common_count += 1;
                    let previous_class = if word.is_contiguous && index > 0 {
                        self.get_word_class(form_ids[index - 1])
                    } else {
                        WordClass::OtherStopWord
                    };
                    let next = words.get(index + 1).zip(form_ids.get(index + 1));
                    let phrase_continues = next.is_some_and(|(next_word, &next_form_id)| {
                        next_word.is_contiguous & (next_form_id >= stop_word_count)
                    });
                    let form = &mut self.forms[form_id as usize];
                    form.context_counts[previous_class as usize] += 1;
                    form.phrase_final_counts[previous_class as usize] +=
                        u32::from(!phrase_continues);
                }
            }
        }
    }

    #[inline]
    fn get_word_class(&self, form_id: u32) -> WordClass {
        self.stop_word_classes.get(form_id as usize).copied().unwrap_or(WordClass::ContentWord)
    }

    /// Appends the documents of `other`, remapping its form ids.
    fn merge(mut self, mut other: Self) -> Self {
        let new_ids: Vec<u32> = other.forms.iter().map(|form| self.intern(&form.text)).collect();
        for (form, &form_id) in other.forms.iter().zip(&new_ids) {
            self.forms[form_id as usize].merge(form);
        }
        other
            .document_usages
            .par_iter_mut()
            .flatten_iter()
            .for_each(|usage| usage.form_id = new_ids[usage.form_id as usize]);
        self.document_usages.append(&mut other.document_usages);
        self
    }
}

/// Counts a form as a proper noun if it occurs only sentence-initially in a document and is part of
/// one of its `person_names`. See [`Lexicon::count_words`] for `usage_indices`.
fn mark_person_names(
    person_names: &[&str],
    cache: &FormCache,
    usage_indices: &[u32],
    usages: &mut [FormUsage],
) {
    for name in person_names {
        for form_id in split_words(name).filter_map(|word| cache.get(name, word.text)) {
            if let Some(usage) = usages.get_mut(usage_indices[form_id as usize] as usize)
                && usage.form_id == form_id
                && usage.common_count == 0
                && usage.proper_count == 0
            {
                usage.proper_count = std::mem::take(&mut usage.sentence_initial_count);
            }
        }
    }
}

/// Converts `word` to lower case. Accents are removed only from words in Latin script.
fn normalise_word(word: &str) -> CompactString {
    // U+0250 is the first code point after the Latin Extended-B block.
    if !word.is_ascii() && word.chars().all(|character| character < '\u{250}') {
        fold_text(word).replace(' ', "").into()
    } else {
        CompactString::from_str_to_lowercase(word)
    }
}
