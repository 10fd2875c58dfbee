//! Removing the erased users from the stage outputs of a snapshot.

use anyhow::{Context, Result};
use guru_lake::{Lake, Manifest, Snapshot, StageRecord, TableFiles};
use guru_schema::{
    Row, Table,
    tables::{self, KEYS, LABELS, REJECTS},
};

use super::UserFilter;

/// The names of a column that holds a user's id, and of one that holds a list of them.
const USER_COLUMNS: [&str; 2] = ["user_id", "user_ids"];

/// Returns the column of `table` that identifies users, if it has one.
pub(super) fn find_user_column(table: &TableFiles) -> Option<&str> {
    table.columns.iter().map(|(name, _)| name.as_str()).find(|name| USER_COLUMNS.contains(name))
}

/// Whether `stage` writes rows of users, so that its rejects may quote their keys.
pub(super) fn has_user_rows(stage: &StageRecord) -> bool {
    stage.outputs.values().any(|table| find_user_column(table).is_some())
}

/// Returns the manifest of `snapshot` without the erased users. The records keep their input
/// fingerprints, so the next run rebuilds exactly the stages that read an edited table.
pub(super) fn remove_erased_users(lake: &Lake, snapshot: Snapshot) -> Result<Manifest> {
    let filter = UserFilter::load(lake)?;
    let keys = snapshot.read(KEYS)?;
    let is_erased = filter.build_id_predicate(&keys);
    let mut manifest = snapshot.manifest;

    for stage in &mut manifest.stages {
        for (name, table) in &mut stage.outputs {
            let Some(column) = find_user_column(table) else { continue };
            let schema = tables::find_schema(name).with_context(|| {
                format!(
                    "cannot erase from table `{name}`, which this version of guru does not know"
                )
            })?;
            *table = lake.remove_ids(&schema, table, column, &is_erased)?;
        }
        edit_output(lake, stage, KEYS, |keys| filter.remove_keys(keys))?;
        if has_user_rows(stage) {
            edit_output(lake, stage, REJECTS, |rejects| filter.redact_rejects(rejects))?;
        }
        // A log's fingerprint is its row count, which new labels could restore.
        if let Some(fingerprint) = stage.inputs.get_mut(LABELS.name()) {
            *fingerprint = "erased".into();
        }
    }

    let mut stages = Vec::from_iter(&manifest.stages);
    stages.sort_by_key(|stage| &stage.name);
    let tables = TableFiles::merge_parts(stages.into_iter().flat_map(|stage| &stage.outputs))?;
    manifest.tables.extend(tables);
    Ok(manifest)
}

/// Applies `edit` to the part of `table` that `stage` wrote, if there is one.
fn edit_output<R: Row>(
    lake: &Lake,
    stage: &mut StageRecord,
    table: Table<R>,
    edit: impl FnOnce(&mut Vec<R>),
) -> Result<()> {
    if stage.outputs.contains_key(table.name()) {
        let mut rows = lake.reader(stage.outputs.clone()).read(table)?;
        edit(&mut rows);
        stage.outputs.insert(table.name().into(), lake.write(table, &mut rows)?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_column_that_names_users_is_a_known_one() {
        for schema in tables::list_schemas() {
            for column in (schema.columns)() {
                let is_known = USER_COLUMNS.contains(&column.name);
                assert_eq!(column.name.contains("user_id"), is_known, "{}", schema.name);
            }
        }
    }
}
