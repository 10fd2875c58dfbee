"""Times guru's stages against their peers; see peers.py."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from processes import Pipeline, ProcessResult, run_script
from reports import compute_median_seconds, count_items, parse_stage_reports, print_table

# Above this, the peers that score every pair are skipped, and those with an index run instead.
MAX_EXHAUSTIVE_ITEM_COUNT = 20_000


class Comparison(NamedTuple):
    """One of guru's stages, and the peer that it is timed against."""

    # The `--stages` value that selects this comparison.
    group: str
    # None if the stage is the same under every preset.
    preset: str | None
    stage: str
    table: str
    peer: str
    peer_label: str
    # Maximum relative difference in row count. None if the peer uses a different algorithm.
    tolerance: float | None
    # Whether the peer is for catalogues above `MAX_EXHAUSTIVE_ITEM_COUNT`. None if it is for all.
    large: bool | None = None


def build_graph_comparison(
    graph: str,
    preset: str,
    variant: str,
    peer_label: str,
    tolerance: float | None,
    large: bool | None = False,
) -> Comparison:
    stage = f"graph_{graph}"
    table = f"edges_{graph}"
    return Comparison(
        graph, preset, stage, table, f"{graph}_{variant}", peer_label, tolerance, large
    )


# Graph tolerances are nonzero because rounding moves a few weights across the threshold.
# Provenance weights often tie, and guru and the peer break ties differently.
COMPARISONS = [
    Comparison("ingest", None, "ingest_ratings", "ratings", "ingest", "polars", 0),
    Comparison("biases", None, "biases", "item_biases", "biases", "polars", 0),
    Comparison("tokens", None, "tokens", "tokens", "tokens", "polars, PyStemmer", None),
    build_graph_comparison("text", "paper", "paper", "BLAS, SciPy", 1e-4),
    build_graph_comparison("ratings", "paper", "paper", "similaripy, twice", 1e-4),
    build_graph_comparison("provenance", "paper", "paper", "NumPy in blocks", 1e-4),
    build_graph_comparison("text", "defaults", "factors", "BLAS on guru's factors", 1e-3),
    build_graph_comparison("text", "defaults", "nearest", "similaripy, 100 nearest", None),
    build_graph_comparison("ratings", "defaults", "nearest", "similaripy, 100 nearest", None),
    build_graph_comparison("provenance", "defaults", "nearest", "NumPy in blocks", 0.05),
    build_graph_comparison("text", "defaults", "faiss", "faiss IVF", None, large=True),
    build_graph_comparison(
        "ratings", "defaults", "cosine", "similaripy, 60 nearest", None, large=True
    ),
    build_graph_comparison(
        "provenance", "defaults", "grouped", "NumPy on groups", None, large=True
    ),
]
GROUPS = list(dict.fromkeys(comparison.group for comparison in COMPARISONS))


def measure_peer(
    peer: str, input_directory: Path, work_directory: Path, args: argparse.Namespace
) -> Any:
    """Returns the median `seconds`, the `rows` and the peak `megabytes` of `peer`."""
    cache_file = work_directory / f"{peer}.json"
    if args.reuse_peers and cache_file.exists():
        return json.loads(cache_file.read_text())

    print(f"Running {peer}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=work_directory) as output_directory:
        runs = [
            run_script("peers.py", peer, input_directory, output_directory)
            for _ in range(args.repeats)
        ]
    result = {
        "seconds": median(run.parse_json()["seconds"] for run in runs),
        "rows": runs[0].parse_json()["rows"],
        "recall": runs[0].parse_json()["recall"],
        "megabytes": max(run.peak_megabytes for run in runs),
    }
    cache_file.write_text(json.dumps(result))
    return result


def format_recall(recall: float | None) -> str:
    return "exact" if recall is None else f"{recall:.3f}"


def compare_with_peers(
    pipelines: dict[str, Pipeline],
    runs: dict[str, list[ProcessResult]],
    work_directory: Path,
    args: argparse.Namespace,
) -> None:
    """Prints one row per selected comparison, and exits with an error if row counts differ."""
    rows = []
    mismatched_peers = []
    for comparison in COMPARISONS:
        preset = comparison.preset or args.presets[0]
        if comparison.group not in args.stages or preset not in pipelines:
            continue
        pipeline = pipelines[preset]
        if comparison.large not in (None, count_items(runs[preset][0]) > MAX_EXHAUSTIVE_ITEM_COUNT):
            continue
        input_directory = pipeline.lake
        if comparison.group == "ingest":
            if "movielens" not in pipeline.dataset.settings:
                continue
            input_directory = pipeline.dataset.directory
        peer_result = measure_peer(comparison.peer, input_directory, work_directory, args)
        seconds = compute_median_seconds(runs[preset], comparison.stage)
        report = parse_stage_reports(runs[preset][0])[comparison.stage]
        row_count = report["rows"][comparison.table]

        if comparison.tolerance is None:
            status = "not comparable"
        elif abs(row_count - peer_result["rows"]) <= comparison.tolerance * row_count:
            status = "agree"
        else:
            status = "DIFFER"
            mismatched_peers.append(comparison.peer)
        rows.append(
            [
                ", ".join(filter(None, [comparison.stage, comparison.preset])),
                comparison.peer_label,
                f"{seconds:.2f}",
                f"{peer_result['seconds']:.2f}",
                f"{peer_result['seconds'] / seconds:.2f}",
                format_recall(report.get("recall")),
                format_recall(peer_result["recall"]),
                f"{peer_result['megabytes']:,.0f}",
                f"{row_count:,}",
                f"{peer_result['rows']:,}",
                status,
            ]
        )

    if rows:
        header = "stage,peer,guru s,peer s,ratio,guru recall,peer recall,peer MB,guru rows,peer rows,rows"
        print_table(header.split(","), rows)
    if mismatched_peers:
        sys.exit(f"guru's row counts differ from those of {', '.join(mismatched_peers)}")
