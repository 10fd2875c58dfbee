"""Runs `guru serve` for a benchmark."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit


@contextmanager
def start_server(binary: Path, lake: Path) -> Iterator[HTTPConnection]:
    command = [str(binary), "serve", "--lake", str(lake), "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        assert server.stdout
        try:
            yield HTTPConnection(urlsplit(json.loads(server.stdout.readline())["url"]).netloc)
        finally:
            server.terminate()
