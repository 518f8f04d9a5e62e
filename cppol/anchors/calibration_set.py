"""The calibration set: the anchors of the last `calibration_days` that tonight's model scored."""

import datetime as dt
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from cppol import inputs, phrases
from cppol.anchors.days import DayAnchors, DayReader, of_any_day
from cppol.anchors.leaks import Leaks
from cppol.anchors.rows import no_anchors, stacked
from cppol.cell_text import quoted
from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs import CheckedFile, InputFile, Shard
from cppol.inputs.formats.header import listed
from cppol.inputs.night_files import NightFiles
from cppol.inputs.pool import PoolFiles, class_mismatch
from cppol.quality import set_aside
from cppol.quality.agreement import refuse_chance_agreement
from cppol.quality.trust import KNOWN_CHECK
from cppol.records.base import digest
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.rows import Rejected
from cppol.store.store import Store, Value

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
    rejected: list[Rejected]  # of tonight's anchors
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

    settings = digest(config.without_secrets(), pool.model.key)

    def once(day: dt.date, make: Callable[[], Value], *key: Hashable) -> Value:
        """A backfill meets a day's anchors on each night that they calibrate. Large ones are not kept."""
        found = files.anchors[day]
        if day == night or sum(file.size for file in found) > _MOST_BYTES_KEPT:
            return make()
        return store.remembered((settings, day, *((file.name, file.version) for file in found), *key), make)

    checked_files: dict[dt.date, list[CheckedFile]] = {}
    for day, found in sorted(files.anchors.items()):
        with only_tonight_fails(day):
            inspected = once(day, partial(_inspect, found, config, day, pool.model.name)) if found else []
            checked_files[day] = [
                s for s in inspected if _of_this_model(s, day, night, pool, config, warnings)
            ]
    every = [checked for of_a_day in checked_files.values() for checked in of_a_day]
    float32 = any(checked.float32 for checked in (*pool.checked_files, *every))
    tonights = (checked.layout.logged for checked in (*pool.checked_files, *checked_files.get(night, ())))
    logged = min((count for count in tonights if count is not None), default=None)

    reader = DayReader(store, config, files, pool, float32, logged)
    leaks = Leaks(store, config.labeling.expire_days, warnings)
    days, frames = dict[dt.date, DayAnchors](), dict[dt.date, pd.DataFrame]()
    for day in checked_files:
        with only_tonight_fails(day):
            if checked_files[day]:
                read, own = partial(reader.read, day, checked_files[day]), checked_files[day]
                if all(checked.classes for checked in own):  # or else they depend on that day's pool
                    read = partial(once, day, read, float32, logged, *(checked.file.name for checked in own))
                days[day] = anchors = read()
                rows = anchors.rows
                if day != night and set_aside.count(anchors.rejected) > len(rows):
                    raise InputError(set_aside.explain(anchors.rejected))
                frames[day] = leaks.fresh(day, rows)
            elif (
                day != night
                and not files.anchors[day]
                and not files.redo
                and len(copy := reader.copies.of(day))
            ):
                frames[day] = leaks.fresh(day, copy)
    ages = np.repeat([(night - day).days for day in frames], [len(frame) for frame in frames.values()])
    rows = stacked(list(frames.values()), config).assign(age=ages.astype(np.int64))
    tonight = days.get(night, DayAnchors(no_anchors(config)))
    if KNOWN_CHECK not in config.data.vouch:
        _refuse_other_names(tonight.rows, pool, config)
    if not len(rows) and not files.redo and (newest := reader.copies.newest_day()) and newest < night:
        rows = reader.copies.of(newest).assign(age=(night - newest).days).reset_index(drop=True)
    if len(rows) and (age := int(rows["age"].min())) >= config.data.calibration_days:
        warnings.append(
            f"The model's newest anchors are {phrases.plural(age, 'day')} old, from "
            f"{night - dt.timedelta(age)}. They calibrate until newer ones come."
        )
    if any((checked.layout.logged or 0) > (logged or 0) for checked in pool.checked_files):
        warnings.append(
            f"Some of tonight's files log only {phrases.plural(logged or 0, 'class', 'classes')} a row, "
            "so all are cut to that. Log as many in each, for smaller sets."
        )
    if tonight.other_model:
        warnings.append(f"Another model scored {tonight.other_model:,} of tonight's anchors.")
    if any(of_any_day(checked, config) for checked in every):
        _refuse_ids_of_several_days(rows[rows["from_pool"] & (rows["id"] != "")])
    refuse_chance_agreement(tonight.rows, pool.classes, config)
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


def _inspect(
    files: Sequence[InputFile], config: Config, day: dt.date, model: str | None
) -> list[CheckedFile]:
    inspected = (inputs.inspect(file, config, "anchors") for file in files)
    return [inputs.narrowed(checked, config, day, model) for checked in inspected if checked.rows != 0]


def _of_this_model(
    checked: CheckedFile, day: dt.date, night: dt.date, pool: PoolFiles, config: Config, warnings: list[str]
) -> bool:
    """Where only one side names its model, only tonight's anchors can be taken to share the pool's."""
    column, tonight = config.data.columns.model, day == night
    if checked.classes and checked.class_key != pool.checked_files[0].class_key:
        if tonight and inputs.count_rows(checked, config, day).models.total():
            _refuse_a_lost_column(checked, day, pool, config)
            warnings.append(f"{checked.file.name} has other classes than the pool, so it is left out.")
        return False
    if pool.model.name and checked.classes and not checked.has_model and (pool.other_model or not tonight):
        warnings.append(f"Some anchors name no model, so they are left out. Give them the `{column}` column.")
        return False
    if checked.has_model and not pool.model.name:
        names = set(inputs.count_rows(checked, config, day).models) - {None}
        if len(names) > (1 if tonight else 0):
            warnings.append(
                f"The pool names no model, so some anchors are left out. Give it the `{column}` column."
            )
            return False
    return True


def _refuse_a_lost_column(checked: CheckedFile, day: dt.date, pool: PoolFiles, config: Config) -> None:
    """Another model's probabilities add up to 1. Those of a file that lost a column do not."""
    smaller = min(checked, pool.checked_files[0], key=lambda one: len(one.classes))
    batches = inputs.read_batches(Shard(smaller, smaller.rows), config, day, model=pool.model.name)
    rows = short = 0
    for batch in islice(batches, _BATCHES_TRIED):
        rows += len(batch.ids)
        short += sum(row.wrong_sum for row in batch.rejected)
    if short > config.data.max_rejected * rows:
        raise InputError(class_mismatch(checked, pool.checked_files[0]))


def _refuse_other_names(rows: pd.DataFrame, pool: PoolFiles, config: Config) -> None:
    """If nearly every label is novel, the labels most likely name the classes in another way."""
    index, labeled = config.class_index(pool.classes), rows[rows["label"] != GAP]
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
            f"{listed(pool.classes, 3)}. Check data.columns.label, or map them in labeling.aliases. "
            f'If they are truly novel, add "{KNOWN_CHECK}" to data.vouch.'
        )


def _refuse_ids_of_several_days(rows: pd.DataFrame) -> None:
    if len(repeated := rows["id"][rows["id"].duplicated()]):
        raise InputError(
            f"The anchors have no timestamp, and the id {quoted(repr(repeated.iloc[0]))} stands in "
            "several days' pools. Add the timestamp column (data.columns.timestamp) to the anchors."
        )
