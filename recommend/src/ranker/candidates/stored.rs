//! The `sketches` table, from which a query estimates its score with every item.

use std::array;

use guru_lake::{Reader, Result};
use guru_schema::{
    ItemId, ItemIndex,
    tables::{CANDIDATE_SKETCHES, ItemSketches, SKETCHES},
};
use rayon::prelude::*;

use super::{
    projection::SKETCH_DIMENSIONS,
    sketch::{QuerySketch, Sketch, Sketcher},
};
use crate::ranker::LinearScorer;

/// The number of stored words that hold a sketch's codes. Its scalars follow them.
const CODE_WORD_COUNT: usize = SKETCH_DIMENSIONS / 8;

impl Sketcher {
    /// Returns the rows of those of `items` that `scorer` covers.
    pub fn build_rows(&self, scorer: &LinearScorer, items: &ItemIndex) -> Vec<ItemSketches> {
        let build_row = |&item_id: &ItemId| {
            let item_index = scorer.items.position(item_id)?;
            Some(ItemSketches {
                item_id,
                candidate: Sketch::from_point(&self.compute_point(scorer, item_index)).encode(),
                query: self.sketch_query(scorer, item_index).encode(),
            })
        };
        items.ids().par_iter().filter_map(build_row).collect()
    }
}

/// Lists the items that have a sketch, in descending order of their mean estimated score against
/// `liked_items`.
pub(crate) fn rank_by_estimate(tables: &Reader, liked_items: &[ItemId]) -> Result<Vec<ItemId>> {
    let rows = tables.lookup(SKETCHES, "item_id", liked_items.iter().copied())?;
    let queries = Vec::from_iter(rows.iter().filter_map(|row| QuerySketch::decode(&row.query)));
    let mut estimates: Vec<(f32, ItemId)> = tables.filter_map_rows(CANDIDATE_SKETCHES, |row| {
        let sketch = Sketch::decode(&row.candidate)?;
        Some((queries.iter().map(|query| query.estimate_score(&sketch)).sum(), row.item_id))
    })?;
    estimates.par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    Ok(estimates.into_iter().map(|(_, item)| item).collect())
}

impl Sketch {
    fn encode(&self) -> Vec<i64> {
        pack_words(self.codes, [self.scale, self.reliability, self.density, self.bias])
    }

    fn decode(words: &[i64]) -> Option<Self> {
        let (codes, [scale, reliability, density, bias]) = unpack_words(words)?;
        Some(Self { codes, scale, reliability, density, bias })
    }
}

impl QuerySketch {
    fn encode(&self) -> Vec<i64> {
        let scalars = [self.scale, self.reliability, self.density_weight, self.bias];
        pack_words(self.codes.map(i8::cast_unsigned), scalars)
    }

    fn decode(words: &[i64]) -> Option<Self> {
        let (codes, [scale, reliability, density_weight, bias]) = unpack_words(words)?;
        let codes = codes.map(u8::cast_signed);
        Some(Self { codes, scale, reliability, density_weight, bias, has_rationale: true })
    }
}

fn pack_words(codes: [u8; SKETCH_DIMENSIONS], scalars: [f32; 4]) -> Vec<i64> {
    let bytes = [&codes, scalars.map(f32::to_le_bytes).as_flattened()].concat();
    bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes).collect()
}

/// The inverse of [`pack_words`]. Returns `None` if `words` has another length.
#[inline]
fn unpack_words(words: &[i64]) -> Option<([u8; SKETCH_DIMENSIONS], [f32; 4])> {
    let words: [i64; CODE_WORD_COUNT + 2] = words.try_into().ok()?;
    let bytes = words.map(i64::to_le_bytes);
    let (codes, scalars) = bytes.as_flattened().split_first_chunk()?;
    Some((*codes, array::from_fn(|index| f32::from_le_bytes(scalars.as_chunks().0[index]))))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored lakes contain this layout.
    #[test]
    fn words_hold_little_endian_codes_and_then_scalars() {
        let codes = array::from_fn(|index| 2 * index as u8);
        let scalars = [1.0, -2.0, 0.0, 0.5];
        let words = pack_words(codes, scalars);
        assert_eq!(words[0], 0x0e0c_0a08_0604_0200);
        assert_eq!(words[CODE_WORD_COUNT].cast_unsigned(), 0xc000_0000_3f80_0000);
        assert_eq!(unpack_words(&words), Some((codes, scalars)));
        assert_eq!(unpack_words(&words[1..]), None);
    }
}
