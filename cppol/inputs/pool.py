"""The files of a day's pool, the model that they are measured on, and their split into jobs."""

import datetime as dt
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cppol import inputs
from cppol.config import Config
from cppol.config.patterns import has_date
from cppol.config.queries import query_of
from cppol.errors import InputError, NoRowsError
from cppol.inputs import CheckedFile, InputFile, LeftOut, Shard
from cppol.inputs.formats.header import listed
from cppol.inputs.formats.where import in_partition
from cppol.inputs.newest import last_day
from cppol.inputs.night_files import files_key
from cppol.inputs.repeats import without_repeats
from cppol.inputs.sources import day_files
from cppol.limits import MAX_POOL_ROWS
from cppol.records.base import digest
from cppol.records.night import Model
from cppol.records.rows import Rejected
from cppol.store.migrations import with_stored_spelling
from cppol.store.store import Store

_JOB_CELLS = 25_000_000  # rows × classes: about a third of a second, against 50 ms for a task
_JOB_BYTES = 64 * 2**20
_MOST_JOBS = 200
_UNPLACED = "the row is broken, or its timestamp is blank or unreadable, so it may be of this night"


@dataclass(frozen=True)
class PoolFiles:
    """The files that hold the rows of a day's main model."""

    model: Model
    checked_files: tuple[CheckedFile, ...]
    other_model: int
    rows: int | None  # of all models; None if only a scan can tell
    guessed: bool  # `model` and `other_model` come from the first rows, and the scan must confirm them
    # The rows of the files that the scan passes over.
    left_out: Counter[LeftOut]
    rejected: tuple[Rejected, ...]

    @property
    def classes(self) -> tuple[str, ...]:
        return self.checked_files[0].classes

    def agrees(self, name: str | None, other_model: int) -> bool:
        """In all that calibration took from it."""
        return (self.model.name, bool(self.other_model)) == (name, bool(other_model))

    def jobs(self) -> list[tuple[Shard, ...]]:
        """Shards in pool order, gathered into tasks that are worth their cost."""
        size = max(_JOB_CELLS // len(self.classes), (self.rows or 0) // _MOST_JOBS)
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


def inspect_pool(files: Sequence[InputFile], day: dt.date, config: Config, guess: bool = False) -> PoolFiles:
    """A guess at the main model spares a pass over the pool."""
    guess = guess and not config.data.drop_repeats
    checked_files = [inputs.inspect(file, config, "pool") for file in files]
    checked_files = [checked for checked in checked_files if checked.rows != 0]
    if not checked_files:
        raise InputError(f"The pool is empty: {files[0].name} has no rows. Export that day again.")
    sizes = [checked.rows for checked in checked_files if checked.rows is not None]
    if sum(sizes) > MAX_POOL_ROWS:
        raise InputError(
            f"The pool for {day} has {sum(sizes):,} rows; the limit is {MAX_POOL_ROWS:,}. Sample it."
        )
    rows = {s: inputs.count_rows(s, config, day, guess) for s in checked_files if s.has_model or s.is_shared}
    if not (tonight := [s for s in checked_files if s not in rows or rows[s].models]):
        if blank := sum(counts.left_out[LeftOut.WHERE_BLANK] for counts in rows.values()):
            raise InputError(
                f"There is no pool for {day}, but {blank:,} rows are blank in a column of data.where. "
                'If they are ours, add "" to its values there.'
            )
        raise _no_rows_of(day, checked_files[-1].file, config)
    name, others = main_model(sum((counts.models for counts in rows.values()), Counter()))
    passed_over = {s: counts for s, counts in rows.items() if counts.models.keys().isdisjoint((name, None))}
    if guess and not passed_over.keys().isdisjoint(tonight):
        return inspect_pool(files, day, config)  # the scan would pass over a file, and never count it
    if others and (unnamed := [s.file.name for s in tonight if not s.has_model]):
        raise InputError(
            f"{unnamed[0]} has no `{config.data.columns.model}` column, while the night's other pool files "
            "name several models. Add the column."
        )
    own = [inputs.narrowed(checked, config, day, name) for checked in tonight if checked not in passed_over]
    for checked in own:
        if checked.class_key != own[0].class_key:
            raise InputError(class_mismatch(checked, own[0]))
    kept_back = sum(file.skipped for file in files if file.day in (None, day))
    left_out, rejected = +Counter({LeftOut.WHERE: kept_back}), []
    for checked, counts in passed_over.items():
        left_out += counts.left_out + Counter({LeftOut.OTHER_MODEL: counts.models.total()})
        if counts.unplaced:
            rejected.append(Rejected(file=checked.file.name, reason=_UNPLACED, rows=counts.unplaced))
    return PoolFiles(
        Model(name=name, classes=len(own[0].classes), key=digest(name, own[0].class_key)),
        tuple(without_repeats(own, config, day, name)),
        other_model=others,
        rows=sum(sizes) if len(sizes) == len(checked_files) else None,
        guessed=guess,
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


def main_model(counts: Counter[str | None]) -> tuple[str | None, int]:
    """The model that most rows name, and the number of rows that name another."""
    rows = {name: count for name, count in counts.items() if name is not None}
    name = max(sorted(rows), key=rows.__getitem__, default=None)
    return name, sum(count for other, count in rows.items() if other != name)


def guess_was_right(files: Sequence[InputFile], day: dt.date, config: Config) -> bool:
    true = inspect_pool(files, day, config)
    try:
        return inspect_pool(files, day, config, guess=True).agrees(true.model.name, true.other_model)
    except InputError:
        return False


def stored_night_shards(store: Store, config: Config, night: dt.date) -> list[Shard]:
    """Where a stored night's rows can be read again. Empty if its files are gone, or hold another day's."""
    files = day_files(store.folder, config, "pools", [night])[night]
    unchanged = files_key(files) == store.manifest.nights[night].fingerprint.pool
    if files and (unchanged or has_date(config.data.pools) or config.data.columns.timestamp):
        config = with_stored_spelling(store.manifest, store.folder, config, night)
        return inspect_pool(files, night, config).shards()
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


def class_mismatch(one: CheckedFile, other: CheckedFile) -> str:
    if set(other.class_key) <= set(one.class_key):
        one, other = other, one
    missing = [
        name for name, key in zip(other.classes, other.class_key, strict=True) if key not in one.class_key
    ]
    return (
        f"{one.file.name} is missing the probability column of {', '.join(map(repr, missing[:5]))}, "
        f"which {other.file.name} has. Export it again with every class, or add a `model` column "
        "if another model scored it."
    )
