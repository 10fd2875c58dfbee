"""Builds the benchmark's lakes with guru, and reads their tables."""

import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

# Book lists must still hold ten books after those of the seed's author are removed.
BOOK_LIST_LENGTH = 200
BOOK_FILES = ("books.csv.gz", "descriptions.jsonl.gz", "ratings.parquet")


@dataclass
class Lake:
    binary: Path
    directory: Path

    @property
    def location(self) -> Path:
        return self.directory / "lake"

    def run_guru(self, *arguments: str | Path) -> str:
        """Returns guru's stdout. Exits with its stderr if it fails."""
        command = [str(part) for part in (self.binary, *arguments)]
        result = subprocess.run(command, cwd=self.directory, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(f"{' '.join(command)} exited with code {result.returncode}:\n{result.stderr}")
        return result.stdout

    def run_guru_json(self, *arguments: str | Path) -> Any:
        return json.loads(self.run_guru(*arguments, "--json"))

    def read_table(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self.location / "latest" / name / "*.parquet")


@dataclass
class LakeBuilder:
    binary: Path
    data_directory: Path
    output_directory: Path
    neighbour_search: str

    def build_movielens(self, dataset: str) -> Lake:
        return self.publish_movielens(dataset, self.data_directory / "movielens" / dataset)

    def build_with_ratings(self, name: str, dataset: str, ratings: pl.DataFrame) -> Lake:
        """Builds the MovieLens set `dataset` with `ratings` instead of its own."""
        input_directory = self.output_directory / name / dataset
        input_directory.mkdir(parents=True, exist_ok=True)
        for path in (self.data_directory / "movielens" / dataset).iterdir():
            if path.stem == "ratings" and path.suffix == ".dat":
                rows = ratings.select("user_id", "item_id", pl.col("rating").cast(pl.Int32))
                lines = (f"{user}::{item}::{rating}::0\n" for user, item, rating in rows.rows())
                (input_directory / path.name).write_text("".join(lines))
            elif path.stem == "ratings":
                rows = ratings.select(
                    userId="user_id", movieId="item_id", rating="rating", timestamp=0
                )
                rows.write_csv(input_directory / path.name)
            elif path.stem != "tags":
                shutil.copyfile(path, input_directory / path.name)
        return self.publish_movielens(name, input_directory)

    def build_goodbooks(self) -> Lake:
        source_directory = self.data_directory / "goodbooks"
        config = (source_directory / "pipelines.toml").read_text()
        for file_name in BOOK_FILES:
            config = config.replace(f'"{file_name}"', quote_path(source_directory / file_name))
        config += f"\n[pipelines.books.similar]\nneighbours = {BOOK_LIST_LENGTH}\n"
        return self.publish("goodbooks", config)

    def publish_movielens(self, name: str, input_directory: Path) -> Lake:
        records = quote_path(self.data_directory / "films.jsonl.gz")
        settings = f"movielens = {quote_path(input_directory)}\nrecords = [{records}]\nsources = []"
        return self.publish(name, f"[pipelines.films]\n{settings}\n")

    def publish(self, name: str, config: str) -> Lake:
        print(f"Building {name}", file=sys.stderr)
        lake = Lake(self.binary, self.output_directory / name)
        lake.directory.mkdir(parents=True, exist_ok=True)
        setting = f'neighbour_search = "{self.neighbour_search}"'
        config = re.sub(r"^\[pipelines\.\w+\]$", rf"\g<0>\n{setting}", config, flags=re.MULTILINE)
        (lake.directory / "pipelines.toml").write_text(config)
        lake.run_guru("run")
        return lake


def quote_path(path: Path) -> str:
    """Formats `path` as a TOML string."""
    return json.dumps(str(path), ensure_ascii=False)
