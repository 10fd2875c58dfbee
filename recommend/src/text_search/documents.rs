//! Converting items to their search terms, a chunk of the catalogue at a time.

use compact_str::CompactString;
use guru_lake::{Reader, Result};
use guru_schema::{ItemId, ItemIndex, ItemKeyed, Shard, item_schema::ItemSchema, tables::*};
use rayon::prelude::*;

use super::term_weights::DocumentBuilder;
use crate::store::read_item_rows;

/// The most items that are read and converted together, which bounds the memory for input rows.
const MAX_CHUNK_ITEM_COUNT: usize = 16 * 1024;
/// A smaller catalogue is split into this many chunks, for parallelism.
const MIN_CHUNK_COUNT: usize = 4;

/// One search term of one item.
#[derive(Clone, Copy, Default)]
pub(super) struct Posting {
    pub item: ItemId,
    /// An index into [`DocumentChunk::terms`].
    pub term_index: u32,
    pub weight: f32,
    pub origin: TermOrigin,
}

/// The search terms of some consecutive items.
pub(super) struct DocumentChunk {
    /// Sorted by id. An item may have no term.
    pub items: Vec<ItemId>,
    pub terms: Vec<CompactString>,
    /// Sorted by item.
    pub postings: Vec<Posting>,
}

impl DocumentChunk {
    /// Computes the terms of `items`, or of all items if it is `None`, in order of item. Only the
    /// chunks that `shard` owns are computed.
    pub fn read_all(
        tables: &Reader,
        items: Option<&ItemIndex>,
        item_schema: &ItemSchema,
        shard: Shard,
    ) -> Result<Vec<Self>> {
        let rows = read_item_rows(tables, ITEM_IDS, items)?;
        let chunk_size = rows.len().div_ceil(MIN_CHUNK_COUNT).clamp(1024, MAX_CHUNK_ITEM_COUNT);
        let read_chunk = |rows: &[ItemIdRow]| {
            Self::read(tables, &rows.iter().map(|row| row.item_id).collect(), item_schema)
        };
        let chunks = rows.par_chunks(chunk_size).with_max_len(1).enumerate();
        chunks.filter(|&(index, _)| shard.owns(index)).map(|(_, rows)| read_chunk(rows)).collect()
    }

    fn read(tables: &Reader, items: &ItemIndex, item_schema: &ItemSchema) -> Result<Self> {
        let titles = read_item_rows(tables, TITLES, Some(items))?;
        let facts = read_item_rows(tables, FACT_VALUES, Some(items))?;
        let topics = read_item_rows(tables, TOPICS, Some(items))?;
        let tokens = read_item_rows(tables, TOKENS, Some(items))?;
        let names = read_item_rows(tables, NAMES, Some(items))?;
        let mut facts = facts.as_slice();
        let mut topics = topics.as_slice();
        let mut tokens = tokens.as_slice();
        let mut names = names.as_slice();

        let mut builder = DocumentBuilder::new(item_schema);
        let mut postings = Vec::new();
        for title in &titles {
            let item = title.item_id;
            let item_topics = take_item_rows(&mut topics, item).first();
            builder.add_titles(title);
            builder.add_topics(item_topics.map_or(&[], |row| &row.topics));
            builder.add_facts(take_item_rows(&mut facts, item));
            builder.add_plot(
                take_item_rows(&mut tokens, item),
                take_item_rows(&mut names, item),
                item_topics.and_then(|row| row.terms.as_deref()).unwrap_or_default(),
            );
            builder.finish_item(item, &mut postings);
        }
        postings.shrink_to_fit();
        let items = titles.iter().map(|title| title.item_id).collect();
        Ok(Self { items, terms: builder.into_terms(), postings })
    }

    fn into_documents(self) -> Vec<SearchDocument> {
        let mut remaining_postings = self.postings.as_slice();
        let build_document = |&item_id: &ItemId| {
            let count =
                remaining_postings.iter().take_while(|posting| posting.item == item_id).count();
            let mut postings = remaining_postings.split_off(..count).unwrap_or_default().to_vec();
            let get_term = |posting: &Posting| &self.terms[posting.term_index as usize];
            postings.sort_unstable_by_key(get_term);
            SearchDocument {
                item_id,
                terms: postings.iter().map(|posting| get_term(posting).clone()).collect(),
                weights: postings.iter().map(|posting| posting.weight).collect(),
                origins: postings.iter().map(|posting| posting.origin).collect(),
            }
        };
        self.items.iter().map(build_document).collect()
    }
}

/// Returns the rows of `search_updates` for `items`, or for all items if it is `None`.
pub fn build_documents(
    tables: &Reader,
    items: Option<&ItemIndex>,
    item_schema: &ItemSchema,
) -> Result<Vec<SearchDocument>> {
    let chunks = DocumentChunk::read_all(tables, items, item_schema, Shard::SINGLE)?;
    Ok(chunks.into_par_iter().flat_map_iter(DocumentChunk::into_documents).collect())
}

/// Removes the leading `rows` that are about `item`, and returns them.
fn take_item_rows<'a, R: ItemKeyed>(rows: &mut &'a [R], item: ItemId) -> &'a [R] {
    let count = rows.iter().take_while(|row| row.item() == item).count();
    rows.split_off(..count).unwrap_or_default()
}
