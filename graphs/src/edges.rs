//! Converts results indexed by item position to rows of an edge table.

use guru_schema::{ItemIndex, tables::Edge};
use guru_vectors::{Entry, SparseMatrix};
use rayon::prelude::*;

/// The number of adjacency lists in one parallel task.
const CHUNK_LIST_COUNT: usize = 2048;

/// Converts one adjacency list per item to deduplicated undirected edges, sorted by `(src, dst)`.
pub(crate) fn convert_to_edges(items: &ItemIndex, lists: Vec<Vec<Entry>>) -> Vec<Edge> {
    sort_entries(items, lists, |a, b| (a.min(b), a.max(b)))
}

/// Converts one adjacency list per item to an edge from that item per entry, sorted by `(src, dst)`.
pub(crate) fn convert_to_directed_edges(items: &ItemIndex, lists: Vec<Vec<Entry>>) -> Vec<Edge> {
    sort_entries(items, lists, |a, b| (a, b))
}

/// `orient` maps the ranks by id of a list's item and of an entry's item to those of `src` and `dst`.
fn sort_entries(
    items: &ItemIndex,
    lists: Vec<Vec<Entry>>,
    orient: impl Fn(u32, u32) -> (u32, u32) + Sync,
) -> Vec<Edge> {
    let sorted_items: ItemIndex = items.ids().iter().copied().collect();
    let ranks: Vec<u32> =
        items.ids().iter().filter_map(|&id| Some(sorted_items.position(id)? as u32)).collect();
    let (ranks, orient) = (&ranks, &orient);
    let chunks = lists.into_par_iter().zip(ranks).chunks(CHUNK_LIST_COUNT).map(|chunk| {
        chunk.into_iter().flat_map(move |(list, &rank)| {
            list.into_iter().map(move |entry| {
                let (src, dst) = orient(rank, ranks[entry.column as usize]);
                (src as usize, dst, entry.value)
            })
        })
    });
    let matrix = SparseMatrix::from_cell_chunks(items.len(), chunks);

    let sorted_ids = sorted_items.ids();
    let edges = sorted_ids.par_iter().enumerate().flat_map_iter(|(rank, &src)| {
        let duplicates = matrix.row(rank).chunk_by(|a, b| a.column == b.column);
        duplicates.map(move |entries| Edge {
            src,
            dst: sorted_ids[entries[0].column as usize],
            weight: entries[0].value,
        })
    });
    edges.collect()
}

/// Takes `edges` sorted by position in `items`, and returns them sorted by `(src, dst)`, with
/// `src < dst`.
pub(crate) fn sort_edges_by_id(items: &ItemIndex, mut edges: Vec<Edge>) -> Vec<Edge> {
    if items.ids().is_sorted() {
        return edges;
    }

    edges.par_iter_mut().for_each(|edge| {
        let Edge { src, dst, .. } = *edge;
        edge.src = src.min(dst);
        edge.dst = src.max(dst);
    });
    edges.par_sort_unstable_by_key(|edge| (i64::from(edge.src.0) << 32) + i64::from(edge.dst.0));
    edges
}
