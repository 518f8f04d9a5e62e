"""The scan's tasks, on this machine's cores or on a Dask cluster."""

from collections.abc import Sequence
from typing import Any

import tasks.environment  # noqa: F401

from prefect.futures import wait
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner
from prefect.utilities.annotations import quote

from cppol.config import Compute
from cppol.errors import CppolError, InputError
from cppol.steps import scan
from cppol.steps.prepare import Job
from cppol.steps.scan import Scanned
from cppol.steps.table import workers
from tasks.retries import retried


@retried("scan-pool")
def scan_part(job: Job) -> Scanned:
    return scan.scan_job(job)


def scan_pool(jobs: Sequence[Job], compute: Compute) -> list[Scanned]:
    with _runner(compute) as runner:
        try:
            futures = [runner.submit(scan_part, {"job": quote(job)}) for job in jobs]
        except OSError as error:
            raise CppolError(f"Cannot reach the Dask scheduler (compute.dask_address): {error}") from None
        # All must end before a failure is raised, or one could write after the clean-up.
        wait(futures)
        return [future.result() for future in futures]


def _runner(compute: Compute) -> TaskRunner[Any]:
    if compute.dask_address is None:
        return ThreadPoolTaskRunner(max_workers=workers(compute))
    try:
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError("compute.dask_address needs the `dask` extra: install cppol[dask].") from None
    runner: TaskRunner[Any] = DaskTaskRunner(address=compute.dask_address)
    return runner
