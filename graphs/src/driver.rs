//! Full, incremental and sharded graph builds.
//!
//! A full build reports about one step per item to `on_progress`, and an update one per dirty item.
//! After an error from the callback a build starts no further tasks, and returns that error.

use guru_schema::{
    Cancelled, ItemIndex, ProgressCallback, Shard,
    tables::{Edge, Neighbourhood},
};

use crate::{
    PruningConfig, Scope, SearchPlan, Similarity, edges::convert_to_directed_edges,
    neighbours::build_neighbour_graph, similarity::BlockScan,
    threshold::collect_edges_above_threshold, top_k::TopKCollector,
};

/// A graph, or the updated part of one.
#[derive(Debug)]
pub struct GraphOutput {
    /// The edges, sorted by `(src, dst)`.
    pub edges: Vec<Edge>,
    /// Each item's neighbour thresholds. It is empty if [`PruningConfig::neighbours`] is 0.
    pub neighbourhoods: Vec<Neighbourhood>,
}

/// Receives a sorted prefix of the edges during a build, and may remove them to bound memory use.
pub(crate) type FlushCallback<'a> = &'a mut (dyn FnMut(&mut Vec<Edge>) + Send);

/// The result of [`search_graph`].
pub struct Candidates<'a> {
    config: PruningConfig,
    plan: &'a SearchPlan,
    pairs: CandidatePairs<'a>,
}

enum CandidatePairs<'a> {
    /// The edges themselves, if [`PruningConfig::neighbours`] is 0.
    Edges(Vec<Edge>),
    TopK(TopKCollector<'a>),
}

/// Finds the candidate edges in `shard`.
/// `flush_edges` may be called with a sorted prefix of the final edges; any that it removes are
/// omitted from the result.
pub fn search_graph<'a>(
    similarity: &'a dyn Similarity,
    config: PruningConfig,
    (shard, plan): (Shard, &'a SearchPlan),
    on_progress: ProgressCallback,
    flush_edges: FlushCallback,
) -> Result<Candidates<'a>, Cancelled> {
    let scope = Scope::Shard(shard, plan);
    let pairs = if config.neighbours == 0 {
        let scan = BlockScan::new(similarity, scope);
        CandidatePairs::Edges(collect_edges_above_threshold(
            &scan,
            config,
            on_progress,
            flush_edges,
        )?)
    } else {
        let items = similarity.items();
        let collector = TopKCollector::new(items, config, |position| {
            plan.find_floor(items.id(position), config)
        });
        similarity.collect_candidates(scope, &collector, on_progress)?;
        CandidatePairs::TopK(collector)
    };
    Ok(Candidates { config, plan, pairs })
}

impl Candidates<'_> {
    /// Builds the graph from the candidates of [`Shard::SINGLE`].
    pub fn into_graph(self) -> GraphOutput {
        match self.pairs {
            CandidatePairs::Edges(edges) => GraphOutput { edges, neighbourhoods: Vec::new() },
            CandidatePairs::TopK(collector) => {
                build_neighbour_graph(collector, self.config, self.plan, |_| None)
            }
        }
    }

    /// Returns a shard's rows, sorted by `(src, dst)`. If [`PruningConfig::neighbours`] is 0 they are
    /// final edges. Otherwise `dst` is a candidate neighbour of `src`, and `weight` is its raw score:
    /// see [`ShardMerger`](crate::ShardMerger).
    pub fn into_shard_edges(self) -> Vec<Edge> {
        match self.pairs {
            CandidatePairs::Edges(edges) => edges,
            CandidatePairs::TopK(collector) => {
                convert_to_directed_edges(collector.items(), collector.into_top_lists())
            }
        }
    }
}

/// Computes the edges incident to `dirty_items`, which must precede all other items in
/// `similarity.items()`. Dirty items select their neighbours again; the others apply the thresholds
/// in `previous_neighbourhoods`.
pub fn update_graph(
    similarity: &dyn Similarity,
    config: PruningConfig,
    dirty_items: &ItemIndex,
    previous_neighbourhoods: Vec<Neighbourhood>,
    on_progress: ProgressCallback,
) -> Result<GraphOutput, Cancelled> {
    let items = similarity.items();
    let dirty_count = items.ids().partition_point(|&item_id| dirty_items.contains(item_id));
    let scope = Scope::LeadingItems(dirty_count);
    if config.neighbours == 0 {
        let scan = BlockScan::new(similarity, scope);
        let edges = collect_edges_above_threshold(&scan, config, on_progress, &mut |_| {})?;
        return Ok(GraphOutput { edges, neighbourhoods: Vec::new() });
    }

    let mut fixed_neighbourhoods = vec![None; items.len()];
    for neighbourhood in previous_neighbourhoods {
        if let Some(position) = items.position(neighbourhood.item_id)
            && position >= dirty_count
        {
            fixed_neighbourhoods[position] = Some(neighbourhood);
        }
    }
    let get_fixed = |position: usize| fixed_neighbourhoods[position];
    let collector = TopKCollector::new(items, config, |position| Some(get_fixed(position)?.floor));
    similarity.collect_candidates(scope, &collector, on_progress)?;
    Ok(build_neighbour_graph(collector, config, &SearchPlan::default(), get_fixed))
}
