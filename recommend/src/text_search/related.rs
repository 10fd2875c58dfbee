//! Related words: a word's position in the latent text space is the mean of its items' factors.

use std::cmp::Reverse;

use compact_str::CompactString;
use guru_schema::{
    ItemIndex,
    tables::{Factors, SearchPostings, TermOrigin, VocabularyEntry},
};
use guru_vectors::{DenseMatrix, build_factor_matrix, dense};
use rayon::prelude::*;

/// The position of a word in fewer items is noise.
const MIN_ITEM_COUNT: usize = 10;
/// Only this many of the most frequent words are compared, which bounds the quadratic cost.
const MAX_WORD_COUNT: usize = 8000;
/// A word's position is estimated from at most this many of its items.
const MAX_SAMPLE_SIZE: usize = 4096;
/// A word in a larger share of the items is too general to stand in for another.
const MAX_RELATED_ITEM_SHARE: f32 = 0.08;
const MIN_COSINE: f32 = 0.65;
const MAX_RELATED_WORDS: usize = 6;
/// The number of words whose cosines are computed in one matrix multiplication.
const BLOCK_SIZE: usize = 256;
/// The number of items by which loading a vector precedes adding it.
const PREFETCH_DISTANCE: usize = 8;

/// A row of the index that is a word of the synopses.
struct IndexedWord<'a> {
    row_index: usize,
    item_count: usize,
    text: &'a CompactString,
}

/// Sets `related_words` in `rows`. `vocabulary` must be sorted by token.
pub(super) fn set_related_words(
    rows: &mut [SearchPostings],
    text_factors: Vec<Factors>,
    vocabulary: &[VocabularyEntry],
) {
    let items: ItemIndex = text_factors.iter().map(|row| row.item_id).collect();
    let mut item_vectors = build_factor_matrix(&items, &text_factors, 1.0);
    drop(text_factors);
    // With few items per dimension, any two words that share an item appear related.
    if item_vectors.column_count() == 0 || items.len() < 5 * item_vectors.column_count() {
        return;
    }
    standardise_columns(&mut item_vectors);

    let words = select_words(rows, vocabulary);
    let compute_word_vector = |word: &IndexedWord| {
        let row = &rows[word.row_index];
        let mut vector = vec![0.0; item_vectors.column_count()];
        let step = row.item_ids.len().div_ceil(MAX_SAMPLE_SIZE);
        let sample = row.item_ids.iter().zip(&row.origins).step_by(step);
        let sample_vectors: Vec<&[f32]> = sample
            .filter(|&(_, &origin)| origin != TermOrigin::Credits)
            .filter_map(|(&item, _)| Some(item_vectors.row(items.position(item)?)))
            .collect();
        for (index, item_vector) in sample_vectors.iter().enumerate() {
            if let Some(later_vector) = sample_vectors.get(index + PREFETCH_DISTANCE) {
                dense::prefetch(later_vector);
            }
            dense::add_scaled(&mut vector, 1.0, item_vector);
        }
        dense::normalise(&mut vector);
        vector
    };
    let vectors: Vec<Vec<f32>> = words.par_iter().map(compute_word_vector).collect();
    let stack_vectors = |vectors: &[Vec<f32>]| {
        DenseMatrix::from_rows(
            item_vectors.column_count(),
            vectors.iter().map(|vector| Some(&vector[..])),
        )
    };
    let all_vectors = stack_vectors(&vectors);

    let max_item_count = (MAX_RELATED_ITEM_SHARE * items.len() as f32) as usize;
    let find_block_neighbours = |(block_index, block): (usize, &[Vec<f32>])| {
        let mut cosines = vec![0.0; block.len() * words.len()];
        let block_vectors = stack_vectors(block);
        dense::multiply(block_vectors.view(), all_vectors.view().transposed(), &mut cosines);
        let word_cosines = cosines.chunks(words.len()).zip(block_index * BLOCK_SIZE..);
        word_cosines
            .map(|(cosines, index)| select_nearest(&words, cosines, index, max_item_count))
            .collect::<Vec<_>>()
    };
    let neighbours: Vec<Vec<CompactString>> =
        vectors.par_chunks(BLOCK_SIZE).enumerate().flat_map_iter(find_block_neighbours).collect();
    for (word, related_words) in words.iter().zip(neighbours) {
        rows[word.row_index].related_words = related_words;
    }
}

fn select_words<'a>(
    rows: &[SearchPostings],
    vocabulary: &'a [VocabularyEntry],
) -> Vec<IndexedWord<'a>> {
    let mut words = Vec::new();
    for (row_index, row) in
        rows.iter().enumerate().filter(|(_, row)| row.item_ids.len() >= MIN_ITEM_COUNT)
    {
        // A name has few common uses, and so a low document frequency in `vocabulary`.
        if let Ok(index) = vocabulary.binary_search_by_key(&&row.term, |entry| &entry.token)
            && 2 * vocabulary[index].df as usize >= row.item_ids.len()
        {
            words.push(IndexedWord {
                row_index,
                item_count: row.item_ids.len(),
                text: &vocabulary[index].word,
            });
        }
    }
    words.sort_by_key(|word| Reverse(word.item_count));
    words.truncate(MAX_WORD_COUNT);
    words
}

fn select_nearest(
    words: &[IndexedWord],
    cosines: &[f32],
    own_index: usize,
    max_item_count: usize,
) -> Vec<CompactString> {
    let mut indices: Vec<usize> = (0..cosines.len())
        .filter(|&index| cosines[index] >= MIN_COSINE)
        .filter(|&index| index != own_index && words[index].item_count <= max_item_count)
        .collect();
    indices.sort_by(|&a, &b| cosines[b].total_cmp(&cosines[a]));
    indices.into_iter().take(MAX_RELATED_WORDS).map(|index| words[index].text.clone()).collect()
}

/// Gives each column mean 0 and norm 1, so that the broadest themes do not dominate the cosines.
fn standardise_columns(matrix: &mut DenseMatrix) {
    let column_count = matrix.column_count();
    let mut means = vec![0.0; column_count];
    for row in 0..matrix.row_count() {
        dense::add_scaled(&mut means, 1.0 / matrix.row_count() as f32, matrix.row(row));
    }
    let mut squared_norms = vec![f32::MIN_POSITIVE; column_count];
    for row in matrix.values_mut().chunks_mut(column_count) {
        dense::add_scaled(row, -1.0, &means);
        for (squared_norm, value) in squared_norms.iter_mut().zip(row) {
            *squared_norm += value.powi(2);
        }
    }
    for (value, squared_norm) in matrix.values_mut().iter_mut().zip(squared_norms.iter().cycle()) {
        *value /= squared_norm.sqrt();
    }
}
