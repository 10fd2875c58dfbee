"""Measures the ranker and the dialogue against baselines on real data, and prints a Markdown table.

docs/figures.md describes the data directory and each measure.
"""

import argparse
from pathlib import Path
from typing import Any

import measures
import polars as pl
from lakes import Lake, LakeBuilder
from measures import Row

SMALL = "ml-latest-small"
DENSE = "ml-1m"
DATASETS = (SMALL, DENSE)
COLUMNS = ("shipped", "cross-validated", "cb-metadata", "EASE", "cosine", "RP3beta")
# The column of each method that `guru evaluate` reports.
EVALUATED_COLUMNS = {
    "learned": "shipped",
    "refit-logistic": "cross-validated",
    "cb-metadata": "cb-metadata",
}
PARTS = ("redial", "goodbooks", "liked")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--guru", type=Path, default=Path("target/release/guru"), help="the binary")
    parser.add_argument("--output-directory", type=Path, default=Path("target/quality"))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--neighbour-search", choices=["auto", "approximate"], default="auto")
    parser.add_argument("--fit", action="store_true", help="print the shipped weights instead")
    return parser.parse_args()


def print_row(measure: str, row: Row) -> None:
    cells = (f"{row[column]:.3f}" if column in row else "" for column in COLUMNS)
    print(f"| {measure} | {' | '.join(cells)} |", flush=True)


def extract_row(report: Any, metric: str) -> Row:
    return {
        EVALUATED_COLUMNS[result["method"]]: result[metric]["value"]
        for result in report["ranking"]["methods"]
        if result["method"] in EVALUATED_COLUMNS
    }


def format_training_arguments(lakes: dict[str, Lake]) -> list[str]:
    """Lists the dense lake twice, so that it counts as much as the sparse and unrated ones."""
    return [f"--training-lake={lake.location}" for lake in (*lakes.values(), lakes[DENSE])]


def print_redial_rows(lakes: dict[str, Lake], labels_path: Path) -> None:
    all_pairs = pl.read_csv(labels_path, separator="\t")
    for name, lake in lakes.items():
        report = lake.run_guru_json("evaluate", labels_path, *format_training_arguments(lakes))
        print_row(f"{name}, ReDial AUC", extract_row(report, "auc"))
        recalls = extract_row(report, "recall")
        if name not in DATASETS:
            print_row(f"{name}, ReDial recall@20", recalls)
            continue

        pairs = measures.select_catalogue_pairs(lake, all_pairs)
        groups = measures.group_by_item(lake)
        recalls |= measures.measure_baseline_recall(
            lake, pairs, groups, 20, measures.EASE_PENALTIES
        )
        print_row(f"{name}, ReDial recall@20", recalls)
        top_six = measures.measure_stored_recall(lake, pairs, groups, 6)
        print_row(f"{name}, target in `similar`'s top six", {"shipped": top_six})
        for key, label in (("found_unasked", "no question"), ("found", "at most five questions")):
            row = {
                "shipped": report["dialogue"][key]["value"],
                "cross-validated": report["refit_dialogue"][key]["value"],
            }
            print_row(f"{name}, target among the six picks, {label}", row)


def print_goodbooks_row(builder: LakeBuilder) -> None:
    lake = builder.build_goodbooks()
    all_pairs = pl.read_csv(builder.data_directory / "goodbooks" / "goodreads-similar.csv")
    pairs = measures.select_catalogue_pairs(lake, all_pairs)
    groups = measures.group_by_first_author(lake)
    row = measures.measure_baseline_recall(lake, pairs, groups, 10, measures.BOOK_EASE_PENALTIES)
    row["shipped"] = measures.measure_stored_recall(lake, pairs, groups, 10)
    print_row("goodbooks, recall@10 without the seed's first author", row)


def main() -> None:
    arguments = parse_arguments()
    builder = LakeBuilder(
        arguments.guru.resolve(),
        arguments.data_directory.resolve(),
        arguments.output_directory.resolve(),
        arguments.neighbour_search,
    )
    labels_path = builder.data_directory / "labels" / "redial-pairs.tsv"
    lakes = {dataset: builder.build_movielens(dataset) for dataset in DATASETS}
    no_ratings = lakes[SMALL].read_table("ratings").clear()
    lakes[f"{SMALL} without ratings"] = builder.build_with_ratings("unrated", SMALL, no_ratings)
    if arguments.fit:
        print(lakes[SMALL].run_guru("fit", labels_path, *format_training_arguments(lakes)), end="")
        return

    print(f"| Lake and measure | {' | '.join(COLUMNS)} |")
    print("|---" * (len(COLUMNS) + 1) + "|")
    if "redial" in arguments.parts:
        print_redial_rows(lakes, labels_path)
    if "goodbooks" in arguments.parts:
        print_goodbooks_row(builder)
    if "liked" in arguments.parts:
        for dataset in DATASETS:
            hit_rates, precisions = measures.measure_liked_items(builder, dataset, lakes[dataset])
            print_row(f"{dataset}, five liked films, hit rate@10", hit_rates)
            print_row(f"{dataset}, five liked films, precision@10", precisions)


main()
