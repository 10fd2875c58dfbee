"""Reads every table of `lake/latest` with DuckDB and polars, and checks it against the manifest."""

import json
from pathlib import Path

import duckdb
import polars as pl

manifest = json.loads(max(Path("lake/manifests").iterdir()).read_text())
assert {directory.name for directory in Path("lake/latest").iterdir()} == set(manifest["tables"])

for name, table in manifest["tables"].items():
    pattern = f"lake/latest/{name}/*.parquet"
    polars_frame = pl.read_parquet(pattern)
    duckdb_relation = duckdb.read_parquet(pattern)
    expected_columns = [column for column, _ in table["columns"]]
    assert polars_frame.columns == duckdb_relation.columns == expected_columns, name
    assert len(polars_frame) == table["rows"], name

    # DuckDB needs pytz to return timestamps, so they are compared as epoch microseconds.
    timestamp_columns = [
        column for column, dtype in polars_frame.schema.items() if dtype == pl.Datetime
    ]
    columns = [
        f'epoch_us("{column}")' if column in timestamp_columns else f'"{column}"'
        for column in duckdb_relation.columns
    ]
    rows = polars_frame.with_columns(pl.col(timestamp_columns).dt.epoch("us")).rows()
    assert duckdb_relation.project(", ".join(columns)).fetchall() == rows, name
    print(name)
