//! The causes of a drop in `ratings`, or in a table of its users, that lose none of the history.

use anyhow::Result;
use guru_lake::StageRecord;
use guru_schema::{
    ItemIndex,
    tables::{Audit, CATALOGUE_IDS, POPULARITY, WITHDRAWN_ITEMS},
};

use super::{Candidate, drops::exceeds_max_drop};
use crate::{format_count, operations::inputs::RATINGS_STAGE};

/// Returns the cause of the drop that `audit` found, if the events are all still there.
pub(super) fn explain_ratings_drop(candidate: &Candidate, audit: &Audit) -> Result<Option<String>> {
    for setting in ["feedback", "typical_amount"] {
        let find_value = |records: &[StageRecord]| {
            let record = records.iter().find(|record| record.name == RATINGS_STAGE)?;
            record.settings.get(setting).cloned()
        };
        if audit.value > 0.0
            && find_value(candidate.records) != find_value(candidate.parent_records)
        {
            return Ok(Some(format!("`interactions.{setting}` changed")));
        }
    }

    let withdrawn_items: ItemIndex =
        candidate.tables.read(WITHDRAWN_ITEMS)?.iter().map(|row| row.item_id).collect();
    let previous_items = candidate.read_parent_rows(CATALOGUE_IDS)?;
    let departed_count =
        previous_items.iter().filter(|row| withdrawn_items.contains(row.item_id)).count();
    // If most items are gone at once, the catalogue's keys have probably changed.
    if departed_count == 0 || 2 * departed_count > previous_items.len() {
        return Ok(None);
    }
    let mut popularity = candidate.read_parent_rows(POPULARITY)?;
    popularity.retain(|row| withdrawn_items.contains(row.item_id));
    let skipped_count: i64 = popularity.iter().map(|row| i64::from(row.ratings)).sum();

    // Each of those ratings may have been its user's only one.
    let expected_count = audit.baseline.unwrap_or_default() - skipped_count as f64;
    if exceeds_max_drop(expected_count, audit.value, candidate.rules.settings.max_drop) {
        return Ok(None);
    }
    Ok(Some(format!(
        "{} ratings were about items that left the catalogue",
        format_count(skipped_count)
    )))
}
