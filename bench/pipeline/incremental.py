"""Times incremental builds that add or remove a random 1% of the films, against full builds."""

import csv
import gzip
import json
import random
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from statistics import median

from processes import Dataset, Pipeline

HOLDOUT_FRACTION = 0.01
# The index of the movie id column in each MovieLens file.
MOVIE_ID_COLUMNS = {"movies": 0, "links": 0, "ratings": 1, "tags": 1}


def get_field(line: bytes, column_index: int) -> bytes:
    return re.split(b"::|,", line, maxsplit=column_index + 1)[column_index]


def copy_matching_lines(
    source: Path, destination: Path, predicate: Callable[[bytes], bool]
) -> None:
    open_file = gzip.open if source.suffix == ".gz" else open
    with open_file(source, "rb") as reader, open_file(destination, "wb") as writer:
        writer.writelines(line for line in reader if predicate(line))


def copy_movielens_file(file: Path, output_directory: Path, excluded_ids: set[bytes]) -> None:
    column_index = MOVIE_ID_COLUMNS[file.stem]
    copy_matching_lines(
        file,
        output_directory / file.name,
        lambda line: get_field(line, column_index) not in excluded_ids,
    )


def write_subset(dataset: Dataset, output_directory: Path) -> Dataset:
    """Copies `dataset` without `HOLDOUT_FRACTION` of its films. Records must be JSON Lines."""
    output_directory.mkdir(exist_ok=True)
    files = [file for file in dataset.directory.iterdir() if file.stem in MOVIE_ID_COLUMNS]
    movies_file = next(file for file in files if file.stem == "movies")
    movie_lines = movies_file.read_bytes().splitlines()
    movie_ids = [get_field(line, 0) for line in movie_lines if line[:1].isdigit()]
    excluded_ids = set(random.Random(1).sample(movie_ids, round(HOLDOUT_FRACTION * len(movie_ids))))
    for file in files:
        copy_movielens_file(file, output_directory, excluded_ids)

    with (dataset.directory / "links.csv").open() as links_file:
        excluded_imdb_ids = {
            f"tt{row[1]:0>7}" for row in csv.reader(links_file) if row[0].encode() in excluded_ids
        }
    record_files = [Path(file) for file in dataset.settings["records"]]
    for file in record_files:
        copy_matching_lines(
            file,
            output_directory / file.name,
            lambda line: json.loads(line)["imdb_id"] not in excluded_imdb_ids,
        )
    copied_files = [output_directory / file.name for file in record_files]
    return Dataset.from_movielens(output_directory, copied_files)


def read_mean_family_scores(pipeline: Pipeline) -> dict[str, float]:
    graphs = pipeline.run_command("evaluate", "--json").parse_json()["families"]
    return {graph["rationale"]: graph["score"] for graph in graphs}


def build_base_lake(pipeline: Pipeline, destination: Path) -> Path:
    """Runs a full build, and moves its lake to `destination`."""
    pipeline.run_from_scratch()
    shutil.rmtree(destination, ignore_errors=True)
    return pipeline.lake.rename(destination)


def time_incremental_run(pipeline: Pipeline, base_lake: Path) -> float:
    """Returns the duration in seconds of a run that starts from a copy of `base_lake`."""
    shutil.rmtree(pipeline.lake, ignore_errors=True)
    shutil.copytree(base_lake, pipeline.lake, symlinks=True)
    return pipeline.run().seconds


def measure_builds(baseline: Pipeline, subset: Dataset, repeat_count: int) -> dict[str, str]:
    """Times incremental builds between `subset` and the dataset of `baseline`.

    `baseline` has incremental builds disabled, so its time excludes storing incremental state.
    """
    work_directory = baseline.lake.parent / "incremental"

    def configure_pipeline(dataset: Dataset) -> Pipeline:
        """Overwrites the shared config file, so only the latest result is valid."""
        return Pipeline(
            baseline.binary, baseline.preset, dataset, work_directory, incremental={"enabled": True}
        )

    full_lake = build_base_lake(configure_pipeline(baseline.dataset), work_directory / "full")
    pipeline = configure_pipeline(subset)
    subset_lake = build_base_lake(pipeline, work_directory / "subset")
    removal_seconds = [time_incremental_run(pipeline, full_lake) for _ in range(repeat_count)]

    pipeline = configure_pipeline(baseline.dataset)
    full_seconds = []
    addition_seconds = []
    ratios = []
    for _ in range(repeat_count):
        full_seconds.append(baseline.run_from_scratch().seconds)
        addition_seconds.append(time_incremental_run(pipeline, subset_lake))
        ratios.append(addition_seconds[-1] / full_seconds[-1])

    actual_scores = read_mean_family_scores(pipeline)
    expected_scores = read_mean_family_scores(baseline)
    max_relative_error = max(
        abs(actual_scores[graph] / expected_score - 1)
        for graph, expected_score in expected_scores.items()
    )
    return {
        "full build, s": f"{median(full_seconds):.2f}",
        "adding 1%, s": f"{median(addition_seconds):.2f}",
        "adding 1%, share (min to max)": f"{median(ratios):.3f} ({min(ratios):.3f} to {max(ratios):.3f})",
        "max difference in a graph's mean family score": f"{max_relative_error:.2%}",
        "removing 1%, s": f"{median(removal_seconds):.2f}",
        "removing 1%, share": f"{median(removal_seconds) / median(full_seconds):.3f}",
    }
