# shellcheck shell=bash
# Installs strace, which the fault-injection tests use to fail system calls during a commit.
if ! command -v strace >/dev/null; then
    apt-get update --quiet=2
    apt-get install --quiet=2 --yes strace
fi
