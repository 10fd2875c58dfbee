//! Detecting repeated wording with shingles: hashes of consecutive words.

use foldhash::{HashSet, HashSetExt};

use super::tokenize::WordHash;

/// The number of words per shingle.
const SHINGLE_LENGTH: usize = 4;

/// The shingles of the texts added so far.
pub(super) struct ShingleSet(HashSet<u64>);

impl ShingleSet {
    pub(super) fn with_capacity(word_count: usize) -> Self {
        Self(HashSet::with_capacity(word_count))
    }

    pub(super) fn add_words(&mut self, words: &[WordHash]) {
        self.0.extend(hash_shingles(words));
    }

    /// Returns, for each of `words`, whether it is part of a shingle in the set.
    pub(super) fn compute_coverage(&self, words: &[WordHash]) -> Vec<bool> {
        let mut coverage = vec![false; words.len()];
        if self.0.is_empty() {
            return coverage;
        }
        for (start, shingle) in hash_shingles(words).enumerate() {
            if self.0.contains(&shingle) {
                coverage[start..words.len().min(start + SHINGLE_LENGTH)].fill(true);
            }
        }
        coverage
    }
}

/// A text of fewer than [`SHINGLE_LENGTH`] words is one shingle.
fn hash_shingles(words: &[WordHash]) -> impl Iterator<Item = u64> {
    words
        .windows(SHINGLE_LENGTH.min(words.len()).max(1))
        .map(|shingle| shingle.iter().fold(0, |hash: u64, word| hash.rotate_left(13) ^ word))
}
