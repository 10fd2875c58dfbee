# shellcheck shell=bash
# Installs the DuckDB CLI and its httpfs extension, which reads S3.
if [[ ! -x "$tools_directory/duckdb/bin/duckdb" ]]; then
    micromamba create --quiet --yes --prefix "$tools_directory/duckdb" --channel conda-forge \
        duckdb-cli=1.5.1 duckdb-extension-httpfs=1.5.1
fi
# conda-forge's extensions are unsigned and not autoloaded, so a wrapper script loads httpfs.
printf '#!/bin/sh\nexec "%s" -unsigned -cmd "LOAD httpfs" "$@"\n' "$tools_directory/duckdb/bin/duckdb" > "$tools_directory/venv/bin/duckdb"
chmod +x "$tools_directory/venv/bin/duckdb"
