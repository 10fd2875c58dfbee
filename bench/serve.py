"""Measures the `similar` route's latency at a fixed request rate, while `guru run` publishes.

The server, the run and this client share the machine. Latency is measured from a request's
scheduled time, not its send time, to avoid coordinated omission.
"""

import argparse
import json
import random
import select
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
DATA_DIRECTORY = REPOSITORY_ROOT.parent / "shared/data"
CONNECTION_COUNT = 64
BASELINE_SECONDS = 5
PUBLISH_TIMEOUT_SECONDS = 60
SELECT_TIMEOUT_SECONDS = 30.0
# The number of requests between evaluations of the stop condition.
STOP_CHECK_INTERVAL = 100
NEW_SNAPSHOT = 2
SNAPSHOT_PREFIX = b'{"snapshot":'


@dataclass
class LoadStats:
    elapsed_seconds: float = 0.0
    latencies: list[float] = field(default_factory=list)
    status_counts: Counter[int] = field(default_factory=Counter)
    snapshot_counts: Counter[int] = field(default_factory=Counter)

    def record_response(self, latency: float, head: bytes, body: bytes) -> None:
        self.latencies.append(latency)
        self.status_counts[int(head[9:12])] += 1
        if body.startswith(SNAPSHOT_PREFIX):
            self.snapshot_counts[int(body[len(SNAPSHOT_PREFIX) : body.index(b",")])] += 1


@dataclass
class PendingRequest:
    scheduled_seconds: float
    response: bytes = b""


def parse_content_length(head: bytes) -> int:
    return int(head.split(b"content-length: ")[1].split()[0])


def generate_load(
    port: int, item_ids: list[int], rate: int, should_continue: Callable[[LoadStats], bool]
) -> LoadStats:
    """Sends `rate` requests per second while `should_continue` holds, then drains the responses."""
    idle_connections = deque(
        socket.create_connection(("127.0.0.1", port)) for _ in range(CONNECTION_COUNT)
    )
    pending_requests: dict[socket.socket, PendingRequest] = {}
    requests = [
        f"GET /api/items/{item_id}/similar HTTP/1.1\r\nHost: localhost\r\n\r\n".encode()
        for item_id in item_ids
    ]
    stats = LoadStats()
    sent_count = 0
    is_sending = True
    start_time = time.perf_counter()

    while is_sending or pending_requests:
        stats.elapsed_seconds = time.perf_counter() - start_time
        while is_sending and idle_connections and sent_count / rate <= stats.elapsed_seconds:
            connection = idle_connections.popleft()
            connection.sendall(random.choice(requests))
            pending_requests[connection] = PendingRequest(sent_count / rate)
            sent_count += 1
            if sent_count % STOP_CHECK_INTERVAL == 0:
                is_sending = should_continue(stats)

        timeout = SELECT_TIMEOUT_SECONDS
        if is_sending and idle_connections:
            timeout = max(0.0, sent_count / rate - stats.elapsed_seconds)
        readable_connections, _, _ = select.select(list(pending_requests), [], [], timeout)
        for connection in readable_connections:
            request = pending_requests[connection]
            chunk = connection.recv(1 << 14)
            if not chunk:
                raise ConnectionError(f"the server on port {port} closed a connection")
            request.response += chunk
            head, _, body = request.response.partition(b"\r\n\r\n")
            if body and len(body) == parse_content_length(head):
                latency = time.perf_counter() - start_time - request.scheduled_seconds
                stats.record_response(latency, head, body)
                del pending_requests[connection]
                idle_connections.append(connection)

    for connection in idle_connections:
        connection.close()
    stats.elapsed_seconds = time.perf_counter() - start_time
    return stats


def print_stats(label: str, stats: LoadStats) -> None:
    latencies_ms = sorted(1000 * latency for latency in stats.latencies)
    response_count = len(latencies_ms)
    p50 = latencies_ms[int(0.5 * (response_count - 1))]
    p99 = latencies_ms[int(0.99 * (response_count - 1))]
    print(
        f"{label}: {response_count / stats.elapsed_seconds:,.0f} requests/s "
        f"for {stats.elapsed_seconds:.1f} s; "
        f"p50 {p50:.2f} ms, p99 {p99:.2f} ms, max {latencies_ms[-1]:.1f} ms; "
        f"{response_count - stats.status_counts[200]} errors; "
        f"responses by snapshot {dict(stats.snapshot_counts)}"
    )


def fetch_item_ids(url: str) -> set[int]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url) as response:
        return {item["item_id"] for item in json.load(response)["items"]}


def collect_item_ids(base_url: str) -> list[int]:
    """Returns the ids of the items within two `similar` hops of a starter."""
    item_ids = fetch_item_ids(f"{base_url}api/starters")
    for _ in range(2):
        for item_id in list(item_ids):
            item_ids |= fetch_item_ids(f"{base_url}api/items/{item_id}/similar?n=25")
    return sorted(item_ids)


def measure_latency(base_url: str, config: Path, run_command: list[str], rate: int) -> None:
    """Prints the latency of an otherwise idle server, then the latency during `run_command`."""
    port = urlsplit(base_url).port
    assert port
    item_ids = collect_item_ids(base_url)
    print(f"Requesting the top 10 similar items for {len(item_ids):,} items, at random.")
    stats = generate_load(
        port, item_ids, rate, lambda stats: stats.elapsed_seconds < BASELINE_SECONDS
    )
    print_stats("Server only", stats)

    def is_awaiting_new_snapshot(stats: LoadStats) -> bool:
        """True until the new snapshot has served one second of requests, or the timeout."""
        if stats.elapsed_seconds >= PUBLISH_TIMEOUT_SECONDS:
            return False
        return stats.snapshot_counts[NEW_SNAPSHOT] < rate

    # This setting invalidates the features, and therefore the graphs, families and `similar`.
    config.write_text(config.read_text() + "features.text_dimensions = 48\n")
    with subprocess.Popen(run_command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        stats = generate_load(port, item_ids, rate, is_awaiting_new_snapshot)
    print_stats("During a run", stats)
    assert stats.snapshot_counts[NEW_SNAPSHOT], (
        f"snapshot {NEW_SNAPSHOT} was not served within {PUBLISH_TIMEOUT_SECONDS} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--guru", type=Path, default=REPOSITORY_ROOT / "target/release/guru")
    parser.add_argument("--movielens", type=Path, default=DATA_DIRECTORY / "movielens/ml-1m")
    parser.add_argument("--records", type=Path, default=DATA_DIRECTORY / "films.jsonl.gz")
    parser.add_argument("--rate", type=int, default=5000, help="requests per second")
    parser.add_argument("--nice", type=int, default=0, help="niceness of `guru run`")
    args = parser.parse_args()
    binary = str(args.guru)

    with tempfile.TemporaryDirectory() as temp_directory:
        config = Path(temp_directory) / "pipelines.toml"
        config.write_text(
            f"[pipelines.bench]\nmovielens = {json.dumps(str(args.movielens.resolve()))}\n"
            f"records = [{json.dumps(str(args.records.resolve()))}]\nsources = []\n"
        )
        run_command = ["nice", "-n", str(args.nice), binary, "run", "--config", str(config)]
        subprocess.run(run_command, check=True, capture_output=True)

        command = [binary, "serve", "--config", str(config), "--port", "0", "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            assert server.stdout
            try:
                base_url = json.loads(server.stdout.readline())["url"]
                measure_latency(base_url, config, run_command, args.rate)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
