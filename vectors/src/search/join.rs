//! A similarity self-join of dense rows, which compares each row with the clusters that it probes.

use std::cmp::Ordering;

use guru_schema::{Cancelled, ProgressCallback, Shard};
use rayon::prelude::*;

use super::{
    JoinPlan, PackedRows, PairSink, QuantisedMatrix,
    filter::EstimateFilter,
    kmeans::{Centroids, group_rows},
    partition::Partition,
};
use crate::DenseMatrix;

/// The number of query rows that visit all clusters together. Their vectors stay in the L3 cache.
const BATCH_ROWS: usize = 1 << 15;

/// The number of query rows whose probes one task lists.
const PROBE_CHUNK_ROWS: usize = 1 << 12;

/// The number of rows that [`join_leading_rows`] packs together. Their codes stay in the L1 cache.
const PARTITION_ROWS: usize = 256;

/// Pushes to `sink`, once, each pair in which either row probes the cluster of the other. Clusters are
/// divided among the shards. `on_progress` receives one step per row.
pub fn join_rows(
    vectors: &DenseMatrix,
    plan: &JoinPlan,
    shard: Shard,
    sink: &impl PairSink,
    on_progress: ProgressCallback,
) -> Result<(), Cancelled> {
    let codes = &QuantisedMatrix::new(vectors);
    let centroids = plan.load_centroids(codes, vectors.column_count());
    let members = group_rows(&plan.assignments, centroids.count());
    let clusters: Vec<u32> =
        (0..members.len() as u32).filter(|&cluster| shard.owns(cluster as usize)).collect();
    let packed_centroids = centroids.pack(&clusters);
    let partitions: Vec<Partition> = clusters
        .par_iter()
        .map(|&cluster| Partition::new(vectors, codes, &members[cluster as usize]))
        .collect();

    // The members of a cluster probe similar clusters, so in this order a batch visits fewer.
    for batch in members.concat().chunks(BATCH_ROWS) {
        let queries_by_chunk: Vec<Vec<Vec<u32>>> = batch
            .par_chunks(PROBE_CHUNK_ROWS)
            .map(|rows| list_probing_rows(codes, &packed_centroids, plan, rows))
            .collect();
        partitions.par_iter().enumerate().with_max_len(8).for_each(|(index, partition)| {
            let lists = queries_by_chunk.iter().map(|queries| queries[index].as_slice());
            let queries = Vec::from_iter(lists).concat();
            visit_cluster(clusters[index], partition, &queries, (plan, &centroids), sink);
        });
        on_progress(batch.len())?;
    }
    Ok(())
}

/// Compares `queries`, which are sorted by cluster, with the members of `cluster`. If both rows of a
/// pair probe the other's cluster, only the row with the lower `(cluster, row)` acts as the query.
fn visit_cluster(
    cluster: u32,
    partition: &Partition,
    queries: &[u32],
    (plan, centroids): (&JoinPlan, &Centroids),
    sink: &impl PairSink,
) {
    if queries.is_empty() {
        return;
    }
    let mut higher_clusters: Vec<u32> = queries
        .iter()
        .map(|&query| plan.assignments[query as usize])
        .filter(|&query_cluster| query_cluster > cluster)
        .collect();
    higher_clusters.dedup();
    let mut min_affinities: Vec<i16> =
        partition.members.iter().map(|&member| plan.min_affinities[member as usize]).collect();
    min_affinities.resize(partition.packed_members.padded_row_count(), i16::MAX);
    let masks =
        centroids.list_probing_masks(&partition.packed_members, &min_affinities, &higher_clusters);

    let mut mask_index = 0;
    partition.push_matches(queries, sink, |query, excluded_members| {
        let query_cluster = plan.assignments[query];
        match query_cluster.cmp(&cluster) {
            Ordering::Less => excluded_members.fill(0),
            Ordering::Equal => partition.exclude_members_up_to(query, excluded_members),
            Ordering::Greater => {
                mask_index += usize::from(higher_clusters[mask_index] != query_cluster);
                let word_count = excluded_members.len();
                excluded_members.copy_from_slice(&masks[mask_index * word_count..][..word_count]);
            }
        }
    });
}

/// Pushes to `sink`, once, each pair that includes one of the first `query_count` rows. It needs no
/// plan, because it estimates all of those pairs. `on_progress` receives one step per query row.
pub fn join_leading_rows(
    vectors: &DenseMatrix,
    query_count: usize,
    sink: &impl PairSink,
    on_progress: ProgressCallback,
) -> Result<(), Cancelled> {
    let codes = &QuantisedMatrix::new(vectors);
    let rows: Vec<u32> = (0..vectors.row_count() as u32).collect();
    let partitions: Vec<Partition> =
        rows.par_chunks(PARTITION_ROWS).map(|rows| Partition::new(vectors, codes, rows)).collect();
    for queries in rows[..query_count].chunks(PROBE_CHUNK_ROWS) {
        partitions.par_iter().for_each(|partition| {
            partition.push_matches(queries, sink, |query, excluded_members| {
                partition.exclude_members_up_to(query, excluded_members);
            });
        });
        on_progress(queries.len())?;
    }
    Ok(())
}

/// Returns, for each packed centroid, those of `rows` that probe its cluster.
fn list_probing_rows(
    codes: &QuantisedMatrix,
    packed_centroids: &PackedRows,
    plan: &JoinPlan,
    rows: &[u32],
) -> Vec<Vec<u32>> {
    let mut filter = EstimateFilter::new(packed_centroids.padded_row_count());
    let mut probing_rows = vec![Vec::new(); packed_centroids.padded_row_count()];
    packed_centroids.scan(codes, rows, |row, affinities| {
        for &index in filter.find_matches(affinities, plan.min_affinities[row] - 1) {
            probing_rows[index as usize].push(row as u32);
        }
    });
    probing_rows
}
