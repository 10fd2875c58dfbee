//! What a stage implements so that it can be computed in shards.

use anyhow::{Context, Result};
use guru_lake::{Lake, MergedRows, TableFiles};
use guru_schema::{Row, Shard, Table, row};
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    cpu_timer::CpuTimer,
    scheduler::{StageContext, Tables, write_mode::Overwrite},
};

/// A full build in three steps, which run in different processes. Together they must write the
/// same rows as the stage's build function. In each, `context.inputs` has the stage's inputs.
///
/// The implementing type holds all of the stage's settings, since a worker has no configuration.
pub trait ShardedStage {
    /// Runs once, and computes what every shard needs. The other steps can read the tables that it
    /// writes, and its `context.notes` become those of the stage.
    fn plan_shards(&self, _context: &mut StageContext) -> Result<()> {
        Ok(())
    }

    /// Writes the partial results of `shard`.
    fn build_shard(&self, context: &mut StageContext, shard: Shard) -> Result<()>;

    /// Writes the stage's outputs, if possible without holding all of their rows in memory.
    fn merge_shards(&self, context: &mut StageContext, shards: &ShardOutputs) -> Result<()>;
}

/// The tables that each shard of a plan wrote.
pub struct ShardOutputs<'a> {
    pub(super) lake: &'a Lake,
    pub(super) tables_by_shard: Vec<Tables>,
}

impl ShardOutputs<'_> {
    /// Passes every shard's rows of `table` to `consume`, as one stream in key order.
    pub fn scan<R: Row, T>(
        &self,
        table: Table<R>,
        consume: impl FnOnce(&mut MergedRows<R>) -> Result<T>,
    ) -> Result<T> {
        self.lake.scan_runs(&self.list_runs(table.name())?, consume)?
    }

    /// Writes every shard's rows of `table` as the stage's output.
    pub fn concatenate<R: Row>(&self, context: &mut StageContext, table: Table<R>) -> Result<()> {
        context.set_output(table, self.lake.merge_runs(table, &self.list_runs(table.name())?)?);
        Ok(())
    }

    /// Makes the first shard's `table`, which all shards write alike, the stage's output.
    pub fn copy_first<R: Row>(&self, context: &mut StageContext, table: Table<R>) -> Result<()> {
        context.set_output(table, self.list_runs(table.name())?.swap_remove(0));
        Ok(())
    }

    fn list_runs(&self, table_name: &str) -> Result<Vec<TableFiles>> {
        let runs = self.tables_by_shard.iter().map(|tables| tables.get(table_name).cloned());
        let runs: Option<_> = runs.collect();
        runs.with_context(|| format!("a shard did not write table `{table_name}`"))
    }
}

row! {
    /// A part of the serialised value of [`StageContext::write_shard_plan`].
    PlanChunk by (index) {
        /// The position of the part, starting at 0.
        index: i32,
        /// Its bytes, as little-endian words. The last word is padded with zeros.
        words: Vec<i64>,
    }
}

/// No snapshot lists this table, so garbage collection deletes its files.
pub(crate) const SHARD_PLANS: Table<PlanChunk> = Table::new("shard_plans", 1, "");
const CHUNK_WORD_COUNT: usize = 128 * 1024;

impl StageContext<'_> {
    /// In [`ShardedStage::plan_shards`], stores `plan` for the other steps.
    pub fn write_shard_plan(&mut self, plan: &impl Serialize) -> Result<()> {
        let mut bytes = postcard::to_vec(plan)?;
        bytes.resize(bytes.len().next_multiple_of(size_of::<i64>()), 0);
        let chunks = bytes.as_chunks().0.chunks(CHUNK_WORD_COUNT).zip(0..);
        let rows = chunks.map(|(words, index)| PlanChunk {
            index,
            words: words.iter().copied().map(i64::from_le_bytes).collect(),
        });
        self.write(SHARD_PLANS, rows.collect(), Overwrite)
    }

    /// Reads the value of [`Self::write_shard_plan`].
    pub fn read_shard_plan<T: DeserializeOwned>(&self) -> Result<T> {
        let words = self.inputs.read(SHARD_PLANS)?.into_iter().flat_map(|chunk| chunk.words);
        let bytes: Vec<u8> = words.flat_map(i64::to_le_bytes).collect();
        Ok(postcard::from_bytes(&bytes)?)
    }

    /// In a stage's build function, runs the `work` that shards would divide among them, and adds
    /// its CPU time to the stage's `shardable_cpu_seconds`.
    pub fn run_shard_work<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let timer = CpuTimer::start();
        let result = work(self);
        self.shardable_cpu_seconds += timer.elapsed_seconds();
        result
    }
}

#[cfg(test)]
mod tests {
    use guru_lake::Location;

    use super::*;

    #[test]
    fn plan_of_several_chunks_is_read_back_exactly() {
        let directory = tempfile::tempdir().unwrap();
        let lake = Lake::create(Location::Local(directory.path().join("lake"))).unwrap();
        let values = (0..3 * CHUNK_WORD_COUNT).map(|index| index as f32 / 7.0);
        let plan = (Vec::from_iter(values), f32::NEG_INFINITY, Some(3_u8));

        let mut context = StageContext::new(&lake, Tables::new());
        context.write_shard_plan(&plan).unwrap();
        assert_eq!(context.count_output_rows(SHARD_PLANS), 2);
        let context = StageContext::new(&lake, context.into_outputs());
        assert_eq!(context.read_shard_plan::<(Vec<f32>, f32, Option<u8>)>().unwrap(), plan);
    }
}
