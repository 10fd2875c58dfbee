"""Measures `extract` on a whole archive of Wikipedia articles, and after 1% of them have changed.

Serves generated articles on loopback. With --saved-pages they are the real articles in
../shared/data, each with a generated plot of its own plot's length. Needs a release build.
"""

import argparse
import gzip
import json
import random
import re
import statistics
import subprocess
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import accumulate
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
SAVED_PAGES = REPOSITORY_ROOT.parent / "shared/data/pages/wikipedia/dump-wikitext"
VOCABULARY_SIZE = 20_000
SENTENCE_COUNT = 50_000
WORDS_PER_SENTENCE = 20
CHANGED_FRACTION = 0.01


class Wiki:
    """Generates each article from its number and its revision."""

    def __init__(self, plot_words: int, other_words: int):
        generator = random.Random(0)
        letters = "etaoinshrdlucmfwypvbgk"
        words = [
            "".join(generator.choices(letters, k=2 + len(str(rank)) + rank % 3))
            for rank in range(VOCABULARY_SIZE)
        ]
        zipf_weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY_SIZE + 1)))
        self.sentences = []
        for _ in range(SENTENCE_COUNT):
            *sentence, link = generator.choices(
                words, cum_weights=zipf_weights, k=WORDS_PER_SENTENCE
            )
            self.sentences.append(f"{' '.join(sentence).capitalize()} [[{link}]].")
        self.plot_sentences = plot_words // WORDS_PER_SENTENCE
        self.other_sentences = other_words // WORDS_PER_SENTENCE
        self.revisions: dict[int, int] = {}

    def render_article(self, number: int) -> str:
        generator = random.Random(f"{number} {self.revisions.get(number)}")
        people = [f"[[Person {generator.randrange(50_000)}]]" for _ in range(8)]
        lead = " ".join(generator.choices(self.sentences, k=5))
        plot = " ".join(generator.choices(self.sentences, k=self.plot_sentences))
        production = " ".join(
            f"{sentence}<ref>{{{{cite web |url=https://news.example/{number}/{index} "
            f"|title=Report {index} |work=The Daily |date=May 1, 2020}}}}</ref>"
            for index, sentence in enumerate(
                generator.choices(self.sentences, k=self.other_sentences)
            )
        )
        stars = "".join(f"\n* {person}" for person in people[2:])
        return (
            f"{{{{Infobox film\n| name = Film {number}\n| director = {people[0]}\n"
            f"| writer = {people[1]}\n| starring = {{{{Plainlist|{stars}\n}}}}\n"
            "| released = {{Film date|2020|5|1}}\n| country = France\n| language = French\n}}\n"
            f"'''''Film {number}''''' is a 2020 drama film. {lead}\n\n== Plot ==\n{plot}\n\n"
            f"== Production ==\n{production}\n\n"
            f"== External links ==\n* {{{{IMDb title|{number:07}}}}}\n"
        )

    def query_revisions(self, titles: list[str], includes_content: bool) -> dict[str, Any]:
        pages = []
        for title in titles:
            number = int(title.split()[1])
            revision: dict[str, Any] = {"revid": self.revisions.get(number, 1)}
            if includes_content:
                revision["slots"] = {"main": {"content": self.render_article(number)}}
            pages.append({"pageid": number, "ns": 0, "title": title, "revisions": [revision]})
        return {"batchcomplete": True, "query": {"pages": pages}}


class SavedPageWiki(Wiki):
    """Serves the saved articles in turn, with the IMDb id and the plot replaced."""

    def __init__(self) -> None:
        super().__init__(0, 0)
        # The wikitext before the plot, the plot's sentence count, and the wikitext after it.
        self.templates: list[tuple[str, int, str]] = []
        for path in sorted(SAVED_PAGES.glob("[!n]*.xml.gz")):
            text = ElementTree.fromstring(gzip.decompress(path.read_bytes())).findtext(".//{*}text")
            if match := re.fullmatch(r"(.*?\n== ?Plot ?==\n)(.*?)(\n==[^=].*)", text or "", re.S):
                head, plot, tail = match.groups()
                self.templates.append((head, len(plot.split()) // WORDS_PER_SENTENCE, tail))
        if not self.templates:
            raise SystemExit(f"--saved-pages found no article with a plot in {SAVED_PAGES}")

    def render_article(self, number: int) -> str:
        head, sentence_count, tail = self.templates[number % len(self.templates)]
        generator = random.Random(f"{number} {self.revisions.get(number)}")
        plot = " ".join(generator.choices(self.sentences, k=sentence_count))
        imdb_link = f"External links==\n{{{{IMDb title|{number:07}}}}}"
        return head + plot + re.sub("External links ?==", imdb_link, tail)


def start_server(wiki: Wiki) -> str:
    """Serves `wiki` until the process exits, and returns the base URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            parameters = dict(parse_qsl(urlsplit(self.path).query))
            titles = parameters["titles"].split("|")
            body = json.dumps(wiki.query_revisions(titles, "content" in parameters["rvprop"]))
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def write_project(directory: Path, article_count: int, base_url: str) -> None:
    rows = (f"{number},Film {number},2020,tt{number:07}" for number in range(1, article_count + 1))
    (directory / "items.csv").write_text("\n".join(["item_id,title,year,imdb_id", *rows, ""]))
    (directory / "pipelines.toml").write_text(
        "[crawler]\ncontact = 'ops@example.org'\n"
        f"[sources.wikipedia]\nbase_url = '{base_url}'\n"
        "requests_per_second = inf\nmax_age_days = 0\n"
        "[pipelines.bench]\nitems = 'items.csv'\nsources = ['wikipedia']\n"
    )


def time_extraction(binary: Path, directory: Path, *arguments: str) -> float:
    """Runs the pipeline with `arguments`, and returns the seconds that `extract` took."""
    command = [str(binary), "run", "--json", *arguments]
    result = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(result.stderr)
    stages = json.loads(result.stdout)["stages"]
    stage = next(stage for stage in stages if stage["name"] == "extract")
    assert stage["status"] == "built" and stage["rows"]["omissions"] == 0, stage
    return float(stage["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--guru", type=Path, default=REPOSITORY_ROOT / "target/release/guru")
    parser.add_argument("--articles", type=int, default=100_000)
    parser.add_argument("--plot-words", type=int, default=400)
    parser.add_argument("--other-words", type=int, default=1200)
    parser.add_argument("--saved-pages", action="store_true")
    parser.add_argument("--refreshes", type=int, default=3)
    arguments = parser.parse_args()
    binary = arguments.guru.resolve()

    sizes = (arguments.plot_words, arguments.other_words)
    wiki = SavedPageWiki() if arguments.saved_pages else Wiki(*sizes)
    numbers = range(1, arguments.articles + 1)
    mean_size = statistics.mean(len(wiki.render_article(number)) for number in numbers[:100])
    print(f"{len(numbers):,} articles of {mean_size:,.0f} characters on average")
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_project(directory, len(numbers), start_server(wiki))
        first_seconds = time_extraction(binary, directory, "--to", "extract")
        print(f"first run: {first_seconds:.2f} s")

        refresh_seconds = []
        for revision in range(2, 2 + arguments.refreshes):
            changed = random.Random(revision).sample(numbers, int(len(numbers) * CHANGED_FRACTION))
            wiki.revisions.update(dict.fromkeys(changed, revision))
            refresh_seconds.append(time_extraction(binary, directory, "--to", "extract"))
            print(f"refresh of {len(changed):,} articles: {refresh_seconds[-1]:.2f} s")
    print(f"first run / median refresh: {first_seconds / statistics.median(refresh_seconds):.1f}")


if __name__ == "__main__":
    main()
