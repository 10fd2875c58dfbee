//! Streams lists to `similar` and `similar_reserve`, so that neither table is ever in memory.

use anyhow::Result;
use guru_lake::TableWriter;
use guru_recommend::ranker::SimilarList;
use guru_schema::{ItemId, ItemIndex, tables::*};

use crate::{scheduler::StageContext, stages::omissions::write_list_omissions};

pub struct ListWriter<'a> {
    neighbour_count: usize,
    /// Whether later builds may be incremental.
    has_reserve: bool,
    list_writer: TableWriter<'a, Similar>,
    reserve_writer: TableWriter<'a, Similar>,
    pending_rows: Vec<Similar>,
    pending_reserve_rows: Vec<Similar>,
    listed_items: Vec<ItemId>,
}

impl<'a> ListWriter<'a> {
    pub fn new(context: &StageContext<'a>, neighbour_count: usize) -> Result<Self> {
        Ok(Self {
            neighbour_count,
            has_reserve: !context.inputs.read(BASIS)?.is_empty(),
            list_writer: TableWriter::new(context.lake, SIMILAR),
            reserve_writer: TableWriter::new(context.lake, SIMILAR_RESERVE),
            pending_rows: Vec::new(),
            pending_reserve_rows: Vec::new(),
            listed_items: Vec::new(),
        })
    }

    /// Appends `lists`, which continue the order of item ids.
    pub fn add_lists(&mut self, lists: Vec<SimilarList>) {
        for list in lists {
            let (rows, reserve_rows) = list.split_at(self.neighbour_count.min(list.len()));
            self.listed_items.extend(rows.first().map(|row| row.item_id));
            self.pending_rows.extend_from_slice(rows);
            self.list_writer.flush_full_files(&mut self.pending_rows);
            if self.has_reserve {
                self.pending_reserve_rows.extend_from_slice(reserve_rows);
                self.reserve_writer.flush_full_files(&mut self.pending_reserve_rows);
            }
        }
    }

    /// Sets the stage's outputs. An item that `is_covered` and has no list gets a row in `omissions`.
    pub fn finish(
        self,
        context: &mut StageContext,
        is_covered: impl Fn(ItemId) -> bool,
    ) -> Result<()> {
        context.set_output(SIMILAR, self.list_writer.finish(self.pending_rows, |_| {})?);
        let reserve_files = self.reserve_writer.finish(self.pending_reserve_rows, |_| {})?;
        context.set_output(SIMILAR_RESERVE, reserve_files);
        let listed_items: ItemIndex = self.listed_items.into_iter().collect();
        write_list_omissions(context, |item| is_covered(item) && !listed_items.contains(item))
    }
}
