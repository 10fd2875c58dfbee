"""Measures the recall@10 of the lists that are ranked at query time, against an exact lake's."""

import random
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from interfaces import send_request
from processes import run_script
from server import start_server

SCORE_TOLERANCE = 1e-4
# Maps a kind of query to the (item id, parameters) of each request.
Queries = dict[str, list[tuple[int, dict[str, Any]]]]


def generate_queries(lake: Path, connection: HTTPConnection) -> Queries:
    sample = run_script("titles.py", lake, "filters").parse_json()
    item_ids = sample["item_ids"]
    rng = random.Random(1)

    def pick_years(span: int) -> dict[str, int]:
        year = rng.choice(sample["years"])
        return {"from_year": year, "to_year": year + span - 1}

    def pick_similar_item(item_id: int) -> int:
        items = send_request(connection, f"/api/items/{item_id}/similar?n=25").json["items"]
        return int(items[-1]["item_id"]) if items else item_id

    return {
        "one genre": [
            (i, {"category": genre}) for i, genre in zip(item_ids, cycle(sample["genres"]))
        ],
        "ten years": [(i, pick_years(10)) for i in item_ids],
        "one year": [(i, pick_years(1)) for i in item_ids],
        "with a similar item": [(i, {"with": pick_similar_item(i)}) for i in item_ids],
        "with an unrelated item": [(i, {"with": rng.choice(item_ids)}) for i in item_ids],
    }


def compute_recall(exact_items: list[Any], found_items: list[Any], has_same_scores: bool) -> float:
    """A joint score has an offset that depends on the candidates, so only ids can be compared."""
    exact_ids = {item["item_id"] for item in exact_items}
    min_score = exact_items[-1]["score"] - SCORE_TOLERANCE if has_same_scores else float("inf")
    hits = [item["item_id"] in exact_ids or item["score"] >= min_score for item in found_items]
    return sum(hits) / len(exact_items)


def measure_query_recall(binary: Path, lake: Path, exact_lake: Path) -> dict[str, str]:
    metrics = {}
    with start_server(binary, lake) as server, start_server(binary, exact_lake) as exact_server:
        for kind, queries in generate_queries(lake, exact_server).items():
            recalls = []
            for item_id, parameters in queries:
                path = f"/api/items/{item_id}/similar?{urlencode(parameters)}"
                if exact_items := send_request(exact_server, path).json["items"]:
                    found_items = send_request(server, path).json["items"]
                    has_same_scores = "with" not in parameters
                    recalls.append(compute_recall(exact_items, found_items, has_same_scores))
            if recalls:
                metrics[f"query, {kind}, recall@10"] = f"{sum(recalls) / len(recalls):.3f}"
    return metrics
