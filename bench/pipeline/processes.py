"""Runs guru and the peer scripts as subprocesses, and measures their time and peak memory.

The parent process imports no large library, because a child inherits its parent's peak RSS.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SCRIPT_DIRECTORY = Path(__file__).parent
# Removed from the environment: they can restrict OpenBLAS to slower kernels than the CPU supports.
OPENBLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# `ru_maxrss` is in bytes on macOS and in kilobytes on Linux.
RSS_UNITS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e3


@dataclass
class ProcessResult:
    seconds: float
    peak_megabytes: float
    stdout: str

    def parse_json(self) -> Any:
        return json.loads(self.stdout)


@dataclass
class Dataset:
    """A directory of input files, and the pipeline settings that name them."""

    directory: Path
    settings: dict[str, Any]

    @staticmethod
    def from_movielens(directory: Path, record_files: list[Path]) -> "Dataset":
        records = [str(file.resolve()) for file in record_files]
        return Dataset(directory, {"movielens": str(directory.resolve()), "records": records})

    @staticmethod
    def from_config(config_file: Path) -> "Dataset":
        """Reads the only pipeline of `config_file`, and makes its file paths absolute."""
        directory = config_file.parent.resolve()
        (settings,) = tomllib.loads(config_file.read_text())["pipelines"].values()
        return Dataset(directory, resolve_paths(settings, directory))


def resolve_paths(value: Any, directory: Path) -> Any:
    """Replaces each string in `value` that names a path in `directory` with that path."""
    if isinstance(value, dict):
        return {name: resolve_paths(entry, directory) for name, entry in value.items()}
    if isinstance(value, list):
        return [resolve_paths(entry, directory) for entry in value]
    if isinstance(value, str) and value and (directory / value).exists():
        return str(directory / value)
    return value


def format_toml(value: Any) -> str:
    if isinstance(value, dict):
        entries = (f"{json.dumps(name)} = {format_toml(entry)}" for name, entry in value.items())
        return f"{{ {', '.join(entries)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(format_toml, value))}]"
    return json.dumps(value, ensure_ascii=False)


def run_process(*command: str | Path) -> ProcessResult:
    """Runs and measures `command`. Exits with its stderr if it fails."""
    environment = {
        name: value for name, value in os.environ.items() if name not in OPENBLAS_OVERRIDES
    }
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        start_time = time.perf_counter()
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr, env=environment
        )
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start_time
        child.returncode = os.waitstatus_to_exitcode(status)

        stdout.seek(0)
        stderr.seek(0)
        if child.returncode != 0:
            command_line = " ".join(map(str, command))
            sys.exit(f"{command_line} failed with exit code {child.returncode}:\n{stderr.read()}")
        return ProcessResult(seconds, usage.ru_maxrss / RSS_UNITS_PER_MEGABYTE, stdout.read())


def run_script(name: str, *arguments: str | Path) -> ProcessResult:
    return run_process(sys.executable, SCRIPT_DIRECTORY / name, *arguments)


def ensure_dataset(size: str, cache_directory: Path) -> Dataset:
    """Returns the synthetic dataset of `size`, generating it if it is not in `cache_directory`."""
    directory = cache_directory / size.replace(",", "-")
    if not directory.exists():
        print(f"Generating {directory}", file=sys.stderr)
        temp_directory = directory.with_suffix(".tmp")
        temp_directory.mkdir(parents=True, exist_ok=True)
        run_script("generate.py", size, temp_directory)
        temp_directory.rename(directory)
    return Dataset.from_movielens(directory, [directory / "records.jsonl"])


class Pipeline:
    """A guru pipeline for one preset, with its config file and lake in `work_directory`."""

    def __init__(
        self,
        binary: Path,
        preset: str,
        dataset: Dataset,
        work_directory: Path,
        **overrides: Any,
    ):
        self.binary = binary
        self.preset = preset
        self.dataset = dataset
        self.lake = work_directory / preset
        self.config = work_directory / f"{preset}.toml"

        work_directory.mkdir(parents=True, exist_ok=True)
        settings = dataset.settings | {"lake": preset, "sources": []} | overrides
        if preset == "paper":
            settings["preset"] = "paper"
        lines = [f"{name} = {format_toml(value)}" for name, value in settings.items()]
        self.config.write_text("\n".join([f"[pipelines.{preset}]", *lines, ""]))

    def run(self) -> ProcessResult:
        return run_process(self.binary, "run", "--json", "--config", self.config)

    def run_from_scratch(self) -> ProcessResult:
        shutil.rmtree(self.lake, ignore_errors=True)
        return self.run()

    def run_command(self, *arguments: str) -> ProcessResult:
        return run_process(self.binary, *arguments, "--lake", self.lake)

    def sample_titles(self) -> dict[str, int]:
        """Maps title to item id for five films, from the highest rating count to the median."""
        item_ids: dict[str, int] = run_script("titles.py", self.lake).parse_json()
        return item_ids
