"""How many of the scan's jobs run at once on one machine."""

import os
from collections.abc import Sequence

from cppol.config import Compute
from cppol.inputs.formats.parquet import ParquetTable
from cppol.steps.prepare import Job

# With the 400 MB that the libraries take, a night stays within 1.2 GB.
_SCAN_BYTES = 750 * 2**20
_JOB_BYTES = 150 * 2**20  # a job's batches and its unpublished predictions
_TEXT_BYTES = 100 * 2**20  # what the readers of other formats than Parquet hold
_LEAST_WORKERS = 2


def workers(compute: Compute, jobs: Sequence[Job]) -> int:
    """By default, as many as there are cores and fit in memory."""
    tables = [shard.source.table for job in jobs for shard in job.shards]
    readers = [table.open_bytes if isinstance(table, ParquetTable) else _TEXT_BYTES for table in tables]
    fit = _SCAN_BYTES // (_JOB_BYTES + max(readers))
    return compute.workers or min(os.cpu_count() or 1, max(fit, _LEAST_WORKERS))


def has_spare_core(job: Job) -> bool:
    return min(job.of, workers(job.setup.config.compute, [job])) < (os.cpu_count() or 1)
