//! The rows of `omissions` that the stages after the merge write.

use anyhow::Result;
use guru_features::Corpus;
use guru_schema::{ItemId, ItemIndex, tables::*};

use crate::scheduler::{
    StageContext,
    write_mode::{Overwrite, ReplaceChangedItems},
};

/// Records the items that have `synopses` but no token in `corpus`.
pub fn write_text_omissions(
    context: &mut StageContext,
    synopses: Vec<Synopsis>,
    corpus: &Corpus,
) -> Result<()> {
    let mut items: Vec<ItemId> = synopses.into_iter().map(|synopsis| synopsis.item_id).collect();
    items.dedup();
    // Both sequences are in order of `item_id`.
    let mut token_items = corpus.tokens.cells().map(|(item_id, ..)| item_id).peekable();
    items.retain(|item_id| {
        while token_items.next_if(|token_item| token_item < item_id).is_some() {}
        token_items.peek() != Some(item_id)
    });
    let build_row =
        |item_id| build_row(item_id, OmittedPart::TextFeatures, OmissionReason::TooShort);
    context.write(OMISSIONS, items.into_iter().map(build_row).collect(), ReplaceChangedItems)
}

/// Records why each item that `is_omitted` from `similar` has no list.
pub fn write_list_omissions(
    context: &mut StageContext,
    is_omitted: impl Fn(ItemId) -> bool,
) -> Result<()> {
    let subset: ItemIndex = context.inputs.read(SUBSET)?.iter().map(|row| row.item_id).collect();

    let mut rows = Vec::new();
    for ItemIdRow { item_id } in context.inputs.read(ITEM_IDS)? {
        if is_omitted(item_id) {
            let is_outside = !subset.is_empty() && !subset.contains(item_id);
            let reason = if is_outside {
                OmissionReason::OutsideSubset
            } else {
                OmissionReason::NoNeighbours
            };
            rows.push(build_row(item_id, OmittedPart::List, reason));
        }
    }
    context.write(OMISSIONS, rows, Overwrite)
}

fn build_row(item_id: ItemId, part: OmittedPart, reason: OmissionReason) -> Omission {
    Omission { item_id, part, source: None, reason, detail: None }
}
