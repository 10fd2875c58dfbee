#!/bin/sh
# Wraps guru on Spark's executors. It logs each shard's working directory, and once per stage
# group it kills the shard process that it started and the task's worker process.
if [ "$2" = compute ]; then
    pwd >> "$STATE_DIRECTORY/working_directories"
    if mkdir "$STATE_DIRECTORY/killed-${3%%_*}" 2>/dev/null; then
        "$GURU" "$@" &
        sleep 0.03
        kill -9 $! $PPID
        exit 1
    fi
fi
exec "$GURU" "$@"
