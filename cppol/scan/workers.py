"""How many of the scan's jobs run at once on one machine."""

import os
from collections.abc import Sequence

from cppol.config import Compute
from cppol.inputs.formats.parquet import ParquetTable
from cppol.scan.prepare import Job

# With the 400 MB that the libraries take, a night stays within 1.2 GB.
_SCAN_BYTES = 750 * 2**20
_JOB_BYTES = 150 * 2**20  # a job's batches and its unpublished predictions
_TEXT_BYTES = 100 * 2**20  # what the readers of other formats than Parquet hold


def workers(compute: Compute, jobs: Sequence[Job]) -> int:
    """By default, as many as there are cores and fit in memory."""
    tables = [shard.checked.table for job in jobs for shard in job.shards]
    readers = [table.open_bytes if isinstance(table, ParquetTable) else _TEXT_BYTES for table in tables]
    fit = _SCAN_BYTES // (_JOB_BYTES + max(readers))
    least = 2 if any(table.file.is_remote for table in tables) else 1  # a remote reader mostly waits
    return compute.workers or min(os.cpu_count() or 1, max(fit, least))


def has_spare_core(job: Job) -> bool:
    """Whether fewer jobs than there are cores run beside this one: in all, or in the last round."""
    at_once = workers(job.setup.config.compute, [job])
    return min(at_once, job.of - job.number // at_once * at_once) < (os.cpu_count() or 1)
