"""Reads the reports of `guru run --json`, and prints the benchmark's tables."""

from collections.abc import Iterable, Sequence
from statistics import median
from typing import Any

from processes import ProcessResult


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints a Markdown table, with columns padded to equal width."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print()
    for line in [header, ["-" * width for width in widths], *lines[1:]]:
        print("|", " | ".join(map(str.ljust, line, widths)), "|", flush=True)


def parse_stage_reports(run: ProcessResult) -> dict[str, Any]:
    return {stage["name"]: stage for stage in run.parse_json()["stages"]}


def compute_median_seconds(runs: list[ProcessResult], stage: str) -> float:
    return float(median(parse_stage_reports(run)[stage]["seconds"] for run in runs))


def count_items(run: ProcessResult) -> int:
    return int(parse_stage_reports(run)["merge"]["rows"]["items"])


def compute_shardable_share(run: ProcessResult) -> float:
    """Returns the share of the run's CPU time that shards divide."""
    report = run.parse_json()
    seconds = sum(stage.get("shardable_cpu_seconds") or 0 for stage in report["stages"])
    return float(seconds / report["cpu_seconds"])
