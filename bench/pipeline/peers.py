"""Peers: the fastest known implementation of each pipeline stage with Python libraries.

`peers.py PEER INPUT_DIRECTORY OUTPUT_DIRECTORY` runs one, and prints its duration and row count.
Like guru's stage timings, the duration includes reading and writing but not process startup,
nor the tuning of an approximate peer.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import peer_graphs as graphs
import polars as pl
import Stemmer
from peer_indices import build_faiss_graph, build_grouped_provenance_graph, tune_probe_count
from peer_tables import Tables, scan_table
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

Peer = Callable[[Path], Tables]


def ingest_ratings(directory: Path) -> Tables:
    schema = {"user_id": pl.Int32, "item_id": pl.Int32, "rating": pl.Float32, "timestamp": pl.Int64}
    if (directory / "ratings.csv").exists():
        rows = pl.scan_csv(directory / "ratings.csv", schema=schema, has_header=False, skip_rows=1)
    elif (directory / "u.data").exists():
        rows = pl.scan_csv(directory / "u.data", schema=schema, separator="\t", has_header=False)
    else:
        # Parsing `::` as two separators yields an empty column between adjacent fields.
        padded_columns = [
            column for name in schema for column in [(name, schema[name]), (f"{name}_", pl.Int8)]
        ]
        padded_schema = dict(padded_columns[:-1])
        rows = pl.scan_csv(
            directory / "ratings.dat", schema=padded_schema, separator=":", has_header=False
        )
    rated_at = (pl.col("timestamp") * 1_000_000).cast(pl.Datetime("us", "UTC"))
    return [rows.select("user_id", "item_id", "rating", rated_at=rated_at)]


def compute_biases(lake: Path) -> Tables:
    ratings = scan_table(lake, "ratings").select("user_id", "item_id", "rating").collect()
    rating = pl.col("rating").cast(pl.Float64)
    global_mean = ratings.select(rating.mean()).item()
    item_biases = (
        ratings.lazy()
        .group_by("item_id")
        .agg(bias=rating.mean() - global_mean, ratings=pl.len())
        .sort("item_id")
        .collect()
        .lazy()
    )
    residual = rating - global_mean - pl.col("bias")
    user_biases = (
        ratings.lazy()
        .join(item_biases.select("item_id", "bias"), on="item_id")
        .group_by("user_id")
        .agg(bias=residual.mean(), ratings=pl.len())
        .sort("user_id")
    )
    return [item_biases, user_biases]


def tokenize_synopses(lake: Path) -> Tables:
    """Drops words that are usually capitalized, a simpler proper-noun filter than guru's."""
    word = pl.col("word")
    count = pl.col("count")
    words = scan_table(lake, "synopses").select("item_id", word=pl.col("text").str.split(" "))
    occurrences = words.explode("word").select("item_id", word.cast(pl.Categorical)).collect()
    lowercase_count = (count * (pl.col("letters") == pl.col("lowercase"))).sum()
    vocabulary = (
        occurrences.group_by("word")
        .agg(count=pl.len())
        .with_columns(letters=word.cast(pl.String).str.extract(r"(\p{L}{2,})"))
        .with_columns(lowercase=pl.col("letters").str.to_lowercase())
        .filter(
            ~pl.col("lowercase").is_in(list(ENGLISH_STOP_WORDS)),
            (lowercase_count * 2 > count.sum()).over("lowercase"),
        )
    )
    stems = pl.Series(Stemmer.Stemmer("english", 0).stemWords(vocabulary["lowercase"].to_list()))
    vocabulary = vocabulary.select("word", token=stems.cast(pl.Enum(stems.unique().sort())))
    term_counts = (
        occurrences.lazy()
        .join(vocabulary.lazy(), on="word")
        .group_by("item_id", "token")
        .len("tf")
        .sort("item_id", "token")
        .collect()
        .lazy()
    )
    document_count = term_counts.select(pl.col("item_id").n_unique()).collect().item()
    idf = (document_count / pl.col("df")).log()
    terms = term_counts.group_by("token").len("df").with_columns(idf=idf).sort("token")
    return [term_counts, terms]


PEERS: dict[str, Peer] = {
    "ingest": ingest_ratings,
    "biases": compute_biases,
    "tokens": tokenize_synopses,
    "text_paper": graphs.build_paper_text_graph,
    "text_factors": graphs.build_text_factor_graph,
    "text_nearest": lambda lake: graphs.build_cosine_graph(*graphs.load_tf_idf(lake), 100),
    "ratings_paper": graphs.build_paper_ratings_graph,
    "ratings_nearest": lambda lake: graphs.build_cosine_graph(*graphs.load_residuals(lake, 2), 100),
    "ratings_cosine": lambda lake: graphs.build_cosine_graph(*graphs.load_residuals(lake, 2), 60),
    "provenance_paper": lambda lake: graphs.build_threshold_graph(
        *graphs.build_provenance_scorer(lake), 0.38
    ),
    "provenance_nearest": lambda lake: graphs.build_knn_graph(
        *graphs.build_provenance_scorer(lake)
    ),
    "provenance_grouped": build_grouped_provenance_graph,
}


def prepare_peer(name: str, input_directory: Path) -> tuple[Peer, float | None]:
    """Returns the peer `name` and, if it is approximate, the recall that it has been tuned to."""
    if name == "text_faiss":
        probe_count, recall = tune_probe_count(input_directory)
        return partial(build_faiss_graph, probe_count=probe_count), recall
    return PEERS[name], None


def main(peer: str, input_directory: str, output_directory: str) -> None:
    build_tables, recall = prepare_peer(peer, Path(input_directory))
    start_time = time.perf_counter()
    output_files = []
    for index, table in enumerate(build_tables(Path(input_directory))):
        output_files.append(Path(output_directory) / f"{index}.parquet")
        table.sink_parquet(output_files[-1], compression="zstd", compression_level=1)
    seconds = time.perf_counter() - start_time

    row_count = pl.scan_parquet(output_files[0]).select(pl.len()).collect().item()
    print(json.dumps({"seconds": seconds, "rows": row_count, "recall": recall}))


if __name__ == "__main__":
    main(*sys.argv[1:])
