"""Measures the latency of each read-only command and each web route on one lake."""

import json
import time
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from urllib.parse import quote

from processes import Pipeline, run_script
from server import start_server

REPEAT_COUNT = 3
# Placeholders: TITLE and ITEM are the title and id of the most rated film, TYPO is its misspelled
# title, OTHER is the id of its most similar film, RARE is the title of a film with the median rating
# count, TEXT is the commonest words, and OUTPUT is a scratch file.
COMMANDS = [
    "similar TYPO",
    "similar TITLE --genre western",
    "similar TITLE --years 1950-1959",
    "similar TITLE --exclude #OTHER",
    "similar TITLE --with RARE",
    "similar TITLE --method text",
    "similar TITLE --method cf-cosine",
    "similar TITLE -n 200",
    "recommend TITLE --answer any",
    "recommend TITLE --with RARE --no-questions",
    "recommend TITLE --want drama --no-questions",
    "search TEXT --genre western",
    "explain TITLE",
    "export similar --output OUTPUT",
    "family TITLE",
    "graphml text --family TITLE",
    "evaluate",
    "tables",
    "views",
    "path families",
    "snapshots",
    "show",
    "diff 1 1",
    "status",
    "runs",
    "metrics",
    "verify",
    "gc --dry-run",
]
ROUTES = [
    "/",
    "/find?wish=TEXT",
    "/items",
    "/items/ITEM",
    "/items/ITEM/like/OTHER",
    "/families",
    "/families/text/ITEM",
    "/dialogue/ITEM",
    "/label",
    "/study",
    "/lake",
    "/metrics",
    "/api/search?q=TYPO",
    "/api/search/text?q=TEXT",
    "/api/starters",
    "/api/items/ITEM",
    "/api/items/ITEM/similar",
    "/api/items/ITEM/similar?n=100",
    "/api/items/ITEM/similar?category=western",
    "/api/items/ITEM/similar?with=OTHER",
    "/api/items/ITEM/similar?exclude=OTHER",
    "/api/items/ITEM/families",
]


class QueryItem(NamedTuple):
    title: str
    item_id: int
    most_similar_id: int


class TimedResponse(NamedTuple):
    latency_ms: float
    # The parsed body of an `/api/` route, otherwise None.
    json: Any


def measure_queries(pipeline: Pipeline) -> dict[str, str]:
    """Measures the four everyday commands from process start, on popular and on rare inputs."""
    item_ids = pipeline.sample_titles()
    pair_files = [write_pairs(pipeline, title, item_id) for title, item_id in item_ids.items()]
    arguments_by_command = {
        "similar": [[title] for title in item_ids],
        "recommend": [[title, "--no-questions"] for title in item_ids],
        "search": [[text] for text in sample_texts(pipeline)],
        "score": [[str(path)] for path in pair_files],
    }
    metrics = {}
    for command, cases in arguments_by_command.items():
        results = [pipeline.run_command(command, *arguments) for arguments in cases * REPEAT_COUNT]
        latencies_ms = [result.seconds * 1e3 for result in results]
        metrics[f"guru {command}, median (max) ms"] = (
            f"{median(latencies_ms):.0f} ({max(latencies_ms):.0f})"
        )
        peak_megabytes = max(result.peak_megabytes for result in results)
        metrics[f"guru {command}, peak MB"] = f"{peak_megabytes:.0f}"
    return metrics


def write_pairs(pipeline: Pipeline, title: str, item_id: int) -> Path:
    """Writes a file that pairs a film with each of the ten most similar to it."""
    similar_items = pipeline.run_command("similar", title, "--json").parse_json()
    path = pipeline.config.with_suffix(f".pairs-{item_id}.csv")
    rows = [f"{item_id},{item['item_id']}\n" for item in similar_items]
    path.write_text("".join(["item_id,other_id\n", *rows]))
    return path


def sample_texts(pipeline: Pipeline) -> list[str]:
    texts: list[str] = run_script("titles.py", pipeline.lake, "words").parse_json()
    return texts


def measure_commands(pipeline: Pipeline) -> dict[str, str]:
    item = select_query_item(pipeline)
    substitutions = {
        "TITLE": item.title,
        "TYPO": add_typo(item.title),
        "#OTHER": f"#{item.most_similar_id}",
        "RARE": list(pipeline.sample_titles())[-1],
        "TEXT": sample_texts(pipeline)[0],
        "OUTPUT": str(pipeline.config.with_suffix(".export.parquet")),
    }

    metrics = {}
    for command in COMMANDS:
        arguments = [substitutions.get(argument, argument) for argument in command.split()]
        seconds = median(pipeline.run_command(*arguments).seconds for _ in range(REPEAT_COUNT))
        metrics[f"guru {command}, ms"] = f"{seconds * 1e3:.0f}"
    return metrics


def measure_routes(pipeline: Pipeline) -> dict[str, str]:
    """Measures each route's cold latency, which may include loading tables, and its warm median."""
    item = select_query_item(pipeline)
    text = quote(sample_texts(pipeline)[0])
    start_time = time.perf_counter()
    with start_server(pipeline.binary, pipeline.lake) as connection:
        metrics = {"guru serve, startup, ms": f"{(time.perf_counter() - start_time) * 1e3:.0f}"}
        for route in ROUTES:
            path = route.replace("ITEM", str(item.item_id))
            path = path.replace("OTHER", str(item.most_similar_id))
            path = path.replace("TYPO", quote(add_typo(item.title))).replace("TEXT", text)
            cold_ms = send_request(connection, path).latency_ms
            warm_ms = median(send_request(connection, path).latency_ms for _ in range(REPEAT_COUNT))
            metrics[f"GET {route}, cold (warm) ms"] = f"{cold_ms:.0f} ({warm_ms:.1f})"

        latencies_ms: list[float] = []
        for starter_id in pipeline.sample_titles().values():
            latencies_ms.extend(measure_dialogue(connection, starter_id))
    metrics["follow-up question, median (max) ms"] = (
        f"{median(latencies_ms):.1f} ({max(latencies_ms):.1f})"
    )
    return metrics


def measure_dialogue(connection: HTTPConnection, starter_id: int) -> Iterator[float]:
    """Yields the latency in milliseconds after each answer.

    The server replays the dialogue on every request, so this is an upper bound for the CLI.
    """
    path = f"/api/dialogue/{starter_id}"
    step = send_request(connection, path).json
    query = f"snapshot={step['snapshot']}&seed={step['seed']}"
    answers = []
    while step["question"]:
        answers.append("0" if step["question"]["options"] else "no")
        response = send_request(connection, f"{path}?{query}&answers={','.join(answers)}")
        step = response.json
        yield response.latency_ms


def select_query_item(pipeline: Pipeline) -> QueryItem:
    """Returns the most rated film."""
    title, item_id = next(iter(pipeline.sample_titles().items()))
    similar_items = pipeline.run_command("similar", title, "--json").parse_json()
    return QueryItem(title, item_id, similar_items[0]["item_id"])


def add_typo(title: str) -> str:
    """Transposes the third and fourth characters of `title`."""
    return title[:2] + title[3] + title[2] + title[4:]


def send_request(connection: HTTPConnection, path: str) -> TimedResponse:
    """Sends a GET request for `path`. The latency includes following redirects."""
    start_time = time.perf_counter()
    while True:
        connection.request("GET", path)
        response = connection.getresponse()
        body = response.read()
        location = response.getheader("location")
        if not location:
            break
        path = location
    latency_ms = (time.perf_counter() - start_time) * 1e3

    if response.status != 200:
        raise RuntimeError(f"GET {path} returned status {response.status}, expected 200")
    return TimedResponse(latency_ms, json.loads(body) if path.startswith("/api/") else None)
