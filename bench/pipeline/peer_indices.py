"""Peers of the graph stages for large catalogues, which use an index to skip most pairs."""

from pathlib import Path
from typing import Any, NamedTuple

import faiss
import numpy as np
import polars as pl
from numpy.typing import NDArray
from peer_graphs import (
    NEIGHBOR_COUNT,
    build_indicator_matrix,
    load_text_factors,
    select_knn_edges,
    to_undirected,
)
from peer_tables import FloatArray, Tables, scan_table
from scipy import sparse

IndexArray = NDArray[np.int64]

# The recall that guru guarantees, and so the lowest that the peer could be asked for.
MIN_RECALL = 0.95
RECALL_DEPTH = 20
SAMPLE_SIZE = 500


def build_ivf_index(vectors: FloatArray) -> Any:
    list_count = max(1, min(int(2 * np.sqrt(len(vectors))), len(vectors) // 40))
    index: Any = faiss.index_factory(
        vectors.shape[1], f"IVF{list_count},Flat", faiss.METRIC_INNER_PRODUCT
    )
    # The default training is slower, and does not improve recall.
    index.cp.max_points_per_centroid = 40
    index.cp.niter = 6
    index.train(vectors)
    index.add(vectors)
    return index


def tune_probe_count(lake: Path) -> tuple[int, float]:
    """Returns the fewest probes that reach `MIN_RECALL` on a sample, and their recall."""
    _, vectors = load_text_factors(lake)
    index = build_ivf_index(vectors)
    queries = vectors[:: max(1, len(vectors) // SAMPLE_SIZE)]
    # Every list starts with the query itself, which does not count.
    exact_lists = faiss.knn(queries, vectors, RECALL_DEPTH + 1, faiss.METRIC_INNER_PRODUCT)[1][
        :, 1:
    ]
    while True:
        found_lists = index.search(queries, RECALL_DEPTH + 1)[1]
        recall = float((exact_lists[:, :, None] == found_lists[:, None, :]).any(2).mean())
        if recall >= MIN_RECALL or index.nprobe >= index.nlist:
            return index.nprobe, recall
        index.nprobe += max(1, index.nprobe // 8)


def build_faiss_graph(lake: Path, probe_count: int) -> Tables:
    item_ids, vectors = load_text_factors(lake)
    index = build_ivf_index(vectors)
    index.nprobe = probe_count
    weights, neighbors = index.search(vectors, 2 * NEIGHBOR_COUNT + 1)
    return select_knn_edges(item_ids, neighbors[:, 1:], weights[:, 1:], reduce_hubness=True)


class Groups(NamedTuple):
    """The distinct combinations of genres, year and MPAA rating, sorted by genres."""

    genre_set_ids: IndexArray
    # Indexed by two genre set ids.
    genre_scores: FloatArray
    # A combination of year and MPAA rating.
    scale_ids: IndexArray
    # Indexed by two scale ids.
    scale_scores: FloatArray

    def score(self, groups: IndexArray, other_groups: IndexArray) -> FloatArray:
        """Returns the sum of the three terms, for each pair that the arguments broadcast to."""
        scores: FloatArray = (
            self.genre_scores[self.genre_set_ids[groups], self.genre_set_ids[other_groups]]
            + self.scale_scores[self.scale_ids[groups], self.scale_ids[other_groups]]
        )
        return scores


def group_items(terms: dict[str, pl.DataFrame], item_count: int) -> tuple[Groups, IndexArray]:
    """Returns the groups, and the group of each item."""
    genres = build_indicator_matrix(terms["genres"], item_count)
    genre_bits = 1 << np.arange(genres.shape[1])
    masks, genre_set_ids = np.unique(genres.astype(np.int64) @ genre_bits, return_inverse=True)
    unions = np.maximum(np.bitwise_count(masks[:, None] | masks), 1)
    genre_scores = np.bitwise_count(masks[:, None] & masks) / unions.astype(np.float32) / 4

    # A point is `year + mpaa * 1j`. A missing value is negative.
    points = np.full(item_count, -1 - 1j)
    points.real[terms["year"]["row"]] = terms["year"]["position"]
    points.imag[terms["mpaa"]["row"]] = terms["mpaa"]["position"]
    points, scale_ids = np.unique(points, return_inverse=True)
    scale_scores = np.zeros((len(points), len(points)), np.float32)
    for positions, window in [(points.real, 10), (points.imag, 2)]:
        proximity = np.maximum(1 - np.abs(positions[:, None] - positions) / window, 0)
        scale_scores += proximity * np.outer(positions >= 0, positions >= 0) / 4

    keys, item_groups = np.unique(genre_set_ids * len(points) + scale_ids, return_inverse=True)
    return Groups(keys // len(points), genre_scores, keys % len(points), scale_scores), item_groups


def find_group_neighbors(groups: Groups, item_groups: IndexArray) -> tuple[IndexArray, FloatArray]:
    """Returns the best items for each group, and their scores without the people term."""
    list_length = NEIGHBOR_COUNT + 1
    items_by_group = np.argsort(item_groups, kind="stable")
    sizes = np.bincount(item_groups)
    item_offsets = sizes.cumsum() - sizes
    group_offsets = np.searchsorted(groups.genre_set_ids, np.arange(len(groups.genre_scores) + 1))
    max_scale_scores = groups.scale_scores.diagonal()[groups.scale_ids]

    neighbors = np.zeros((len(sizes), list_length), np.int64)
    scores = np.zeros(neighbors.shape, np.float32)
    for genre_set_id, set_scores in enumerate(groups.genre_scores):
        genre_scores = set_scores[groups.genre_set_ids]
        queries = np.arange(group_offsets[genre_set_id], group_offsets[genre_set_id + 1])
        # Widens the candidates until no other group can outscore a query's last neighbor.
        for min_genre_score in (0.16, 0.12, 0.06, 0.0):
            candidates = np.flatnonzero(genre_scores >= min_genre_score)
            if not len(queries) or sizes[candidates].sum() < list_length:
                continue
            block = groups.scale_scores[groups.scale_ids[queries]][:, groups.scale_ids[candidates]]
            block += genre_scores[candidates]
            depth = min(list_length, len(candidates))
            top = np.argpartition(-block, depth - 1)[:, :depth]
            top = np.take_along_axis(top, np.argsort(-np.take_along_axis(block, top, 1)), 1)

            # Expands each row of groups to its first `list_length` items.
            ends = np.minimum(sizes[candidates[top]].cumsum(1), list_length)
            counts = np.diff(ends, prepend=0)
            starts = np.repeat(item_offsets[candidates[top]] - ends + counts, counts.ravel())
            neighbors[queries] = items_by_group[
                starts.reshape(-1, list_length) + np.arange(list_length)
            ]
            top_scores = np.take_along_axis(block, top, 1)
            scores[queries] = np.repeat(top_scores, counts.ravel()).reshape(-1, list_length)

            max_other_score = set_scores[set_scores < min_genre_score].max(initial=0)
            queries = queries[scores[queries, -1] < max_other_score + max_scale_scores[queries]]
    return neighbors, scores


def build_grouped_provenance_graph(lake: Path) -> Tables:
    """Finds exact neighbors among groups of equal films, then adds the pairs that share people.

    The members of a group break ties alike, which is cheaper than guru's hash of each pair.
    """
    row_index = pl.col("item_id").rank("dense") - 1
    features = scan_table(lake, "provenance_features").with_columns(row=row_index).collect()
    item_ids = features["item_id"].unique().sort().to_numpy()
    terms = {key[0]: rows for key, rows in features.partition_by("term", as_dict=True).items()}
    groups, item_groups = group_items(terms, len(item_ids))
    neighbors, scores = find_group_neighbors(groups, item_groups)

    people = build_indicator_matrix(terms["people"], len(item_ids))
    people_counts = people.sum(1)
    overlap = sparse.coo_array(people @ people.T)
    unions = people_counts[overlap.row] + people_counts[overlap.col] - overlap.data
    weights = groups.score(item_groups[overlap.row], item_groups[overlap.col])
    weights += overlap.data / unions / 4
    is_candidate = weights >= scores[:, -1][item_groups[overlap.row]]

    rows = [np.repeat(np.arange(len(item_ids)), neighbors.shape[1]), overlap.row[is_candidate]]
    columns = [neighbors[item_groups].ravel(), overlap.col[is_candidate]]
    candidates = pl.LazyFrame(
        {
            "src": item_ids[np.concatenate(rows)],
            "dst": item_ids[np.concatenate(columns)],
            "weight": np.concatenate([scores[item_groups].ravel(), weights[is_candidate]]),
        }
    )
    edges = (
        candidates.filter(pl.col("src") != pl.col("dst"), pl.col("weight") > 0)
        .group_by("src", "dst")
        .max()
        .filter(pl.col("weight").rank("ordinal", descending=True).over("src") <= NEIGHBOR_COUNT)
    )
    return [to_undirected(edges)]
