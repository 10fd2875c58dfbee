"""The benchmark's measurements. Each returns a value per method."""

import json
import sys
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import polars as pl
from baselines import Indices, Interactions, select_top_k
from lakes import Lake, LakeBuilder

sys.path.append(str(Path(__file__).parents[1] / "pipeline"))
from server import start_server

Row = dict[str, float]

# EASE is reported at the best of these L2 penalties.
EASE_PENALTIES = (100.0, 500.0, 2500.0)
BOOK_EASE_PENALTIES = (500.0,)
LIKED_RATING = 4.0
LIKED_COUNT = 5
LIST_LENGTH = 10
HELD_OUT_USER_SHARE = 0.25
CASE_COUNT = 1500


def read_item_ids(lake: Lake) -> Indices:
    return np.sort(lake.read_table("items")["item_id"].to_numpy()).astype(np.int64)


def select_catalogue_pairs(lake: Lake, pairs: pl.DataFrame) -> pl.DataFrame:
    """Keeps the `pairs` of two different catalogue items, as `item_id` and `similar_id`."""
    item_ids = read_item_ids(lake).tolist()
    pairs = pairs.select(item_id=pl.nth(0).cast(pl.Int32), similar_id=pl.nth(1).cast(pl.Int32))
    is_in_catalogue = pl.all_horizontal(pl.all().is_in(item_ids))
    return pairs.filter(is_in_catalogue, pl.col("item_id") != pl.col("similar_id"))


def measure_stored_recall(lake: Lake, pairs: pl.DataFrame, groups: pl.DataFrame, k: int) -> float:
    """The share of `pairs` in the top `k` of the `similar` table, without the query's group."""
    similar_groups = groups.select(similar_id="item_id", similar_group="group")
    lists = (
        lake.read_table("similar")
        .join(groups, on="item_id")
        .join(similar_groups, on="similar_id")
        .filter(pl.col("group") != pl.col("similar_group"))
        .filter(pl.col("rank").rank().over("item_id") <= k)
    )
    return pairs.join(lists, on=["item_id", "similar_id"], how="semi").height / pairs.height


def measure_baseline_recall(
    lake: Lake, pairs: pl.DataFrame, groups: pl.DataFrame, k: int, penalties: tuple[float, ...]
) -> Row:
    """Like `measure_stored_recall`, for each collaborative-filtering baseline."""
    item_ids = read_item_ids(lake)
    interactions = Interactions.from_ratings(item_ids, lake.read_table("ratings"))
    queries, query_rows = np.unique(
        np.searchsorted(item_ids, pairs["item_id"].to_numpy()), return_inverse=True
    )
    targets = np.searchsorted(item_ids, pairs["similar_id"].to_numpy())
    item_groups = groups.sort("item_id")["group"].rank("dense").to_numpy()
    is_excluded = item_groups[queries, None] == item_groups

    def compute_recall(scores: np.typing.NDArray[np.float32]) -> float:
        lists = select_top_k(scores, is_excluded, k)
        return float((lists[query_rows] == targets[:, None]).any(axis=1).mean())

    return {
        "EASE": max(compute_recall(interactions.score_ease(queries, value)) for value in penalties),
        "cosine": compute_recall(interactions.score_cosine(queries)),
        "RP3beta": compute_recall(interactions.score_rp3beta(queries)),
    }


def group_by_item(lake: Lake) -> pl.DataFrame:
    return lake.read_table("items").select("item_id", group="item_id")


def group_by_first_author(lake: Lake) -> pl.DataFrame:
    authors = lake.read_table("facts").filter(field="authors", position=0)
    return authors.select("item_id", group="value")


def measure_liked_items(builder: LakeBuilder, dataset: str, lake: Lake) -> tuple[Row, Row]:
    """Returns the hit rate and precision at 10 on a held-out user's other likes, given five."""
    rng = np.random.default_rng(0)
    ratings = lake.read_table("ratings").sort("user_id", "item_id")
    user_ids = ratings["user_id"].unique().sort().to_numpy()
    held_out_ids = rng.choice(user_ids, int(HELD_OUT_USER_SHARE * len(user_ids)), replace=False)
    is_held_out = pl.col("user_id").is_in(held_out_ids.tolist())
    training_ratings = ratings.filter(~is_held_out)
    training_lake = builder.build_with_ratings(f"{dataset}-held-out", dataset, training_ratings)

    item_ids = read_item_ids(training_lake)
    likes = ratings.filter(is_held_out, pl.col("rating") >= LIKED_RATING)
    user_likes = likes.group_by("user_id", maintain_order=True).agg("item_id")["item_id"].to_list()
    user_likes = [ids for ids in user_likes if len(ids) >= 2 * LIKED_COUNT]
    liked = np.zeros((CASE_COUNT, LIKED_COUNT), np.int64)
    is_given = np.zeros((CASE_COUNT, len(item_ids)), np.bool_)
    is_target = np.zeros_like(is_given)
    for case in range(CASE_COUNT):
        indices = rng.permutation(np.searchsorted(item_ids, user_likes[case % len(user_likes)]))
        liked[case] = indices[:LIKED_COUNT]
        is_given[case, indices[:LIKED_COUNT]] = True
        is_target[case, indices[LIKED_COUNT:]] = True

    candidates = list_baseline_results(item_ids, training_ratings, liked, is_given)
    candidates["shipped"] = [
        np.searchsorted(item_ids, request_lists(training_lake, item_ids[liked]))
    ]
    hits = {
        method: [np.take_along_axis(is_target, lists, axis=1) for lists in variants]
        for method, variants in candidates.items()
    }
    return (
        {method: max(float(hit.any(axis=1).mean()) for hit in hits[method]) for method in hits},
        {method: max(float(hit.mean()) for hit in hits[method]) for method in hits},
    )


def list_baseline_results(
    item_ids: Indices, ratings: pl.DataFrame, liked: Indices, is_given: np.typing.NDArray[np.bool_]
) -> dict[str, list[Indices]]:
    """Returns each baseline's lists for `liked`, once per variant of its parameters."""
    queries, query_rows = np.unique(liked, return_inverse=True)
    results: dict[str, list[Indices]] = {"EASE": [], "cosine": [], "RP3beta": []}
    for variant in (ratings, ratings.filter(pl.col("rating") >= LIKED_RATING)):
        interactions = Interactions.from_ratings(item_ids, variant)
        user_counts = interactions.count_item_users()[queries, None]
        item_scores = [
            ("cosine", interactions.score_cosine(queries) / np.sqrt(user_counts)),
            ("RP3beta", interactions.score_rp3beta(queries) / user_counts),
            *(("EASE", interactions.score_ease(queries, value)) for value in EASE_PENALTIES),
        ]
        for method, scores in item_scores:
            summed_scores = scores[query_rows].sum(axis=1)
            results[method].append(select_top_k(summed_scores, is_given, LIST_LENGTH))
    return results


def request_lists(lake: Lake, liked_ids: Indices) -> Indices:
    """Asks `guru serve` for one list of item ids per row of `liked_ids`."""
    lists = []
    with start_server(lake.binary, lake.location) as connection:
        for first_id, *other_ids in liked_ids.tolist():
            query = urlencode({"n": LIST_LENGTH, "with": other_ids}, doseq=True)
            connection.request("GET", f"/api/items/{first_id}/similar?{query}")
            lists.append([item["item_id"] for item in json.load(connection.getresponse())["items"]])
    return np.array(lists)
