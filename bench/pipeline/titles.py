"""Prints sample queries for a lake, as JSON.

Usage: titles.py LAKE          the titles and ids of five films, from the most rated to the median
       titles.py LAKE words    five texts of three words, from the commonest words to rare ones
       titles.py LAKE filters  ids of items, and genres and years to filter their lists by
"""

import json
import sys
from typing import Any

import polars as pl

# The rank, by document frequency, of each text's first word.
WORD_RANKS = (0, 10, 100, 300, 1000)
# The number of items that are drawn uniformly, and of those drawn in proportion to their ratings.
FILTERED_ITEM_COUNT = 50


def sample_titles(lake: str) -> dict[str, int]:
    items = pl.read_parquet(f"{lake}/latest/items/*.parquet").filter(pl.col("title").is_unique())
    item_biases = pl.read_parquet(f"{lake}/latest/item_biases/*.parquet")
    films = items.join(item_biases, on="item_id").sort("ratings", descending=True)
    sample = films[[len(films) * octile // 8 for octile in range(5)]]
    return dict(sample.select("title", "item_id").iter_rows())


def sample_texts(lake: str) -> list[str]:
    vocabulary = pl.read_parquet(f"{lake}/latest/vocabulary/*.parquet")
    words = vocabulary.sort("df", "word", descending=True)["word"]
    return [" ".join(words.slice(rank, 3)) for rank in WORD_RANKS if rank < len(words)]


def sample_filters(lake: str) -> dict[str, list[Any]]:
    """Genres and years are drawn in proportion to their items. A lake may have no genres."""

    def draw_values(table: str, column: pl.Expr) -> list[Any]:
        values = pl.read_parquet(f"{lake}/latest/{table}/*.parquet").select(column).to_series()
        values = values.drop_nulls()
        return values.sample(min(FILTERED_ITEM_COUNT, len(values)), seed=1).to_list()

    item_id = pl.col("item_id")
    return {
        "item_ids": draw_values("items", item_id) + draw_values("ratings", item_id),
        "genres": draw_values("facts", pl.col("value").filter(pl.col("field") == "genres")),
        "years": draw_values("items", pl.col("year")),
    }


if __name__ == "__main__":
    samplers = {"titles": sample_titles, "words": sample_texts, "filters": sample_filters}
    print(json.dumps(samplers[sys.argv[2] if sys.argv[2:] else "titles"](sys.argv[1])))
