//! Why an item's records and texts are not in the merged tables.

use foldhash::HashSet;
use guru_schema::{
    ItemId, Row,
    tables::{Omission, OmissionReason, OmittedPart, Record, Synopsis},
};

use super::ItemRecords;

/// The item, source and part of each text that cleaning found to be only a notice.
pub(super) type Placeholders = HashSet<(ItemId, String, OmittedPart)>;

/// Pairs each text of `record` with its part.
pub(super) fn list_texts(record: &Record) -> [(OmittedPart, Option<&str>); 2] {
    [
        (OmittedPart::Synopsis, record.synopsis.as_deref()),
        (OmittedPart::Outline, record.outline.as_deref()),
    ]
}

/// Returns the item's `omissions` rows, sorted by key. `text_omissions` and `synopses` are the
/// result of merging its texts.
pub(super) fn list_omissions(
    item: &ItemRecords,
    placeholders: &Placeholders,
    synopses: &[Synopsis],
    text_omissions: Vec<Omission>,
) -> Vec<Omission> {
    let item_id = item.catalogue_row.item_id;
    let mut rows = text_omissions;
    for record in &item.misattributed_records {
        let detail = Some("its credits, year or plot belong to another work".into());
        let reason = OmissionReason::Namesake;
        rows.push(Omission {
            detail,
            ..Omission::new(item_id, OmittedPart::Record, &record.source, reason)
        });
    }
    for record in &item.records {
        for (part, _) in list_texts(record).into_iter().filter(|(_, text)| text.is_none()) {
            if !placeholders.is_empty()
                && placeholders.contains(&(record.item_id, record.source.clone(), part))
            {
                rows.push(Omission::new(
                    item_id,
                    part,
                    &record.source,
                    OmissionReason::Placeholder,
                ));
            }
        }
    }
    for Record { source, .. } in &item.records {
        let is_accounted_for = synopses.iter().any(|row| row.source == *source)
            || rows.iter().any(|row| row.source.as_ref() == Some(source));
        if !is_accounted_for {
            rows.push(Omission::new(
                item_id,
                OmittedPart::Synopsis,
                source,
                OmissionReason::NoText,
            ));
        }
    }
    rows.sort_by(Row::compare);
    rows.dedup_by(|row, previous_row| row.compare(previous_row).is_eq());
    rows
}
