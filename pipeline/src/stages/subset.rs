//! The `ingest_subset` stage, for nested sets (GURU, section 7.3): statistics come from the whole
//! catalogue, while graphs cover only a subset of it.

use anyhow::{Result, ensure};
use guru_ingest::{pairs, settings::InputFile};
use guru_lake::Reader;
use guru_schema::{ItemIndex, Row, Table, tables::*};

use crate::{
    Config,
    scheduler::{Stage, StageContext, write_mode::Overwrite},
};

const STAGE_NAME: &str = "ingest_subset";

pub fn declare_stage(config: &Config) -> Stage<'_> {
    let Some(file) = &config.pipeline.subset else {
        return Stage::new(STAGE_NAME, |context| context.write(SUBSET, Vec::new(), Overwrite))
            .output(SUBSET);
    };
    Stage::new(STAGE_NAME, |context| ingest_subset(context, file))
        .input(CATALOGUE)
        .input(KEYS)
        .input_files([config.locate_input(file)])
        .output(SUBSET)
        .settings(file)
}

fn ingest_subset(context: &mut StageContext, file: &InputFile) -> Result<()> {
    let catalogue: ItemIndex =
        context.inputs.read(CATALOGUE)?.iter().map(|row| row.item_id).collect();
    let keys = context.inputs.read(KEYS)?;
    let mut items = Vec::new();
    for part in context.fetch_input(file)? {
        for (line, item) in pairs::read_items(&part, &keys)? {
            ensure!(
                catalogue.contains(item),
                "{part}, line {line}: item {item} is not in the catalogue; correct or remove the row"
            );
            items.push(item);
        }
    }
    ensure!(
        !items.is_empty(),
        "{} lists no item; add some, or remove the `subset` setting",
        file.file
    );

    let subset: ItemIndex = items.into_iter().collect();
    let rows = subset.ids().iter().map(|&item_id| ItemIdRow { item_id }).collect();
    context.write(SUBSET, rows, Overwrite)
}

/// Reads the rows of `table` for the items in [`SUBSET`], or all rows if that table is empty.
pub fn read_subset_rows<R: Row>(tables: &Reader, table: Table<R>) -> Result<Vec<R>> {
    let subset = tables.read(SUBSET)?;
    if subset.is_empty() {
        return Ok(tables.read(table)?);
    }
    Ok(tables.lookup(table, "item_id", subset.iter().map(|row| row.item_id))?)
}
