//! Replacing all rows of a table, which reuses the files whose rows are unchanged.

use std::ops::Range;

use arrow_array::RecordBatch;
use guru_schema::{Column, Row, Table};
use rayon::prelude::*;

use crate::{DataFile, Error, Lake, Result, TableFiles, decode::ParquetFile, sort::sort_rows};

/// The index ranges at which some stored rows occur among the new rows. `None` if one does not.
type MatchedRanges = Option<Vec<Range<usize>>>;
/// Locates a batch among the new rows, or returns a column that does not match the row type.
type MatchFn<'a> = dyn Fn(&RecordBatch) -> Result<MatchedRanges, &'static str> + Sync + 'a;

/// What a replacement does with each file of the base table.
struct ReplacementPlan {
    /// The files in which no row is changed or removed.
    reused_files: Vec<DataFile>,
    /// For each new row, whether one of `reused_files` already contains it.
    is_row_stored: Vec<bool>,
}

impl Lake {
    /// Stores `rows` as the next version of `base`. A file that loses no row is reused.
    pub fn replace_all_rows<R: Row + PartialEq>(
        &self,
        table: Table<R>,
        base: &TableFiles,
        mut rows: Vec<R>,
    ) -> Result<TableFiles> {
        sort_rows(&mut rows);
        let plan = self.plan_replacement(base, &R::columns(), rows.len(), &|batch| {
            let mut stored_rows = Vec::new();
            R::from_batch(batch, &mut stored_rows)?;
            Ok(find_subsequence(&stored_rows, &rows))
        })?;
        let mut is_row_stored = plan.is_row_stored.into_iter();
        rows.retain(|_| is_row_stored.next() == Some(false));
        self.add_rows(table, base, plan.reused_files, rows)
    }

    /// Reuses each file of `base` in which every row is also a new row.
    fn plan_replacement(
        &self,
        base: &TableFiles,
        columns: &[Column],
        new_row_count: usize,
        match_batch: &MatchFn<'_>,
    ) -> Result<ReplacementPlan> {
        let column_names: Vec<&str> = columns.iter().map(|column| column.name).collect();
        // `Err(None)` ends the search of a file at its first mismatch, as it is rewritten anyway.
        let match_row_group = |file: &ParquetFile, index| -> Result<Vec<_>, Option<Error>> {
            let mut ranges = Vec::new();
            for batch in file.read_row_group(index, &column_names, None)? {
                let batch_ranges =
                    match_batch(&batch).map_err(|name| file.build_column_error(name))?;
                ranges.extend(batch_ranges.ok_or(None)?);
            }
            Ok(ranges)
        };
        let match_file = |file: &DataFile| -> Result<MatchedRanges> {
            let file = ParquetFile::open(&self.store, file)?;
            let indices = (0..file.row_group_count()).into_par_iter();
            match indices.map(|index| match_row_group(&file, index)).collect::<Result<Vec<_>, _>>()
            {
                Ok(ranges) => Ok(Some(ranges.concat())),
                Err(None) => Ok(None),
                Err(Some(error)) => Err(error),
            }
        };
        let file_matches: Vec<_> = base.files.par_iter().map(match_file).collect::<Result<_>>()?;

        let mut plan =
            ReplacementPlan { reused_files: Vec::new(), is_row_stored: vec![false; new_row_count] };
        for (file, matched_ranges) in base.files.iter().zip(file_matches) {
            let Some(ranges) = matched_ranges else { continue };
            for range in ranges {
                plan.is_row_stored[range].fill(true);
            }
            plan.reused_files.push(file.clone());
        }
        Ok(plan)
    }
}

/// Locates every row of `subsequence` in `rows`. Both are sorted by key.
fn find_subsequence<R: Row + PartialEq>(mut subsequence: &[R], rows: &[R]) -> MatchedRanges {
    let mut ranges = Vec::<Range<usize>>::new();
    while let Some(next_row) = subsequence.first() {
        let start = match ranges.last() {
            Some(&Range { end, .. }) => {
                end + rows[end..].iter().position(|row| row.compare(next_row).is_ge())?
            }
            None => rows.partition_point(|row| row.compare(next_row).is_lt()),
        };
        let pairs = subsequence.iter().zip(&rows[start..]);
        let length = pairs.take_while(|(left, right)| left == right).count();
        if length == 0 {
            return None;
        }
        ranges.push(start..start + length);
        subsequence = &subsequence[length..];
    }
    Some(ranges)
}
