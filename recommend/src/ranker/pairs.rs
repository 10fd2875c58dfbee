//! The item pairs that are being scored, and the dot products of their vectors.

use std::{ops::Range, ptr};

use guru_vectors::Entry;

use super::{
    columns::Columns,
    item_vectors::{ItemVectors, RangeScan, fill_sparse_list},
};

/// One row of pairs: a query item against some columns. A worker reuses it from row to row.
pub(super) struct PairRow<'a> {
    /// The query items that share the `scans`.
    batch: Vec<usize>,
    /// The position of the query item in `batch`.
    row: usize,
    columns: Columns,
    scans: Vec<(&'a ItemVectors, RangeScan<'a>)>,
    /// The products of this row that are already known.
    known_products: Vec<(&'a ItemVectors, Vec<f32>)>,
    scratch: Vec<f32>,
}

impl<'a> PairRow<'a> {
    /// Prepares to compare `batch`, which has at most [`guru_vectors::LANES`] items, with ranges.
    pub fn for_batch(batch: &[usize]) -> Self {
        Self {
            batch: batch.to_vec(),
            row: 0,
            columns: Columns::Range(0..0),
            scans: Vec::new(),
            known_products: Vec::new(),
            scratch: Vec::new(),
        }
    }

    /// Prepares to compare single items with lists.
    pub fn for_lists() -> Self {
        Self::for_batch(&[0])
    }

    /// Selects the item number `row` of the batch and the items in `range`, which must follow the
    /// previous range of that row.
    pub fn select_range(&mut self, row: usize, range: Range<usize>) {
        self.row = row;
        self.columns = Columns::Range(range);
        self.known_products.clear();
    }

    /// Selects the item at `item_index` and `other_indices`.
    pub fn select_list(&mut self, item_index: usize, other_indices: Vec<u32>) {
        self.batch[0] = item_index;
        self.columns = Columns::List(other_indices);
        self.known_products.clear();
    }

    #[inline]
    pub fn item_index(&self) -> usize {
        self.batch[self.row]
    }

    #[inline]
    pub fn columns(&self) -> &Columns {
        &self.columns
    }

    /// Records the `products` of `vectors` for this row, so that they are not computed.
    pub fn set_products(&mut self, vectors: &'a ItemVectors, products: Vec<f32>) {
        self.known_products.push((vectors, products));
    }

    /// Computes and records the products of the sparse `vectors`, given each column's row of them.
    pub fn set_row_products(&mut self, vectors: &'a ItemVectors, other_rows: &[&[Entry]]) {
        let rows = vectors.get_sparse_rows().expect("`vectors` is sparse");
        let mut products = vec![0.0; other_rows.len()];
        fill_sparse_list(rows, self.item_index(), other_rows, &mut self.scratch, &mut products);
        self.set_products(vectors, products);
    }

    /// Returns the products of `vectors`, if they are known.
    pub fn get_products(&self, vectors: &ItemVectors) -> Option<&[f32]> {
        let entry = self.known_products.iter().find(|(other, _)| ptr::eq(*other, vectors));
        entry.map(|(_, products)| products.as_slice())
    }

    /// Makes the products of `vectors` known, because several signals use them.
    pub fn load_products(&mut self, vectors: &'a ItemVectors) {
        if self.get_products(vectors).is_none() {
            let mut products = vec![0.0; self.columns.len()];
            self.fill_products(vectors, &mut products);
            self.set_products(vectors, products);
        }
    }

    /// Overwrites `products` with those of `vectors`. Unless they are known, this may be called once
    /// for each row and range.
    pub fn fill_products(&mut self, vectors: &'a ItemVectors, products: &mut [f32]) {
        if let Some(known_products) = self.get_products(vectors) {
            return products.copy_from_slice(known_products);
        }
        match &self.columns {
            Columns::List(other_indices) => {
                let item_index = self.batch[self.row];
                vectors.fill_list_products(item_index, other_indices, &mut self.scratch, products);
            }
            Columns::Range(range) => {
                let position = self.scans.iter().position(|(other, _)| ptr::eq(*other, vectors));
                let position = position.unwrap_or_else(|| {
                    self.scans.push((vectors, RangeScan::new(vectors, &self.batch)));
                    self.scans.len() - 1
                });
                self.scans[position].1.fill_products(self.row, range, products);
            }
        }
    }
}
