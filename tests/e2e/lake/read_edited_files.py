"""Asserts that each reader finds the records of a JSON file in the Parquet files that follow it."""

import json
import sys
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq

COLUMNS = ["item_id", "url", "year", "synopsis", "stars"]

expected_path, *paths = sys.argv[1:]
expected = [
    {name: row[name] for name in COLUMNS} for row in json.loads(Path(expected_path).read_bytes())
]
frames = {
    "polars": pl.scan_parquet(paths).select(COLUMNS).collect(),
    "DuckDB": duckdb.read_parquet(paths).select(*COLUMNS).pl(),
    "pyarrow": pl.DataFrame(pq.read_table(paths, columns=COLUMNS)),
}
for reader, frame in frames.items():
    assert frame.sort("item_id").to_dicts() == expected, reader
