"""Prints, as JSON, the recall@20 of a lake's `similar` lists and graphs against an exact lake's.

Usage: recall.py LAKE EXACT_LAKE
"""

import json
import sys
from pathlib import Path

import polars as pl

LIST_LENGTH = 20
PAIR = ["item_id", "neighbour_id"]


def scan_lists(table_directory: Path) -> pl.LazyFrame:
    """Returns `item_id, neighbour_id, score`. An edge is in the lists of both of its items."""
    rows = pl.scan_parquet(table_directory / "*.parquet")
    if table_directory.name == "similar":
        return rows.select("item_id", neighbour_id="similar_id", score="score")
    return pl.concat(
        rows.select(item_id=item, neighbour_id=neighbour, score="weight")
        for item, neighbour in [("src", "dst"), ("dst", "src")]
    )


def filter_top(lists: pl.LazyFrame, *, keep_ties: bool) -> pl.LazyFrame:
    ranks = pl.col("score").rank("min" if keep_ties else "ordinal", descending=True)
    return lists.filter(ranks.over("item_id") <= LIST_LENGTH)


def compute_recall(table_directory: Path, exact_table_directory: Path) -> float:
    """Any neighbour that ties with the last of an exact list counts as a member of that list."""
    exact_lists = filter_top(scan_lists(exact_table_directory), keep_ties=True).collect()
    found_lists = filter_top(scan_lists(table_directory), keep_ties=False).collect()
    list_lengths = exact_lists.group_by("item_id").len()["len"].clip(upper_bound=LIST_LENGTH)
    return len(found_lists.join(exact_lists, on=PAIR, how="semi")) / float(list_lengths.sum())


def main(lake: Path, exact_lake: Path) -> None:
    tables = ["similar", *sorted(path.name for path in exact_lake.glob("latest/edges_*"))]
    recalls = {
        table: compute_recall(lake / "latest" / table, exact_lake / "latest" / table)
        for table in tables
    }
    print(json.dumps(recalls))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
