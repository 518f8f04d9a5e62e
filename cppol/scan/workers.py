"""How many of the scan's jobs run at once on one machine."""

from collections.abc import Sequence

from cppol import machine
from cppol.config import Compute
from cppol.inputs.formats.parquet import ParquetTable
from cppol.scan.prepare import Job

_LIBRARY_BYTES = 800 * 2**20  # with Great Expectations, or Prefect's temporary server
_SHARE = 0.5  # of the rest of the memory; the machine may have other work
_JOB_BYTES = 150 * 2**20  # a job's batches and its unpublished predictions
_TEXT_BYTES = 150 * 2**20  # what the readers of other formats than Parquet hold
_READER_BYTES_A_CORE = 250 * 2**20  # with larger readers fewer jobs run, and each has several threads


def workers(compute: Compute, jobs: Sequence[Job]) -> int:
    """By default, as many as there are cores and fit in memory."""
    tables = [shard.checked.table for job in jobs for shard in job.shards]
    readers = [table.open_bytes if isinstance(table, ParquetTable) else _TEXT_BYTES for table in tables]
    fit = int(_SHARE * (machine.memory() - _LIBRARY_BYTES) / (_JOB_BYTES + max(readers)))
    busy = min(machine.cores(), machine.cores() * _READER_BYTES_A_CORE // max(*readers, 1))
    return compute.workers or max(1, min(busy, fit))


def has_spare_core(job: Job) -> bool:
    """Whether fewer jobs than there are cores run beside this one: in all, or in the last round."""
    at_once = workers(job.setup.config.compute, [job])
    return min(at_once, job.of - job.number // at_once * at_once) < machine.cores()
