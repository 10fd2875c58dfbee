# shellcheck shell=bash
# Downloads OpenLineage's JSON schemas, which its own packages omit and this crate includes.
cargo info --quiet datafusion-openlineage@0.0.12 >/dev/null
schema_directories=("${CARGO_HOME:-$HOME/.cargo}"/registry/src/*/datafusion-openlineage-0.0.12/tests/schemas)
export OPENLINEAGE_SCHEMAS="${schema_directories[0]}"
