"""Refreshes a guru pipeline, with its heavy stages computed on Spark's executors.

The driver runs the other stages, plans and commits the shards, and publishes. An executor needs
only the binary, which Spark sends it, and access to the lake.
"""

import argparse
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from pyspark import SparkContext, SparkFiles, TaskContext


class ShardTask(NamedTuple):
    """One shard of one plan."""

    binary_name: str
    lake: str
    plan: str
    shard_index: int


def compute_shard(task: ShardTask) -> None:
    """Runs on an executor. Idempotent, because Spark may retry or kill it at any point."""
    context = TaskContext.get()
    thread_count = context.cpus() if context else 1
    binary = SparkFiles.get(task.binary_name)
    command = [binary, "shards", "compute", task.plan, str(task.shard_index)]
    command += ["--lake", task.lake, "--threads", str(thread_count)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise RuntimeError(
            f"shard {task.shard_index} of plan {task.plan} failed "
            f"with exit code {result.returncode}: {result.stderr}"
        )


def list_tasks(report: Any, binary_name: str) -> list[ShardTask]:
    """Lists the shards that the stages in a run's `report` wait for."""
    plans = [stage["shards"] for stage in report["stages"] if "shards" in stage]
    return [
        ShardTask(binary_name, plan["lake"], plan["plan"], shard_index)
        for plan in plans
        for shard_index in plan["missing"]
    ]


def refresh_pipeline(
    spark: SparkContext, binary: Path, pipeline_arguments: list[str], shard_count: int
) -> Any:
    """Returns the JSON report of the final run, which publishes the snapshot."""
    spark.addFile(str(binary))
    command = [str(binary), "run", *pipeline_arguments, "--shards", str(shard_count), "--json"]
    report = json.loads(subprocess.check_output(command))
    while tasks := list_tasks(report, binary.name):
        spark.parallelize(tasks, len(tasks)).foreach(compute_shard)
        report = json.loads(subprocess.check_output([*command, "--resume"]))

    skipped_stages = [stage["name"] for stage in report["stages"] if stage["status"] == "skipped"]
    if skipped_stages:
        sys.exit(
            "nothing was published, because the settings or the latest snapshot changed during "
            f"the refresh; run it again to build {', '.join(skipped_stages)}"
        )
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pipeline", nargs="?", help="pipeline name, if the config has several")
    parser.add_argument("--config", metavar="FILE", help="config file (default: pipelines.toml)")
    parser.add_argument("--guru", default="guru", help="the binary (default: guru on PATH)")
    parser.add_argument("--shards", type=int, help="shards per stage (default: one per task slot)")
    args = parser.parse_args()
    binary = shutil.which(args.guru)
    if not binary:
        parser.error(f"executable {args.guru} not found; set --guru to the path of guru's binary")

    pipeline_arguments = []
    if args.pipeline:
        pipeline_arguments.append(args.pipeline)
    if args.config:
        pipeline_arguments += ["--config", args.config]

    with SparkContext(appName="guru") as spark:
        slot_count = spark.defaultParallelism // int(spark.getConf().get("spark.task.cpus", "1"))
        shard_count = max(slot_count, 1) if args.shards is None else args.shards
        try:
            report = refresh_pipeline(
                spark, Path(binary).absolute(), pipeline_arguments, shard_count
            )
        except subprocess.CalledProcessError as error:
            # guru has printed the error. Its exit code tells a scheduler whether to retry.
            sys.exit(error.returncode)
        print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
