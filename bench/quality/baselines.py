"""Collaborative-filtering baselines. Each returns one row of scores per query item."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.linalg
import scipy.sparse
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Scores = NDArray[np.float32]

RP3_BETA = 0.6
# Bounds the memory of a dense block of the interaction matrix.
USER_BLOCK_SIZE = 4096


@dataclass
class Interactions:
    """A binary user-by-item matrix."""

    item_ids: Indices
    matrix: scipy.sparse.csr_array

    @classmethod
    def from_ratings(cls, item_ids: Indices, ratings: pl.DataFrame) -> "Interactions":
        """`item_ids` must be sorted."""
        user_ids, rows = np.unique(ratings["user_id"].to_numpy(), return_inverse=True)
        columns = np.searchsorted(item_ids, ratings["item_id"].to_numpy())
        values = np.ones(len(rows), np.float32)
        shape = (len(user_ids), len(item_ids))
        return cls(item_ids, scipy.sparse.csr_array((values, (rows, columns)), shape=shape))

    def count_item_users(self) -> Scores:
        return np.asarray(np.maximum(self.matrix.sum(axis=0), 1), np.float32)

    def sum_shared_users(self, queries: Indices, user_weights: Scores) -> Scores:
        query_columns = self.matrix[:, queries].multiply(user_weights[:, None])
        return np.asarray((query_columns.T @ self.matrix).toarray(), np.float32)

    def score_cosine(self, queries: Indices) -> Scores:
        """The cosine of who rated, up to a factor per query."""
        counts = self.sum_shared_users(queries, np.ones(self.matrix.shape[0], np.float32))
        return np.asarray(counts / np.sqrt(self.count_item_users()), np.float32)

    def score_rp3beta(self, queries: Indices) -> Scores:
        """RP3beta (Paudel et al. 2016) with alpha = 1, up to a factor per query."""
        walks = self.sum_shared_users(queries, 1 / self.matrix.sum(axis=1))
        return np.asarray(walks / self.count_item_users() ** RP3_BETA, np.float32)

    def score_ease(self, queries: Indices, penalty: float) -> Scores:
        """EASE (Steck 2019). A query's own score is arbitrary."""
        user_count, item_count = self.matrix.shape
        if user_count < item_count:
            # By the Woodbury identity, only a user-by-user matrix needs inverting.
            dense = self.matrix.toarray()
            kernel = dense @ dense.T + penalty * np.eye(user_count, dtype=np.float32)
            solution = np.linalg.solve(kernel, dense)
            scores = dense[:, queries].T @ solution / (1 - (dense * solution).sum(axis=0))
            return np.asarray(scores, np.float32)

        gram = penalty * np.eye(item_count, dtype=np.float32)
        for start in range(0, user_count, USER_BLOCK_SIZE):
            block = self.matrix[start : start + USER_BLOCK_SIZE].toarray()
            gram += block.T @ block
        precision = scipy.linalg.inv(gram, overwrite_a=True, assume_a="pos")
        return np.asarray(-precision[queries] / np.diag(precision), np.float32)


def select_top_k(scores: Scores, is_excluded: NDArray[np.bool_], k: int) -> Indices:
    """Returns the column indices of each row's `k` highest scores, in any order."""
    return np.argpartition(np.where(is_excluded, np.inf, -scores), k, axis=1)[:, :k]
