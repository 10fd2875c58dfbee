# shellcheck shell=bash
# Installs a JRE. Spark requires Java 17 or later.
if ! command -v java >/dev/null; then
    apt-get update --quiet
    apt-get install --yes --quiet default-jre-headless
fi
