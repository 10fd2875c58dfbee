"""Refreshes guru's lake nightly, then runs garbage collection. For Airflow 3."""

import os
import subprocess
from datetime import timedelta

from airflow.sdk import DAG, task  # type: ignore[import-not-found]

try:
    from airflow.sdk.exceptions import AirflowFailException  # type: ignore[import-not-found]
except ImportError:  # Airflow 3.0 and 3.1
    from airflow.exceptions import AirflowFailException  # type: ignore[import-not-found]

CONFIG_PATH = os.environ.get("GURU_CONFIG", "/var/lib/guru/pipelines.toml")
# guru's exit code for a transient failure.
EX_TEMPFAIL = 75


def run_guru(command: str) -> None:
    """Runs `guru COMMAND`. Airflow retries on any exception except AirflowFailException."""
    exit_code = subprocess.call(["guru", command, "--config", CONFIG_PATH])
    if exit_code == EX_TEMPFAIL:
        raise RuntimeError(f"guru {command} failed with retryable exit code {exit_code}")
    if exit_code != 0:
        raise AirflowFailException(
            f"guru {command} failed with non-retryable exit code {exit_code}"
        )


with DAG(
    "guru",
    schedule="0 3 * * *",
    max_active_runs=1,
    default_args={"retries": 4, "retry_delay": timedelta(minutes=10)},
):
    task(run_guru, task_id="run")("run") >> task(run_guru, task_id="gc")("gc")
