"""The calibration set: the anchors of the last `calibration_days`, each for the version that scored it."""

import datetime as dt
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, product

import numpy as np
import pandas as pd

from cppol import inputs, phrases
from cppol.anchors.days import BadAnchors, DayAnchors, DayReader, of_any_day
from cppol.anchors.leaks import Leaks
from cppol.anchors.rows import no_anchors, stacked
from cppol.cell_text import quoted
from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs import CheckedFile, InputFile, Shard, Version
from cppol.inputs.night_files import NightFiles
from cppol.inputs.pool import PoolFiles, class_mismatch
from cppol.phrases import listed
from cppol.quality import set_aside
from cppol.quality.trust import KNOWN_CHECK
from cppol.records.base import digest
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.store.store import Store, Value

Glance = tuple[CheckedFile, tuple[Version, ...]]

_BATCHES_TRIED = 5
_MOST_BYTES_KEPT = 2**22
_NEARLY_ALL, _LEAST_NOVEL = 0.9, 10


@dataclass(eq=False)
class CalibrationSet:
    rows: pd.DataFrame  # as in `cppol.anchors.rows`, with `age` in days
    float32: bool  # one file holds float32, so every value is compared at that precision
    logged: int | None  # of a partial log: anchors and pool are cut to so many classes a row
    tonight_key: str
    tonight_files: list[CheckedFile]
    sample: bool  # tonight's anchors are a uniform sample of tonight's traffic
    unsampled: int  # pool rows that this sample cannot have been drawn from
    rejected: list[BadAnchors]  # of tonight's anchors
    pools: dict[dt.date, tuple[InputFile, ...]]  # the pool files that anchors took probabilities from
    warnings: list[str]


def read_anchors(store: Store, config: Config, files: NightFiles, pool: PoolFiles) -> CalibrationSet:
    night, warnings = files.night, list[str]()

    @contextmanager
    def only_tonight_fails(day: dt.date) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if day == night:
                raise
            warnings.append(f"The anchors of {day} do not calibrate: {error.marked}")

    settings = digest(config.without_secrets(), config.data.class_lists)

    def once(day: dt.date, make: Callable[[], Value], *key: Hashable) -> Value:
        """A backfill meets a day's anchors on each night that they calibrate. Large ones are not kept."""
        found = files.anchors[day]
        if day == night or sum(file.size for file in found) > _MOST_BYTES_KEPT:
            return make()
        return store.remembered((settings, day, *((file.name, file.version) for file in found), *key), make)

    checked_files: dict[dt.date, list[CheckedFile]] = {}
    for day, found in sorted(files.anchors.items()):
        with only_tonight_fails(day):
            glances = once(day, partial(_inspect, found, config, day)) if found else []
            checked_files[day] = [checked for checked, _ in glances]
            if day == night:
                _refuse_a_lost_column(glances, pool, night, config)
    every = [checked for of_a_day in checked_files.values() for checked in of_a_day]
    float32 = any(checked.float32 for checked in (*pool.checked_files, *every))
    tonights = (checked.layout.logged for checked in (*pool.checked_files, *checked_files.get(night, ())))
    logged = min((count for count in tonights if count is not None), default=None)

    reader = DayReader(store, config, files, pool, float32, logged)
    days, frames = dict[dt.date, DayAnchors](), dict[dt.date, pd.DataFrame]()
    for day in checked_files:
        with only_tonight_fails(day):
            if checked_files[day]:
                read, own = partial(reader.read, day, checked_files[day]), checked_files[day]
                if all(checked.classes for checked in own):  # or else they depend on that day's pool
                    read = partial(once, day, read, float32, logged, *(checked.file.name for checked in own))
                days[day] = anchors = read()
                rows, bad = anchors.rows, [group for _, group in anchors.rejected]
                if day != night and set_aside.count(bad) > len(rows):
                    raise InputError(set_aside.explain(bad))
                frames[day] = rows
            elif (
                day != night
                and not files.anchors[day]
                and not files.redo
                and len(copy := reader.copies.of(day))
            ):
                frames[day] = copy
    if night in frames:
        frames[night] = _as_the_pools(frames[night], pool, night, config)
    leaks = Leaks(store, config.labeling.expire_days, warnings)
    aged = [leaks.fresh(day, rows).assign(age=(night - day).days) for day, rows in frames.items()]
    if not files.redo:
        aged.append(reader.copies.newest({key for rows in aged for key in rows["version"].unique()}))
    rows = stacked(aged, config)
    rows = rows if len(rows) else rows.assign(age=np.zeros(0, np.int64))
    tonight = days.get(night, DayAnchors(no_anchors(config)))
    _refuse_other_names(tonight.rows, pool.versions[0].classes, config)
    if any((checked.layout.logged or 0) > (logged or 0) for checked in pool.checked_files):
        warnings.append(
            f"Some of tonight's files log only {phrases.plural(logged or 0, 'class', 'classes')} a row, "
            "so all are cut to that. Log as many in each, for smaller sets."
        )
    if any(of_any_day(checked, config) for checked in every):
        _refuse_ids_of_several_days(rows[rows["from_pool"] & (rows["id"] != "")])
    random = config.data.anchor_sampling == "random"
    if random and len(files.anchors) == 1:
        leaks.check_lone_day(night, rows)
    return CalibrationSet(
        rows=rows,
        float32=float32,
        logged=logged,
        tonight_key=tonight.key,
        tonight_files=checked_files.get(night, []),
        sample=random and night not in leaks.not_random,
        unsampled=tonight.unsampled if random else 0,
        rejected=tonight.rejected,
        pools={day: found.pool_files for day, found in days.items() if found.pool_files is not None},
        warnings=list(dict.fromkeys(warnings)),
    )


def _inspect(files: Sequence[InputFile], config: Config, day: dt.date) -> list[Glance]:
    inspected = (inputs.inspect(file, config, "anchors") for file in files)
    return [inputs.glanced(checked, config, day) for checked in inspected if checked.rows != 0]


def _as_the_pools(rows: pd.DataFrame, pool: PoolFiles, night: dt.date, config: Config) -> pd.DataFrame:
    """Where only one side names its model, tonight's anchors are taken for those of the pool's only one."""
    ours, names = pool.versions[0], set(rows["model"].unique())
    if ours.name and "" in names:
        theirs = replace(ours, name="")
        named = (inputs.survey(checked, config, night).models for checked in pool.checked_files)
        is_clear = len(pool.versions) == 1 and all(found == {ours.name} for found in named)
    else:
        theirs, is_clear = replace(ours, name=max(names, default="")), not pool.has_model and len(names) == 1
    if not is_clear:
        return rows
    same = rows["version"] == theirs.key
    return rows.assign(
        version=rows["version"].mask(same, ours.key), model=rows["model"].mask(same, ours.name)
    )


def _refuse_a_lost_column(glances: Sequence[Glance], pool: PoolFiles, day: dt.date, config: Config) -> None:
    """Another model's probabilities add up to 1. Those of a file that lost a column do not."""
    for checked, versions in glances:
        for theirs, ours in product(versions, pool.versions):
            alike = theirs.name == ours.name or not (theirs.name and ours.name)
            if alike and theirs.classes and theirs.class_key != ours.class_key:
                own = next(one for one in pool.checked_files if one.file.name == ours.file)
                smaller = checked if len(theirs.classes) < len(ours.classes) else own
                batches = inputs.read_batches(Shard(smaller, smaller.rows), config, day)
                counts = [
                    (len(batch.ids), sum(row.wrong_sum for row in batch.rejected))
                    for batch in islice(batches, _BATCHES_TRIED)
                ]
                rows, short = map(sum, zip(*counts, strict=True))
                if short > config.data.max_rejected * rows:
                    raise InputError(class_mismatch(theirs, ours))


def _refuse_other_names(rows: pd.DataFrame, classes: Sequence[str], config: Config) -> None:
    """If nearly every label is novel, the labels most likely name the classes in another way."""
    if KNOWN_CHECK in config.data.vouch or not len(rows):
        return
    index, labeled = config.class_index(classes), rows[rows["label"] != GAP]
    novel = labeled["name"][labeled["label"] == NOVEL_LABEL].value_counts()
    strange = {
        name: n
        for name, n in novel.items()
        if not (index.is_declared(str(name)) or index.is_unnamed(str(name)))
    }
    count = sum(strange.values())
    if count >= _LEAST_NOVEL and count >= _NEARLY_ALL * len(labeled):
        raise InputError(
            f"{labeled['file'].iloc[0]}: {count:,} of {len(labeled):,} labels, such as "
            f"{quoted(listed(map(str, strange), 3))}, are none of the model's classes, such as "
            f"{listed(classes, 3)}. Check data.columns.label, or map them in labeling.aliases. "
            f'If they are truly novel, add "{KNOWN_CHECK}" to data.vouch.'
        )


def _refuse_ids_of_several_days(rows: pd.DataFrame) -> None:
    if len(repeated := rows["id"][rows["id"].duplicated()]):
        raise InputError(
            f"The anchors have no timestamp, and the id {quoted(repr(repeated.iloc[0]))} stands in "
            "several days' pools. Add the timestamp column (data.columns.timestamp) to the anchors."
        )
