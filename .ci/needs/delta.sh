# shellcheck shell=bash
# Installs the Delta readers, and exports the path of their Python as GURU_TEST_DELTA_PYTHON. They
# have their own environment, because a DuckDB extension pins its version of DuckDB.
export GURU_TEST_DELTA_PYTHON="${tools_directory:-$PWD/target/ci}/delta/bin/python"
python3 -m venv "${GURU_TEST_DELTA_PYTHON%/bin/python}"
"$GURU_TEST_DELTA_PYTHON" -m pip install --quiet \
    deltalake polars pyarrow duckdb-extension-delta duckdb-extension-httpfs
