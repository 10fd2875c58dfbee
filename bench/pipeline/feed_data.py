"""The parts of `feed.py` that need polars: the data generator, the peer and the comparison."""

import json
import math
import sys
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

ITEM_COUNT = 20_000
EVENTS_PER_USER = 100
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
FIRST_DAY = date(2025, 1, 1)


def generate_feed(directory: Path, day_count: int, daily_count: int, extension: str) -> None:
    """Writes viewings with text keys and skewed popularity. Users keep joining."""
    rng = np.random.default_rng(1)
    user_count = day_count * daily_count // EVENTS_PER_USER
    users = pl.Series([f"user-{number:012x}" for number in rng.integers(1 << 48, size=user_count)])
    items = pl.Series([f"title-{number:05}" for number in range(ITEM_COUNT)])
    (directory / "events").mkdir(parents=True, exist_ok=True)
    pl.DataFrame({"item_id": items, "title": items}).write_csv(directory / "items.csv")

    for index in range(day_count):
        day = FIRST_DAY + timedelta(days=index)
        active_count = int(user_count * (0.5 + 0.5 * (index + 1) / day_count))
        is_skip = rng.random(daily_count) < 0.2
        times = np.datetime64(day, "ms") + np.sort(rng.integers(86_400, size=daily_count)) * 1000
        events = pl.DataFrame(
            {
                "user_id": users.gather(rng.integers(active_count, size=daily_count)),
                "item_id": items.gather((ITEM_COUNT ** rng.random(daily_count)).astype(int) - 1),
                "seconds": rng.integers(1, np.where(is_skip, 30, 7200)),
                "timestamp": times,
            }
        )
        path = directory / "events" / f"{day}.{extension}"
        if extension == "csv":
            events.write_csv(path, datetime_format=TIME_FORMAT)
        else:
            events.write_parquet(path)


def ingest_feed(directory: Path) -> None:
    """Writes the confidence of each user and item, sorted by id, and the users' keys."""
    paths = sorted((directory / "events").iterdir())
    if paths[0].suffix == ".csv":
        # An explicit format is over ten times faster than a datetime column in the CSV's schema.
        events = pl.scan_csv(paths).with_columns(pl.col("timestamp").str.to_datetime(TIME_FORMAT))
    else:
        events = pl.scan_parquet(paths)
    items = pl.scan_csv(directory / "items.csv").select(pl.col("item_id").hash())
    # Hashing is far faster than a cast to `Categorical`.
    events = events.with_columns(pl.col("user_id", "item_id").hash(), key="user_id")
    rows = events.join(items, on="item_id", how="semi").collect()
    rows.select("user_id", "key").unique("user_id").write_parquet(directory / "peer-keys.parquet")
    typical_amount = 2 ** math.floor(math.log2(rows.select(pl.quantile("seconds", 0.9)).item()))
    (
        rows.lazy()
        .group_by("user_id", "item_id")
        .agg(total=pl.sum("seconds") / typical_amount, rated_at=pl.max("timestamp"))
        .filter(pl.col("total") >= 1 / 32)
        .with_columns(rating=(1 + pl.col("total")).log(2).cast(pl.Float32))
        .drop("total")
        .sort("user_id", "item_id")
        .sink_parquet(directory / "peer.parquet")
    )


def summarize_ratings(path: Path) -> tuple[int, float]:
    rating = pl.col("rating").cast(pl.Float64)
    row_count, total = pl.scan_parquet(path).select(pl.len(), rating.sum()).collect().row(0)
    return row_count, total


def main() -> None:
    command, directory_name, *arguments = sys.argv[1:]
    directory = Path(directory_name)
    if command == "generate":
        generate_feed(directory, int(arguments[0]), int(arguments[1]), arguments[2])
    elif command == "ingest":
        ingest_feed(directory)
    else:
        paths = [directory / "lake/tables/ratings/*.parquet", directory / "peer.parquet"]
        print(json.dumps([summarize_ratings(path) for path in paths]))


if __name__ == "__main__":
    main()
