//! Row-level diffs between two versions of a table.

use std::cmp::Ordering;

use guru_schema::{Change, ItemIndex, Row, Table};
use rayon::prelude::*;

use crate::{DataFile, Reader, Result, filter::ItemFilter, parallel, sort::sort_rows};

impl Reader {
    /// Returns the changes to `table` from `previous` to `self`, in key order. Files that both
    /// versions share are not read, and a missing table counts as empty.
    pub fn read_changes<R: Row + PartialEq>(
        &self,
        previous: &Self,
        table: Table<R>,
    ) -> Result<impl Iterator<Item = Change<R>> + use<R>> {
        self.read_item_changes(previous, table, None)
    }

    /// Like [`Self::read_changes`], but compares only the rows about `items`, if there are `Some`.
    pub fn read_item_changes<R: Row + PartialEq>(
        &self,
        previous: &Self,
        table: Table<R>,
        items: Option<&ItemIndex>,
    ) -> Result<impl Iterator<Item = Change<R>> + use<R>> {
        let item_columns = table.schema.item_columns();
        let filter = items.map(|items| ItemFilter::new(&item_columns, items.ids().to_vec()));
        let read_file = |reader: &Self, file: Option<&DataFile>| -> Result<Vec<R>> {
            reader.read_files(file.map_or(&[], std::slice::from_ref), filter.as_ref())
        };

        // Files at the same index usually have most rows in common. Those cancel out first, so that
        // neither version is ever in memory as a whole.
        let old_files = previous.list_unshared_files(self, table.name());
        let new_files = self.list_unshared_files(previous, table.name());
        let diff_file_pair = |index| {
            let mut old_rows = Ok(Vec::new());
            let mut new_rows = Ok(Vec::new());
            parallel::join(
                &mut || old_rows = read_file(previous, old_files.get(index)),
                &mut || new_rows = read_file(self, new_files.get(index)),
            );
            Ok(remove_common_rows([old_rows?, new_rows?]))
        };
        let pair_count = old_files.len().max(new_files.len());
        let differences: Vec<_> =
            (0..pair_count).into_par_iter().map(diff_file_pair).collect::<Result<_>>()?;

        let mut versions = [Vec::new(), Vec::new()];
        for difference in differences {
            versions.iter_mut().zip(difference).for_each(|(rows, new_rows)| rows.extend(new_rows));
        }
        versions.iter_mut().for_each(|rows| sort_rows(rows));
        Ok(Change::diff_sorted(versions, R::compare))
    }

    fn list_unshared_files(&self, other: &Self, table_name: &str) -> Vec<DataFile> {
        let other_files = other.get_files_or_empty(table_name);
        let files = self.get_files_or_empty(table_name).iter();
        files.filter(|file| !other_files.contains(file)).cloned().collect()
    }
}

/// Removes pairs of equal rows from the two `versions`. If both are sorted by key, none is left.
fn remove_common_rows<R: Row + PartialEq>(mut versions: [Vec<R>; 2]) -> [Vec<R>; 2] {
    let [old_rows, new_rows] = &mut versions;
    // The rows to keep are moved to the front.
    let mut kept_old_count = 0;
    let mut kept_new_count = 0;
    let mut old_index = 0;
    let mut new_index = 0;
    while let (Some(old_row), Some(new_row)) = (old_rows.get(old_index), new_rows.get(new_index)) {
        if old_row == new_row {
            old_index += 1;
            new_index += 1;
        } else if old_row.compare(new_row) == Ordering::Less {
            old_rows.swap(kept_old_count, old_index);
            kept_old_count += 1;
            old_index += 1;
        } else {
            new_rows.swap(kept_new_count, new_index);
            kept_new_count += 1;
            new_index += 1;
        }
    }
    old_rows.drain(kept_old_count..old_index);
    new_rows.drain(kept_new_count..new_index);
    versions.iter_mut().for_each(Vec::shrink_to_fit);
    versions
}

#[cfg(test)]
mod tests {
    use guru_schema::{ItemId, row};

    use super::*;
    use crate::tests::create_local_lake;

    row! {
        /// A value of an item.
        Measurement by (item_id) item_columns (item_id) {
            /// The key.
            item_id: ItemId,
            /// The value.
            value: i32,
        }
    }

    #[test]
    fn changes_match_diff_of_whole_tables_when_file_boundaries_shift() {
        let (_directory, lake) = create_local_lake();
        let table = Table::<Measurement>::new("measurements", 2, "");
        let mut rng = fastrand::Rng::with_seed(1);
        let versions = [0.9, 0.6].map(|share| {
            let mut ids = Vec::from_iter(0..300);
            ids.retain(|_| rng.f32() < share);
            let to_row = |id| Measurement { item_id: ItemId(id), value: rng.i32(0..2) };
            Vec::from_iter(ids.into_iter().map(to_row))
        });
        let [old_tables, new_tables] = versions.clone().map(|mut rows| {
            lake.reader([(table.name().into(), lake.write(table, &mut rows).unwrap())].into())
        });

        let mut expected = Vec::from_iter(Change::diff_sorted(versions, Row::compare));
        assert_eq!(Vec::from_iter(new_tables.read_changes(&old_tables, table).unwrap()), expected);

        let items: ItemIndex = (0..300).step_by(7).map(ItemId).collect();
        expected.retain(|change| items.contains(change.clone().into_row().item_id));
        let actual = new_tables.read_item_changes(&old_tables, table, Some(&items)).unwrap();
        assert_eq!(Vec::from_iter(actual), expected);
    }
}
