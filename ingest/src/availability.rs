//! Reading the list of the items that may be recommended.

use guru_schema::{
    ItemId, ItemIndex,
    tables::{Key, Reject},
};

use crate::{
    Error, InputPart, Result, catalogue::build_key_column, item_lookup::ItemLookup,
    key_column::KeyColumn, part::describe_input, rejects::Rejects, settings::IngestSettings,
    tabular::TableReader,
};

/// The content of an `available` file.
#[derive(Debug, Default)]
pub struct Availability {
    /// The catalogue's items that the file omits, in the catalogue's order.
    pub unavailable_items: Vec<ItemId>,
    /// The rejected rows.
    pub rejects: Vec<Reject>,
}

/// Reads the `item_id` column of `parts`. A key that is not in `catalogue` is a rejected row.
pub fn read_availability(
    parts: &[InputPart],
    mut catalogue: Vec<ItemId>,
    keys: &[Key],
    settings: &IngestSettings,
) -> Result<Availability> {
    let items = ItemLookup::new(catalogue.iter().copied(), keys);
    let mut rejects = Rejects::new(settings.max_reject_share);
    let mut available_items = Vec::new();
    for part in parts {
        let reader = TableReader::open(part, vec![build_key_column()])?;
        let item_keys = KeyColumn::new(&reader, 0);
        available_items.extend(reader.read_rows(&mut rejects, |row| {
            match items.find_item(&item_keys, row)? {
                Some(item) => Ok(Some(item)),
                None => Err(items.describe_unknown_key(item_keys.get_text(row))),
            }
        })?);
    }
    if available_items.is_empty() {
        let message = "no item is listed, so nothing could be recommended. Add some, or remove the \
                       `available` setting";
        return Err(Error::file(describe_input(parts), message));
    }

    let available_items: ItemIndex = available_items.into_iter().collect();
    catalogue.retain(|&item| !available_items.contains(item));
    Ok(Availability { unavailable_items: catalogue, rejects: rejects.rows })
}
