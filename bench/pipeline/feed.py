"""Measures the ingest of a directory of daily viewings: the first run, and then one more day.

The peer is a polars script that builds the same ratings from all files.
"""

import argparse
import math
import os
import shutil
import statistics
import tempfile
from pathlib import Path

from processes import ProcessResult, run_process, run_script

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent.parent
EXTRA_DAY_COUNT = 3
STAGES = ["ingest_catalogue", "ingest_ratings"]
SETTINGS = """[pipelines.feed]
sources = []
items = "items.csv"
interactions = { file = "events", feedback = "implicit", columns = { rating = "seconds" } }
"""


def print_median(name: str, results: list[ProcessResult]) -> float:
    seconds = statistics.median(result.seconds for result in results)
    peak_megabytes = max(result.peak_megabytes for result in results)
    print(f"{name:<42}{seconds:>8.3f} s{peak_megabytes:>8.0f} MB")
    return seconds


def print_ingests(name: str, results: list[ProcessResult]) -> float:
    """Prints and returns the median time of whole processes, and prints that of each stage."""
    seconds = print_median(name, results)
    stages = [stage for result in results for stage in result.parse_json()["stages"]]
    for stage_name in STAGES:
        times = [stage["seconds"] for stage in stages if stage["name"] == stage_name]
        print(f"  {stage_name:<40}{statistics.median(times):>8.3f} s")
    return seconds


def run_benchmark(binary: Path, data_directory: Path, work_directory: Path) -> None:
    def run_ingest() -> ProcessResult:
        config = work_directory / "pipelines.toml"
        return run_process(binary, "run", "--json", "--to", STAGES[-1], "--config", config)

    def add_day(path: Path) -> None:
        os.link(path, work_directory / "events" / path.name)

    (work_directory / "pipelines.toml").write_text(SETTINGS)
    shutil.copy(data_directory / "items.csv", work_directory)
    (work_directory / "events").mkdir()
    days = sorted((data_directory / "events").iterdir())
    for path in days[:-EXTRA_DAY_COUNT]:
        add_day(path)
        # Both tools start with the files in the page cache.
        path.read_bytes()

    peer = run_script("feed_data.py", "ingest", work_directory)
    print_median("polars, all files to ratings", [peer])
    first_seconds = print_ingests("guru, all files to ratings", [run_ingest()])
    actual, expected = run_script("feed_data.py", "compare", work_directory).parse_json()
    if actual[0] != expected[0] or not math.isclose(actual[1], expected[1], rel_tol=1e-6):
        raise SystemExit(f"[row count, confidence sum] is {actual}, but polars has {expected}")

    daily_results = []
    for path in days[-EXTRA_DAY_COUNT:]:
        add_day(path)
        daily_results.append(run_ingest())
    daily_seconds = print_ingests("guru, one more day to ratings", daily_results)
    print(f"One more day takes 1/{first_seconds / daily_seconds:.1f} of the first ingest.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--guru", type=Path, default=REPOSITORY_ROOT / "target/release/guru")
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--events", type=int, default=30_000_000)
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    parser.add_argument("--cache", type=Path, default=REPOSITORY_ROOT / "target/bench")
    args = parser.parse_args()

    data_directory = args.cache / f"feed-{args.days}-{args.events}-{args.format}"
    if not data_directory.exists():
        temp_directory = data_directory.with_suffix(".tmp")
        sizes = [str(args.days + EXTRA_DAY_COUNT), str(args.events // args.days)]
        run_script("feed_data.py", "generate", temp_directory, *sizes, args.format)
        temp_directory.rename(data_directory)
    with tempfile.TemporaryDirectory(dir=args.cache) as work_directory:
        run_benchmark(args.guru, data_directory, Path(work_directory))


if __name__ == "__main__":
    main()
