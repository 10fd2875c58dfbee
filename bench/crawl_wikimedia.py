"""Times a first crawl of a mock Wikidata and Wikipedia whose latency grows with the batch size.

`wbgetentities` takes 0.9 s for 20 ids and 1.5 s for 50. Asserts that the requests follow
Wikimedia's robot policy, and compares the duration with the range that `guru plan` gives.
"""

import argparse
import json
import re
import subprocess
import tempfile
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
FIRST_PERSON_ITEM = 2_000_000_000
FIRST_FILM_ITEM = 1_000_000_000
FILM_YEAR = 1990
# Wikimedia's limits for the Action API.
MAX_REQUESTS_PER_MINUTE = 200
MAX_REQUESTS_PER_SECOND = 4
SLOW_RESPONSE_SECONDS = 1
PAUSE_SECONDS = 5

Json = dict[str, Any]


class RecordedRequest(NamedTuple):
    start_time: float
    end_time: float
    operation: str
    parameters: dict[str, str]


def build_claim(value: object) -> list[Json]:
    return [{"rank": "normal", "mainsnak": {"datavalue": {"value": value}}}]


def build_entity(item_id: str) -> Json:
    """Each film has a director, and two consecutive films have the same one."""
    item_number = int(item_id[1:])
    if item_number >= FIRST_PERSON_ITEM:
        return {"id": item_id, "labels": {"en": {"value": f"Person {item_number}"}}}
    number = item_number - FIRST_FILM_ITEM
    return {
        "id": item_id,
        "labels": {"en": {"value": f"Tide {number}"}},
        "sitelinks": {"enwiki": {"title": f"Tide {number}"}},
        "claims": {
            "P31": build_claim({"id": "Q11424"}),
            "P57": build_claim({"id": f"Q{FIRST_PERSON_ITEM + number // 2}"}),
            "P345": build_claim(f"tt{number:07}"),
            "P577": build_claim({"time": f"+{FILM_YEAR}-01-01T00:00:00Z"}),
        },
    }


def build_article(title: str) -> Json:
    wikitext = (
        f"{{{{Infobox film\n| name = {title}\n| released = {FILM_YEAR}\n}}}}\n"
        f"== Plot ==\nA pilot loses cargo {title.split()[-1]} in a storm, and rows out to find it."
    )
    return {"title": title, "revisions": [{"revid": 1, "slots": {"main": {"content": wikitext}}}]}


def handle_operation(parameters: dict[str, str]) -> tuple[str, Json]:
    """Returns the name of the requested operation, and its response."""
    query = parameters.get("query", "") + parameters.get("srsearch", "")
    items = {id_: f"Q{FIRST_FILM_ITEM + int(id_[2:])}" for id_ in re.findall(r"tt\d+", query)}
    if "query" in parameters:
        rows = [{"imdb": {"value": id_}, "item": {"value": item}} for id_, item in items.items()]
        return "SPARQL", {"results": {"bindings": rows}}
    if "srsearch" in parameters:
        results = [{"title": item} for item in items.values()][: int(parameters["srlimit"])]
        return "search", {"query": {"search": results}}
    if "ids" in parameters:
        item_ids = parameters["ids"].split("|")
        time.sleep(0.5 + 0.02 * len(item_ids))
        return "wbgetentities", {"entities": {id_: build_entity(id_) for id_ in item_ids}}
    pages = [build_article(title) for title in parameters["titles"].split("|")]
    return "articles", {"query": {"pages": pages}}


def start_server(requests: list[RecordedRequest]) -> str:
    """Starts a mock server that appends to `requests`, and returns its base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            start_time = time.monotonic()
            form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            parameters = dict(parse_qsl(form or urlsplit(self.path).query))
            operation, response = handle_operation(parameters)
            body = json.dumps(response).encode()
            requests.append(RecordedRequest(start_time, time.monotonic(), operation, parameters))
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def do_POST(self) -> None:
            self.do_GET()

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def write_project(directory: Path, film_count: int, source_tables: str) -> None:
    numbers = range(1, film_count + 1)
    movies = "".join(f"{number},Tide {number} ({FILM_YEAR}),Drama\n" for number in numbers)
    links = "".join(f"{number},{number:07},\n" for number in numbers)
    (directory / "movies.csv").write_text(f"movieId,title,genres\n{movies}")
    (directory / "links.csv").write_text(f"movieId,imdbId,tmdbId\n{links}")
    (directory / "ratings.csv").write_text("userId,movieId,rating,timestamp\n1,1,4,0\n")
    (directory / "pipelines.toml").write_text(
        f"[crawler]\ncontact = 'bench@example.org'\n{source_tables}"
        "[pipelines.bench]\nmovielens = '.'\n"
    )


def check_robot_policy(requests: list[RecordedRequest]) -> None:
    requests = sorted(requests, key=lambda request: request.start_time)
    for previous, request in pairwise(requests):
        is_slow = previous.end_time - previous.start_time > SLOW_RESPONSE_SECONDS
        assert request.start_time - previous.end_time >= (PAUSE_SECONDS if is_slow else 0)
    for limit, seconds in [(MAX_REQUESTS_PER_SECOND, 1), (MAX_REQUESTS_PER_MINUTE, 60)]:
        for first, last in zip(requests, requests[limit:], strict=False):
            assert last.start_time - first.start_time >= seconds
    for request in requests:
        assert request.operation == "SPARQL" or request.parameters["maxlag"] == "5"


def run_guru(binary: Path, directory: Path, *arguments: str) -> dict[str, Json]:
    """Returns the stages of the command's JSON report, by name."""
    output = subprocess.check_output([binary, *arguments, "--json"], cwd=directory)
    return {stage["name"]: stage for stage in json.loads(output)["stages"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--films", type=int, default=9742, help="film count (default: 9742)")
    parser.add_argument(
        "--guru", type=Path, default=REPOSITORY_ROOT / "target/release/guru", help="the binary"
    )
    parser.add_argument("--no-sparql", action="store_true", help="look up ids by search only")
    args = parser.parse_args()
    binary = args.guru.resolve()

    requests: list[RecordedRequest] = []
    source_tables = f"[sources.wikipedia]\nbase_url = '{start_server(requests)}'\n"
    source_tables += f"[sources.wikidata]\nbase_url = '{start_server(requests)}'\n"
    if not args.no_sparql:
        source_tables += f"sparql_url = '{start_server(requests)}/sparql'\n"

    with tempfile.TemporaryDirectory() as temp_directory:
        directory = Path(temp_directory)
        write_project(directory, args.films, source_tables)
        estimate = run_guru(binary, directory, "plan")["crawl"]["estimate"]
        start_time = time.monotonic()
        stages = run_guru(binary, directory, "run", "--to", "extract")
        minutes = (time.monotonic() - start_time) / 60

    # An older binary gives one number.
    min_minutes = estimate["minutes"]
    max_minutes = estimate.get("max_minutes", min_minutes)
    verdict = "within" if min_minutes <= minutes <= max_minutes else "outside"
    print(f"plan: {min_minutes:.1f} to {max_minutes:.1f} minutes; the crawl is {verdict} the range")
    print(f"{minutes:.1f} minutes; {dict(Counter(request.operation for request in requests))}")
    assert stages["extract"]["rows"]["records"] == 2 * args.films
    check_robot_policy(requests)


if __name__ == "__main__":
    main()
