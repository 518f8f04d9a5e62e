"""The files of a day's pool, and their split into jobs."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from cppol import inputs
from cppol.config import Config
from cppol.config.data import Columns
from cppol.config.patterns import has_date
from cppol.config.queries import query_of
from cppol.errors import DamagedStoreError, InputError, NoRowsError
from cppol.inputs import CheckedFile, InputFile, LeftOut, Shard, Version
from cppol.inputs.formats.where import in_partition
from cppol.inputs.newest import last_day
from cppol.inputs.night_files import files_key
from cppol.inputs.repeats import without_repeats
from cppol.inputs.sources import day_files
from cppol.limits import MAX_POOL_ROWS
from cppol.phrases import listed
from cppol.records.rows import Rejected
from cppol.store.migrations import with_stored_spelling
from cppol.store.store import Store

_JOB_CELLS = 25_000_000  # rows × classes: about a third of a second, against 50 ms for a task
_JOB_BYTES = 64 * 2**20
_MOST_JOBS = 200
_UNPLACED = "the row is broken, or its timestamp is blank or unreadable, so it may be of this night"


@dataclass(frozen=True)
class PoolFiles:
    """The files that hold a day's rows."""

    checked_files: tuple[CheckedFile, ...]
    versions: tuple[Version, ...]  # of each file's first rows; the scan may meet more
    rows: int | None  # None if only a scan can tell
    # The rows of the files that the scan passes over.
    left_out: Counter[LeftOut]
    rejected: tuple[Rejected, ...]

    @property
    def has_model(self) -> bool:
        return any(checked.has_model for checked in self.checked_files)

    @property
    def own_rows(self) -> int:
        """Of the files that hold nothing but the night's rows, each once."""
        return sum(it.rows or 0 for it in self.checked_files if not it.is_shared and it.repeats is None)

    def jobs(self) -> list[tuple[Shard, ...]]:
        """Shards in pool order, gathered into tasks that are worth their cost."""
        size = max(_JOB_CELLS // len(self.versions[0].classes), (self.rows or 0) // _MOST_JOBS)
        jobs: list[tuple[Shard, ...]] = []
        load = 1.0
        for checked in self.checked_files:
            for shard in inputs.split(checked, size):
                if load >= 1:
                    jobs.append(())
                    load = 0
                jobs[-1] += (shard,)
                load += checked.file.size / _JOB_BYTES if shard.rows is None else shard.rows / size
        return jobs

    def shards(self) -> list[Shard]:
        return [shard for job in self.jobs() for shard in job]


def inspect_pool(files: Sequence[InputFile], day: dt.date, config: Config) -> PoolFiles:
    checked_files = [inputs.inspect(file, config, "pool") for file in files]
    checked_files = [checked for checked in checked_files if checked.rows != 0]
    if not checked_files:
        raise InputError(f"The pool is empty: {files[0].name} has no rows. Export that day again.")
    sizes = [checked.rows for checked in checked_files if checked.rows is not None]
    if sum(sizes) > MAX_POOL_ROWS:
        raise InputError(
            f"The pool for {day} has {sum(sizes):,} rows; the limit is {MAX_POOL_ROWS:,}. Sample it."
        )
    glances = [inputs.glanced(checked, config, day) for checked in checked_files]
    passed_over = {checked: inputs.survey(checked, config, day) for checked, found in glances if not found}
    if not (versions := distinct(version for _, found in glances for version in found)):
        if blank := sum(counts.left_out[LeftOut.WHERE_BLANK] for counts in passed_over.values()):
            raise InputError(
                f"There is no pool for {day}, but {blank:,} rows are blank in a column of data.where. "
                'If they are ours, add "" to its values there.'
            )
        raise _no_rows_of(day, checked_files[-1].file, config)
    kept_back = sum(file.skipped for file in files if file.day in (None, day))
    left_out, rejected = +Counter({LeftOut.WHERE: kept_back}), []
    for checked, counts in passed_over.items():
        left_out += counts.left_out
        if counts.unplaced:
            rejected.append(Rejected(file=checked.file.name, reason=_UNPLACED, rows=counts.unplaced))
    return PoolFiles(
        tuple(without_repeats([checked for checked, found in glances if found], config, day)),
        versions,
        rows=sum(sizes) if len(sizes) == len(checked_files) else None,
        left_out=left_out,
        rejected=tuple(rejected),
    )


def rows_in_other_partitions(store: Store, config: Config, day: dt.date) -> Counter[LeftOut]:
    """The rows of the day's files whose folder, such as `app=loans/`, gives them to another monitor."""
    data = config.data
    if not data.where or query_of(data.pools):
        return Counter()
    files = inputs.find_files(store.folder, data.pools, [day], data.vouch)[day]
    others = (file for file in files if file.path and not in_partition(data.where, file.partitions))
    return +Counter({LeftOut.WHERE: sum(inputs.rows_in(file, config) for file in others)})


def distinct(versions: Iterable[Version]) -> tuple[Version, ...]:
    """In a night, a name stands for one list of classes."""
    by_name: dict[str, Version] = {}
    for version in versions:
        if (first := by_name.setdefault(version.name, version)) != version:
            raise InputError(class_mismatch(version, first))
    return tuple(by_name.values())


def as_stored(store: Store, config: Config, night: dt.date, redo: bool = False) -> Config:
    """The config to read a night by. A version that the store knows keeps the classes that it was given.

    Otherwise a class that was added for a new version would be known to an old one, in a rollback or a
    backfill. A version with no name is known only on its own nights.
    """
    config, given = (
        with_stored_spelling(store.manifest, store.folder, config, night),
        config.data.columns.classes,
    )
    by_digest: dict[str, tuple[str, ...]] = {}
    lists: dict[str, tuple[str, ...]] = {}
    for date, stored in sorted(store.manifest.nights.items(), key=lambda pair: (pair[0] == night, pair[0])):
        for name, key in stored.reach.lists.items() if given else ():
            if name or (date == night and not redo):
                with suppress(DamagedStoreError):
                    if key not in by_digest:
                        by_digest[key] = store.scan(stored.scan).version(name).listed
                    lists[name] = by_digest[key]
    lists = {name: one for name, one in lists.items() if _is_kept(name, one, config.data.columns)}
    return config.model_copy(update={"data": config.data.with_stored_lists(lists)})


def _is_kept(name: str, stored: tuple[str, ...], columns: Columns) -> bool:
    """With no name, any change but added classes is taken for a correction."""
    then, now = set(columns.listing(stored).all_classes), set(columns.all_classes)
    if not name:
        return then < now
    return then != now if columns.partial else stored != columns.classes


def stored_night_shards(store: Store, config: Config, night: dt.date) -> list[Shard]:
    """Where a stored night's rows can be read again. Empty if its files are gone, or hold another day's."""
    files = day_files(store.folder, config, "pools", [night])[night]
    unchanged = files_key(files) == store.manifest.nights[night].fingerprint.pool
    if files and (unchanged or has_date(config.data.pools) or config.data.columns.timestamp):
        return inspect_pool(files, night, as_stored(store, config, night)).shards()
    return []


def _no_rows_of(day: dt.date, file: InputFile, config: Config) -> InputError:
    column = config.data.columns.timestamp
    newest = last_day(file, column, config) if column else None
    if config.data.where and not newest:
        wanted = " and ".join(
            f"{key} = {listed(map(str, values))}" for key, values in config.data.where.items()
        )
        return NoRowsError(f"There is no pool for {day}: no row of {file.name} has {wanted} (data.where).")
    if not column:
        return InputError(f"The pool is empty: {file.name} has no rows. Export that day again.")
    if newest:
        return NoRowsError(
            f"There is no pool for {day}: no row of {file.name} has that date in `{column}` "
            f"(data.columns.timestamp). Its newest rows are of {newest}; give that as --date."
        )
    return InputError(
        f"{file.name}: no value of `{column}` can be read as a time. For dates such as 01/03/2026, "
        'set data.columns.timestamp_format, for example to "%d/%m/%Y %H:%M".'
    )


def class_mismatch(one: Version, other: Version) -> str:
    if set(other.class_key) <= set(one.class_key):
        one, other = other, one
    missing = [
        name for name, key in zip(other.classes, other.class_key, strict=True) if key not in one.class_key
    ]
    return (
        f"{one.file} is missing the probability column of {', '.join(map(repr, missing[:5]))}, "
        f"which {other.file} has. Export it again with every class. If another model scored it, "
        "give that a name of its own in a `model` column."
    )
