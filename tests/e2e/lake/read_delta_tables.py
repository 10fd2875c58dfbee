"""Asserts that stock Delta readers give the rows of each manifest.

Arguments: the lake's location, a JSON file of an earlier manifest and the latest one, and
`--interrupted` if a table may still be at the earlier snapshot.
"""

import json
import os
import sys
from importlib.resources import files
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from deltalake.exceptions import CommitFailedError
from polars.testing import assert_frame_equal

lake = sys.argv[1]
manifests = {entry["snapshot"]: entry for entry in json.loads(Path(sys.argv[2]).read_text())}
is_interrupted = "--interrupted" in sys.argv

database = duckdb.connect(config={"autoinstall_known_extensions": False})
for extension in ["httpfs", "delta"]:
    (path,) = Path(str(files(f"duckdb_extension_{extension}"))).rglob("*.duckdb_extension")
    database.load_extension(str(path))
if lake.startswith("s3://"):
    endpoint = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
    assert endpoint.startswith("127.0.0.1:")
    database.sql(
        f"""CREATE SECRET (TYPE s3, URL_STYLE 'path', USE_SSL false, ENDPOINT '{endpoint}',
        REGION '{os.environ["AWS_REGION"]}', KEY_ID '{os.environ["AWS_ACCESS_KEY_ID"]}',
        SECRET '{os.environ["AWS_SECRET_ACCESS_KEY"]}')"""
    )
database.sql("SET TimeZone = 'UTC'")


def check_table(name, version):
    """Checks `version` of a table, or its newest if that is None, and returns the number."""
    location = f"{lake}/tables/{name}"
    delta_table = DeltaTable(location, version=version)
    snapshot = next(iter(delta_table.history(1)))["snapshot"] if version is None else version
    assert delta_table.version() == snapshot, name
    table = manifests[snapshot]["tables"][name]
    expected = pl.concat(
        [pl.read_parquet(f"{lake}/{file['path']}") for file in table["files"]], how="diagonal"
    )
    assert expected.height == table["rows"], name

    query = QueryBuilder().register("t", delta_table).execute("SELECT * FROM t")
    version_argument = "" if version is None else f", version = {version}"
    results = {
        "deltalake": pl.DataFrame(pa.table(query.read_all())),
        "polars": pl.read_delta(location, version=version),
        "duckdb": database.sql(f"FROM delta_scan('{location}'{version_argument})").pl(),
    }
    for reader, actual in results.items():
        try:
            assert_frame_equal(actual, expected, check_row_order=False)
        except AssertionError as error:
            raise AssertionError(f"{reader}: {name} in snapshot {snapshot}") from error
    return snapshot


earlier, latest = sorted(manifests)
for name in manifests[latest]["tables"]:
    assert check_table(name, None) == latest or is_interrupted, name
if not is_interrupted:
    for name in manifests[earlier]["tables"]:
        check_table(name, earlier)

ratings = DeltaTable(f"{lake}/tables/ratings")
rows = pl.read_delta(ratings).to_arrow()
for write in [
    lambda: write_deltalake(ratings, rows, mode="append"),
    ratings.delete,
    lambda: ratings.vacuum(0, dry_run=False, enforce_retention_duration=False, full=True),
]:
    try:
        write()
    except CommitFailedError as error:
        assert "guruReadOnly" in str(error)
    else:
        raise AssertionError("another writer was not refused")
