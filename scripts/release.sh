#!/usr/bin/env bash
# Builds target/guru-VERSION-HOST.tar.gz: the binary, its shell completions and the manual.
# FEATURES="" omits `guru sql`, which accounts for most of the build time.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --locked --release --features "${FEATURES-sql}"
binary=target/release/guru
archive_name="$("$binary" --version | tr ' ' -)-$(rustc --print host-tuple)"
staging_directory="target/$archive_name"

rm -rf "$staging_directory"
mkdir -p "$staging_directory/completions"
cp -r "$binary" ./*.md LICENSE pipelines.toml docs examples spark "$staging_directory"
"$binary" completions bash >"$staging_directory/completions/guru.bash"
"$binary" completions fish >"$staging_directory/completions/guru.fish"
"$binary" completions zsh >"$staging_directory/completions/_guru"
tar --create --gzip --file "$staging_directory.tar.gz" --directory target "$archive_name"
echo "$staging_directory.tar.gz"
