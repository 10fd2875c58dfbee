"""Peers of the graph stages that score every pair, or every pair that shares a column."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import similaripy
from numpy.typing import NDArray
from peer_tables import FloatArray, IdArray, Tables, scan_table
from scipy import sparse
from threadpoolctl import threadpool_limits

# Takes `rows` and `first_column`, and returns `similarity_matrix[rows, first_column:]`.
BlockScorer = Callable[[slice, int], FloatArray]

THREAD_COUNT = pl.thread_pool_size()
NEIGHBOR_COUNT = 60
BLOCK_ROW_COUNT = 128


def build_item_matrix(
    item_ids: IdArray, columns: IdArray, values: FloatArray
) -> tuple[IdArray, sparse.csr_array]:
    """Returns the sorted distinct `item_ids`, and a matrix with an L2-normalized row for each."""
    is_present = np.bincount(item_ids) > 0
    row_indices = (is_present.cumsum() - 1).astype(np.int32)
    matrix = sparse.csr_array((values, (row_indices[item_ids], columns)))
    norms = np.sqrt(np.add.reduceat(np.square(matrix.data), matrix.indptr[:-1]))
    matrix.data /= np.repeat(np.maximum(norms, 1e-30), np.diff(matrix.indptr))
    return np.flatnonzero(is_present).astype(np.int32), matrix


def load_tf_idf(lake: Path) -> tuple[IdArray, sparse.csr_array]:
    features = scan_table(lake, "text_features").collect()
    token_ids = features["token"].cast(pl.Categorical).to_physical().cast(pl.Int32).to_numpy()
    return build_item_matrix(
        features["item_id"].to_numpy(), token_ids, features["weight"].to_numpy()
    )


def load_residuals(lake: Path, min_rating_count: int) -> tuple[IdArray, sparse.csr_array]:
    """Returns the item-by-user matrix of ratings minus the global mean and both biases."""
    ratings = scan_table(lake, "ratings").select("user_id", "item_id", "rating").collect()
    items = scan_table(lake, "item_biases").filter(pl.col("ratings") >= min_rating_count)
    residual = pl.col("rating") - ratings["rating"].mean() - pl.col("bias") - pl.col("bias_right")
    residuals = (
        ratings.lazy()
        .join(items.select("item_id", "bias"), on="item_id", maintain_order="left")
        .join(scan_table(lake, "user_biases"), on="user_id", maintain_order="left")
        .select("item_id", "user_id", residual=residual.cast(pl.Float32))
        .collect()
    )
    return build_item_matrix(
        residuals["item_id"].to_numpy(),
        residuals["user_id"].to_numpy(),
        residuals["residual"].to_numpy(),
    )


def build_dot_product_scorer(matrix: sparse.csr_array) -> BlockScorer:
    """Multiplies the frequent columns of `matrix` with BLAS, and the others with SciPy."""
    is_frequent = np.bincount(matrix.indices, minlength=matrix.shape[1]) > matrix.shape[0] / 40
    dense_columns = matrix[:, is_frequent].toarray()
    sparse_columns = matrix[:, ~is_frequent]
    sparse_transpose = sparse_columns.T.tocsr()

    def score_block(rows: slice, first_column: int) -> FloatArray:
        scores: FloatArray = dense_columns[rows] @ dense_columns[first_column:].T
        if sparse_columns.nnz:
            scores += (sparse_columns[rows] @ sparse_transpose).toarray()[:, first_column:]
        return scores

    return score_block


def map_row_blocks(row_count: int, process_block: Callable[[slice], pl.DataFrame]) -> pl.LazyFrame:
    """Runs `process_block` in a thread pool. NumPy and SciPy release the GIL, so it scales."""
    blocks = [
        slice(start, min(start + BLOCK_ROW_COUNT, row_count))
        for start in range(0, row_count, BLOCK_ROW_COUNT)
    ]
    with threadpool_limits(1), ThreadPoolExecutor(THREAD_COUNT) as pool:
        return pl.concat(pool.map(process_block, blocks), rechunk=False).lazy()


def build_threshold_graph(item_ids: IdArray, score_block: BlockScorer, threshold: float) -> Tables:
    """Returns every pair with a score >= `threshold`. Computes only the upper triangle."""

    def select_edges(rows: slice) -> pl.DataFrame:
        scores = score_block(rows, rows.start)
        row_count, column_count = scores.shape
        mask = scores >= np.float32(threshold * (1 - 3e-7))
        mask[:, :row_count] &= ~np.tri(row_count, dtype=bool)
        flat_indices = np.flatnonzero(mask)
        edge_counts = np.count_nonzero(mask, axis=1)
        row_offsets = np.arange(row_count) * column_count - rows.start
        columns = flat_indices - np.repeat(row_offsets, edge_counts)
        return pl.DataFrame(
            {
                "src": np.repeat(item_ids[rows], edge_counts),
                "dst": item_ids.take(columns),
                "weight": scores.take(flat_indices),
            }
        )

    return [map_row_blocks(len(item_ids), select_edges)]


def filter_valid_edges(edges: pl.LazyFrame) -> pl.LazyFrame:
    return edges.filter(pl.col("weight") > 0, pl.col("src") != pl.col("dst"))


def to_undirected(edges: pl.LazyFrame) -> pl.LazyFrame:
    return (
        edges.with_columns(src=pl.min_horizontal("src", "dst"), dst=pl.max_horizontal("src", "dst"))
        .unique(["src", "dst"])
        .sort("src", "dst")
    )


def build_knn_graph(
    item_ids: IdArray, score_block: BlockScorer, reduce_hubness: bool = False
) -> Tables:
    """Returns every pair in which either item is among the other's nearest neighbors.

    `reduce_hubness` applies local scaling: weights are relative to both items' mean weights.
    """
    item_count = len(item_ids)
    candidate_count = min(NEIGHBOR_COUNT * (2 if reduce_hubness else 1), item_count - 1)

    def select_candidates(rows: slice) -> pl.DataFrame:
        scores = score_block(rows, 0)
        np.fill_diagonal(scores[:, rows], 0)
        top_indices = np.argpartition(scores, -candidate_count)[:, -candidate_count:]
        top_scores = np.take_along_axis(scores, top_indices, 1)
        return pl.DataFrame({"neighbor": top_indices.ravel(), "weight": top_scores.ravel()})

    candidates = map_row_blocks(item_count, select_candidates).collect()
    neighbors = candidates["neighbor"].to_numpy().reshape(item_count, candidate_count)
    weights = candidates["weight"].to_numpy().reshape(item_count, candidate_count)
    return select_knn_edges(item_ids, neighbors, weights, reduce_hubness)


def select_knn_edges(
    item_ids: IdArray, neighbors: NDArray[np.int64], weights: FloatArray, reduce_hubness: bool
) -> Tables:
    """Converts each item's candidates, one row of `neighbors` and of `weights`, to a graph."""
    if reduce_hubness:
        weights = np.maximum(weights, 0)
        scales = np.sqrt(weights.mean(1) + 1e-12)
        weights /= weights + scales[:, None] * scales[neighbors]
        neighbor_count = min(NEIGHBOR_COUNT, weights.shape[1])
        top_indices = np.argpartition(weights, -neighbor_count)[:, -neighbor_count:]
        neighbors = np.take_along_axis(neighbors, top_indices, 1)
        weights = np.take_along_axis(weights, top_indices, 1)

    edges = pl.LazyFrame(
        {
            "src": np.repeat(item_ids, neighbors.shape[1]),
            "dst": item_ids[neighbors.ravel()],
            "weight": weights.ravel(),
        }
    )
    return [to_undirected(filter_valid_edges(edges))]


def build_cosine_graph(item_ids: IdArray, matrix: sparse.csr_array, neighbor_count: int) -> Tables:
    """Returns each item's exact nearest neighbors as directed edges, with no hub correction."""
    pairs = similaripy.dot_product(matrix, k=min(neighbor_count + 1, len(item_ids)), verbose=False)
    edges = {"src": item_ids[pairs.row], "dst": item_ids[pairs.col], "weight": pairs.data}
    return [filter_valid_edges(pl.LazyFrame(edges))]


def build_indicator_matrix(features: pl.DataFrame, item_count: int) -> sparse.csr_array:
    """Returns a binary matrix with a row per item and a column per distinct `value`."""
    rows = features["row"].to_numpy()
    columns = (features["value"].rank("dense") - 1).to_numpy()
    ones = np.ones(len(features), np.float32)
    return sparse.csr_array((ones, (rows, columns)), (item_count, columns.max() + 1))


def build_provenance_scorer(lake: Path) -> tuple[IdArray, BlockScorer]:
    """Implements equation 3 of the GURU paper, with its four terms weighted equally."""
    row_index = pl.col("item_id").rank("dense") - 1
    features = scan_table(lake, "provenance_features").with_columns(row=row_index).collect()
    item_ids = features["item_id"].unique().sort().to_numpy()
    terms = {key[0]: rows for key, rows in features.partition_by("term", as_dict=True).items()}

    # Year and MPAA rating have few distinct values, so both terms are one low-rank product.
    proximity_blocks = []
    one_hot_blocks = []
    for term, window in [("year", 10), ("mpaa", 2)]:
        if term in terms:
            positions = np.full(len(item_ids), 1e9, np.float32)
            positions[terms[term]["row"]] = terms[term]["position"]
            distinct_positions = np.unique(terms[term]["position"])
            distances = np.abs(positions[:, None] - distinct_positions)
            proximity_blocks.append(np.maximum(1 - distances / window, 0) / 4)
            one_hot_blocks.append((positions[:, None] == distinct_positions).astype(np.float32))
    proximity = np.hstack(proximity_blocks)
    one_hot = np.hstack(one_hot_blocks)

    genres = build_indicator_matrix(terms["genres"], len(item_ids)).toarray()
    genre_counts = np.maximum(genres.sum(1), 1)
    people = build_indicator_matrix(terms["people"], len(item_ids))
    people_transpose = people.T.tocsr()
    people_counts = people.sum(1)

    def score_block(rows: slice, first_column: int) -> FloatArray:
        # Jaccard index of genres, computed in place from the intersection size.
        genre_scores = genres[rows] @ genres[first_column:].T
        genre_union = genre_counts[rows, None] + genre_counts[first_column:]
        genre_union -= genre_scores
        genre_scores /= genre_union
        genre_scores *= 0.25
        scores: FloatArray = proximity[rows] @ one_hot[first_column:].T
        scores += genre_scores

        # Jaccard index of people, for pairs with a nonempty intersection.
        overlap = (people[rows] @ people_transpose)[:, first_column:].tocoo()
        people_union = (
            people_counts[rows][overlap.row]
            + people_counts[first_column:][overlap.col]
            - overlap.data
        )
        scores[overlap.row, overlap.col] += overlap.data / people_union / 4
        return scores

    return item_ids, score_block


def build_paper_text_graph(lake: Path) -> Tables:
    item_ids, matrix = load_tf_idf(lake)
    return build_threshold_graph(item_ids, build_dot_product_scorer(matrix), threshold=0.04)


def load_text_factors(lake: Path) -> tuple[IdArray, FloatArray]:
    factors = scan_table(lake, "text_factors").collect()
    vectors = factors["vector"].explode().to_numpy().reshape(len(factors), -1)
    return factors["item_id"].to_numpy(), vectors


def build_text_factor_graph(lake: Path) -> Tables:
    item_ids, vectors = load_text_factors(lake)
    return build_knn_graph(
        item_ids,
        lambda rows, first_column: vectors[rows] @ vectors[first_column:].T,
        reduce_hubness=True,
    )


def build_paper_ratings_graph(lake: Path) -> Tables:
    """One product counts co-raters, and a second computes cosines for pairs with at least 30."""
    item_ids, matrix = load_residuals(lake, min_rating_count=30)
    edge_blocks = []
    # Three row blocks skip most of the lower triangle. Each extra block costs one transpose.
    boundaries = (len(item_ids) * np.array([0, 0.2, 0.45, 1])).astype(int)
    for start, end in pairwise(boundaries):
        rows = matrix[start:end]
        columns = matrix[start:].T.tocsr()
        options = {"k": columns.shape[1], "verbose": False, "format_output": "csr"}
        co_raters = similaripy.dot_product(rows, columns, binary=True, threshold=29.5, **options)
        mask = sparse.triu(co_raters, 1, "csr")
        cosines = similaripy.dot_product(rows, columns, target_cols=mask, **options)
        cosines.sort_indices()
        pairs = cosines.tocoo()
        edges = {
            "src": item_ids[start + pairs.row],
            "dst": item_ids[start + pairs.col],
            "weight": pairs.data,
        }
        edge_blocks.append(pl.LazyFrame(edges))
    return [pl.concat(edge_blocks).filter(pl.col("weight") > 0)]
