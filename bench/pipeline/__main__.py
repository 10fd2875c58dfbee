"""Runs guru and its peers sequentially on each input, and prints time ratios and peak memory.

A peer is a Python implementation of one pipeline stage; see peers.py.
"""

import argparse
import os
from itertools import pairwise
from pathlib import Path
from statistics import median

import incremental
import interfaces
from comparisons import GROUPS, compare_with_peers
from processes import SCRIPT_DIRECTORY, Dataset, Pipeline, ProcessResult, ensure_dataset, run_script
from query_recall import measure_query_recall
from reports import (
    compute_median_seconds,
    compute_shardable_share,
    count_items,
    parse_stage_reports,
    print_table,
)
from sizes import NAMED_SIZES, DatasetSize

TARGET_DIRECTORY = SCRIPT_DIRECTORY.parent.parent / "target"
PRESETS = ["defaults", "paper"]


def parse_arguments() -> argparse.Namespace:
    size_formats = f"{', '.join(NAMED_SIZES)} or FILMS,USERS,RATINGS,WORDS"
    parser = argparse.ArgumentParser(prog="python bench/pipeline", description=__doc__)
    dataset = parser.add_mutually_exclusive_group(required=True)
    dataset.add_argument("--movielens", type=Path, metavar="DIR", help="a MovieLens directory")
    dataset.add_argument("--config", type=Path, metavar="FILE", help="a file of one pipeline")
    dataset.add_argument("--size", nargs="+", help=f"generate datasets: {size_formats}")
    parser.add_argument(
        "--records", type=Path, nargs="+", metavar="FILE", help="synopses for --movielens"
    )
    parser.add_argument(
        "--guru", type=Path, default=TARGET_DIRECTORY / "release/guru", help="the binary"
    )
    parser.add_argument(
        "--cache",
        type=Path,
        default=TARGET_DIRECTORY / "bench",
        help="directory for generated datasets and lakes",
    )
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=PRESETS)
    parser.add_argument(
        "--stages", nargs="*", choices=GROUPS, default=GROUPS, help="peers to run; may be empty"
    )
    parser.add_argument("--repeats", type=int, default=3, help="runs per median (default: 3)")
    parser.add_argument(
        "--interfaces", action="store_true", help="also time other commands and the web routes"
    )
    parser.add_argument(
        "--incremental", action="store_true", help="also time adding and removing 1%% of films"
    )
    parser.add_argument(
        "--recall", action="store_true", help="also compare approximate with exact search"
    )
    parser.add_argument(
        "--reuse-peers", action="store_true", help="use the peers' cached results (for tuning)"
    )

    args = parser.parse_args()
    if bool(args.movielens) != bool(args.records):
        parser.error("--movielens and --records must be used together")
    if args.repeats < 1:
        parser.error(f"--repeats must be >= 1, got {args.repeats}")
    if not args.guru.is_file():
        parser.error(f"{args.guru} not found; run `cargo build --release`, or set --guru")
    if args.config and args.incremental:
        parser.error("--incremental requires --movielens or --size")
    for size in args.size or []:
        try:
            DatasetSize.parse(size)
        except (TypeError, ValueError):
            parser.error(f"--size must be {size_formats}, got {size!r}")
    return args


def measure_pipeline(pipeline: Pipeline, runs: list[ProcessResult]) -> dict[str, str]:
    """Returns the duration of each stage and of the full run, and the latency of queries."""
    metrics = {
        f"{stage}, s": f"{compute_median_seconds(runs, stage):.2f}"
        for stage in parse_stage_reports(runs[0])
    }
    metrics["full run, s"] = f"{median(run.seconds for run in runs):.1f}"
    metrics["full run, peak MB"] = f"{max(run.peak_megabytes for run in runs):,.0f}"
    metrics["CPU time that shards cover"] = f"{compute_shardable_share(runs[0]):.1%}"
    for stage, report in parse_stage_reports(runs[0]).items():
        if report.get("recall") is not None:
            metrics[f"{stage}, sampled recall"] = f"{report['recall']:.3f}"
    metrics["no-op run, ms"] = f"{median(pipeline.run().seconds for _ in range(5)) * 1e3:.0f}"
    return metrics | interfaces.measure_queries(pipeline)


def measure_recall(pipeline: Pipeline) -> dict[str, str]:
    """Builds the lake with each search, and returns the approximate lists' recall."""
    lakes = []
    for search in ("approximate", "exact"):
        work_directory = pipeline.lake.parent / search
        variant = Pipeline(
            pipeline.binary,
            pipeline.preset,
            pipeline.dataset,
            work_directory,
            neighbour_search=search,
        )
        variant.run_from_scratch()
        lakes.append(variant.lake)
    recalls = run_script("recall.py", *lakes).parse_json()
    metrics = {f"{table}, recall@20": f"{recall:.3f}" for table, recall in recalls.items()}
    return metrics | measure_query_recall(pipeline.binary, *lakes)


def measure_dataset(dataset: Dataset, args: argparse.Namespace) -> list[ProcessResult]:
    """Prints the tables of one dataset, and returns the runs of the first preset."""
    work_directory = args.cache / "runs" / dataset.directory.resolve().name
    label = "Generated data" if args.size else "Data"
    print(f"\n{label} in {dataset.directory}; {os.cpu_count()} cores; median of {args.repeats}.")

    pipelines = {
        preset: Pipeline(args.guru.resolve(), preset, dataset, work_directory)
        for preset in args.presets
    }
    runs = {
        preset: [pipeline.run_from_scratch() for _ in range(args.repeats)]
        for preset, pipeline in pipelines.items()
    }
    metrics = {preset: measure_pipeline(pipelines[preset], runs[preset]) for preset in pipelines}
    if args.interfaces:
        for preset, pipeline in pipelines.items():
            metrics[preset] |= interfaces.measure_commands(pipeline)
            metrics[preset] |= interfaces.measure_routes(pipeline)
    if args.incremental:
        subset = incremental.write_subset(dataset, work_directory / "subset")
        for preset, pipeline in pipelines.items():
            metrics[preset] |= incremental.measure_builds(pipeline, subset, args.repeats)
    if args.recall and "defaults" in pipelines:
        metrics["defaults"] |= measure_recall(pipelines["defaults"])

    names = dict.fromkeys(name for preset in pipelines for name in metrics[preset])
    rows = [[name, *(metrics[preset].get(name, "") for preset in pipelines)] for name in names]
    print_table(["guru", *pipelines], rows)
    compare_with_peers(pipelines, runs, work_directory, args)
    return runs[args.presets[0]]


def print_growth(runs_by_dataset: list[list[ProcessResult]]) -> None:
    """Prints the factor by which the items, time and memory grow from each dataset to the next."""
    totals = [
        (
            count_items(runs[0]),
            median(run.seconds for run in runs),
            max(run.peak_megabytes for run in runs),
        )
        for runs in runs_by_dataset
    ]
    rows = [
        [
            f"{smaller[0]:,} to {larger[0]:,}",
            *(f"{new / old:.1f}" for old, new in zip(smaller, larger, strict=True)),
        ]
        for smaller, larger in pairwise(totals)
    ]
    print_table(["growth", "items", "time", "peak memory"], rows)


def main() -> None:
    args = parse_arguments()
    if args.size:
        datasets = [ensure_dataset(size, args.cache) for size in args.size]
    elif args.config:
        datasets = [Dataset.from_config(args.config)]
    else:
        datasets = [Dataset.from_movielens(args.movielens, args.records)]
    runs_by_dataset = [measure_dataset(dataset, args) for dataset in datasets]
    if len(datasets) > 1:
        print_growth(runs_by_dataset)


if __name__ == "__main__":
    main()
