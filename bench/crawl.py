"""Measures the crawler's throughput and memory against Scrapy's, and its rate-limit accuracy.

Serves saved pages from ../shared/data on loopback. Needs a release build, Scrapy and warcio.
"""

import argparse
import bisect
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

BENCH_DIRECTORY = Path(__file__).resolve().parent
REPOSITORY_ROOT = BENCH_DIRECTORY.parent
PAGES_DIRECTORY = REPOSITORY_ROOT.parent / "shared/data/pages"
PAGE_GLOBS = {
    "rottentomatoes": "rottentomatoes/2021/*",
    "imdb": "imdb/2022/tt[0-2]*[0-9].html.gz",
    # No page of TCM is saved, so the generic parser, which serves it, reads another site's.
    "tcm": "rottentomatoes/2021/*",
}


class Measurement(NamedTuple):
    seconds: float
    peak_megabytes: float


def list_page_files(source: str) -> list[Path]:
    return sorted(PAGES_DIRECTORY.glob(PAGE_GLOBS[source]))


@contextmanager
def start_mock_server(source: str) -> Iterator[str]:
    """Serves the saved pages of `source` on loopback, and yields the base URL."""
    script = BENCH_DIRECTORY / "crawl_server.py"
    command = [sys.executable, str(script), *map(str, list_page_files(source))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}"
        finally:
            server.terminate()


def write_catalog(binary: Path, directory: Path, source: str, page_count: int) -> None:
    """Writes a MovieLens dataset in which film n has the title of the mock server's page n."""
    extract_command = [str(binary), "extract", "--json", "--source", source]
    films = [
        json.loads(subprocess.check_output([*extract_command, str(page_file)]))
        for page_file in list_page_files(source)
    ]
    item_ids = range(1, page_count + 1)
    with (directory / "movies.csv").open("w", encoding="utf-8", newline="") as movies_file:
        writer = csv.writer(movies_file)
        writer.writerow(["movieId", "title", "genres"])
        for item_id in item_ids:
            film = films[item_id % len(films)]
            writer.writerow([item_id, f"{film['title']} ({film['year']})", ""])
    (directory / "ratings.csv").write_text("userId,movieId,rating,timestamp\n1,1,4,0\n")

    # URLs contain a TMDB id that the pages do not, so the crawler matches on title and year.
    id_records = [
        {"item_id": item_id, "source": "ids", "ids": {"tmdb": str(item_id)}} for item_id in item_ids
    ]
    (directory / "ids.jsonl").write_text("\n".join(map(json.dumps, id_records)))


def format_source_settings(base_url: str, requests_per_second: float) -> str:
    return (
        f"base_url = '{base_url}'\npath = '/m/{{tmdb_id}}'\n"
        f"requests_per_second = {requests_per_second}"
    )


def write_config(
    directory: Path, source_settings: dict[str, str], crawler_settings: str = ""
) -> None:
    """Writes pipelines.toml. `source_settings` maps a source's name to its TOML table body."""
    source_tables = "".join(f"[sources.{name}]\n{body}\n" for name, body in source_settings.items())
    (directory / "pipelines.toml").write_text(
        f"[crawler]\ncontact = 'bench@example.org'\n{crawler_settings}\n{source_tables}"
        f"[pipelines.bench]\nmovielens = '.'\nrecords = ['ids.jsonl']\n"
        f"sources = {list(source_settings)}\n"
    )


def wait_for_exit(process: subprocess.Popen[str], start_time: float) -> Measurement:
    _, _, usage = os.wait4(process.pid, 0)
    return Measurement(time.monotonic() - start_time, usage.ru_maxrss / 1024)


def run_guru(binary: Path, directory: Path, page_count: int) -> Measurement:
    """Crawls and extracts, and asserts that every page produced a record."""
    start_time = time.monotonic()
    command = [str(binary), "run", "--json", "--to", "extract"]
    process = subprocess.Popen(
        command, cwd=directory, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )
    assert process.stdout
    stages = {stage["name"]: stage for stage in json.load(process.stdout)["stages"]}
    assert stages["extract"]["rows"]["records"] == page_count
    return wait_for_exit(process, start_time)


def run_scrapy(directory: Path, source: str, base_url: str, page_count: int) -> Measurement:
    start_time = time.monotonic()
    script = BENCH_DIRECTORY / "crawl_scrapy.py"
    command = [sys.executable, str(script), source, base_url, str(page_count)]
    measurement = wait_for_exit(subprocess.Popen(command, cwd=directory, text=True), start_time)
    lines = (directory / "records.jsonl").read_text().splitlines()
    assert sum(bool(json.loads(line)["synopsis"]) for line in lines) == page_count
    return measurement


def fetch_request_times(base_url: str) -> list[float]:
    with urllib.request.urlopen(f"{base_url}/request-times") as response:
        return list(json.load(response))


def measure_throughput(binary: Path, source: str, page_count: int, *, with_scrapy: bool) -> None:
    with start_mock_server(source) as base_url, tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        write_catalog(binary, directory, source, page_count)
        write_config(directory, {source: format_source_settings(base_url, float("inf"))})
        measurements = {"guru": run_guru(binary, directory, page_count)}
        # One request per page, plus robots.txt.
        assert len(fetch_request_times(base_url)) == page_count + 1
        if with_scrapy:
            measurements["Scrapy"] = run_scrapy(directory, source, base_url, page_count)

    for tool, (seconds, peak_megabytes) in measurements.items():
        throughput = page_count / seconds
        print(f"{source}, {page_count} pages, {tool}: {throughput:.0f}/s, {peak_megabytes:.0f} MB")


def measure_rate_limits(binary: Path, rate_limits: list[int], duration_seconds: int) -> None:
    """Crawls one mock server per rate limit concurrently, and prints the achieved rates."""
    source = "rottentomatoes"
    with ExitStack() as stack:
        base_urls = {limit: stack.enter_context(start_mock_server(source)) for limit in rate_limits}
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        source_settings = {
            f"site{limit}": format_source_settings(base_url, limit)
            for limit, base_url in base_urls.items()
        }
        write_catalog(binary, directory, source, max(rate_limits) * duration_seconds)
        write_config(directory, source_settings, f"max_minutes = {duration_seconds / 60}")
        command = [str(binary), "run", "--to", "crawl"]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)

        for limit, base_url in base_urls.items():
            request_times = fetch_request_times(base_url)
            mean_rate = (len(request_times) - 1) / (request_times[-1] - request_times[0])
            peak_rate = max(
                bisect.bisect_left(request_times, request_time + 1) - index
                for index, request_time in enumerate(request_times)
            )
            print(
                f"limit {limit}/s: {mean_rate / limit:.1%} achieved, "
                f"at most {peak_rate} requests in any second"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["speed", "memory", "rates"])
    parser.add_argument("--pages", type=int, default=2000, help="page count (default: 2000)")
    parser.add_argument(
        "--guru", type=Path, default=REPOSITORY_ROOT / "target/release/guru", help="the binary"
    )
    parser.add_argument("--no-scrapy", action="store_true", help="`speed` measures only guru")
    args = parser.parse_args()
    binary = args.guru.resolve()

    if args.benchmark == "speed":
        for source in PAGE_GLOBS:
            measure_throughput(binary, source, args.pages, with_scrapy=not args.no_scrapy)
    elif args.benchmark == "memory":
        for multiplier in (1, 4, 16):
            measure_throughput(binary, "rottentomatoes", args.pages * multiplier, with_scrapy=False)
    else:
        measure_rate_limits(binary, [2, 10, 50, 100], duration_seconds=15)


if __name__ == "__main__":
    main()
