"""The scan's tasks, on this machine's cores or on a Dask cluster."""

import logging
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from functools import partial
from typing import Any

from cppol.config import Compute
from cppol.errors import CppolError, InputError
from cppol.scan.jobs import Scanned, scan_job
from cppol.scan.prepare import Job
from cppol.scan.workers import workers
from tasks import graph
from tasks.retries import retried
from tasks.runtime import (
    PREFECT_API_URL,
    PrefectFuture,
    TaskRunner,
    ThreadPoolTaskRunner,
    get_client,
    temporary_settings,
)

log = logging.getLogger("cppol.scan.jobs")


@retried("scan-pool")
def scan_part(scan: Callable[[], Scanned]) -> Scanned:
    return scan()


def scan_pool(jobs: Sequence[Job], compute: Compute) -> list[Scanned]:
    if compute.dask_address:
        return _on_dask(jobs, compute.dask_address)
    with ThreadPoolTaskRunner[Any](max_workers=workers(compute, jobs)) as runner:
        return _results(_submit(runner, jobs))


def _on_dask(jobs: Sequence[Job], address: str) -> list[Scanned]:
    try:
        from distributed import KilledWorker
        from prefect_dask import DaskTaskRunner
    except ImportError:
        raise InputError("compute.dask_address needs the `dask` extra: install cppol[dask].") from None
    # Told of no server, each worker would start a temporary one of its own.
    this_server = temporary_settings({PREFECT_API_URL: str(get_client(sync_client=True).api_url)})
    with this_server, DaskTaskRunner(address=address) as runner:
        try:
            found = len(runner.client.nthreads())
        except ValueError as error:
            raise InputError(f"compute.dask_address is not like tcp://HOST:8786: {error}") from None
        except OSError as error:
            raise CppolError(f"Cannot reach the Dask scheduler (compute.dask_address): {error}") from None
        log.info("Sending %d part(s) to Dask, which has %d worker(s)", len(jobs), found)
        try:
            return _results(_submit(runner, jobs))
        except (KilledWorker, CancelledError) as error:
            raise CppolError(f"Dask lost a part of the scan ({type(error).__name__}). See its log.") from None
        except FileNotFoundError as error:
            raise CppolError(f"A Dask worker must see the same files as this machine: {error}") from None


def _submit(runner: TaskRunner[Any], jobs: Sequence[Job]) -> list[PrefectFuture[Scanned]]:
    after: Any = graph.upstream()  # Prefect takes states too
    # Behind a function, a job is not searched for futures. Dask would turn Prefect's `quote` into a tuple.
    return [runner.submit(scan_part, {"scan": partial(scan_job, job)}, after) for job in jobs]


def _results(futures: list[PrefectFuture[Scanned]]) -> list[Scanned]:
    # All must end before a failure is raised, or one could write after the clean-up.
    for future in futures:
        future.wait()
    graph.finished([future.state for future in futures])
    return [future.result() for future in futures]
