"""The calibration window: the anchors of its days that tonight's model scored."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass, field

import pandas as pd

from cppol import inputs
from cppol.errors import InputError, MissingInputError
from cppol.inputs import InputFile, Source
from cppol.night.staleness import settings_key
from cppol.records.base import digest
from cppol.records.night import Rejected
from cppol.records.scan import Scan
from cppol.steps import rejects
from cppol.steps.anchor_rows import AnchorReader, DayAnchors, no_anchors, of_any_day, stacked
from cppol.steps.leaks import Leaks
from cppol.steps.monitor import Monitor
from cppol.steps.sources import NightFiles, PoolFiles, class_mismatch, files_key, inspect_pool
from cppol.store.tables import read_frame


@dataclass(eq=False)
class Window:
    rows: pd.DataFrame  # as `DayAnchors.rows`, with `age` in days
    float32: bool  # one file holds float32, so every value is compared at that precision
    tonight_key: str = ""
    sample: bool = False  # tonight's anchors are a uniform sample of tonight's traffic
    rejected: list[Rejected] = field(default_factory=list)  # of tonight's anchors
    pools: dict[dt.date, tuple[InputFile, ...]] = field(default_factory=dict)  # that gave probabilities
    warnings: list[str] = field(default_factory=list)


def read_window(monitor: Monitor, files: NightFiles, pool: PoolFiles) -> Window:
    """Bad anchors refuse their own night. Later nights do without them, and say so."""
    config, night = monitor.config, files.night
    window, sources, frames = Window(no_anchors(config), False), {}, []

    def skip(day: dt.date, error: InputError) -> None:
        if day == night:
            raise error
        window.warnings.append(f"The anchors of {day} do not calibrate: {error}")

    for day, found in sorted(files.anchors.items()):
        try:
            inspected = (inputs.inspect(file, config, "anchors") for file in found)
            sources[day] = [
                inputs.narrowed(s, config, day, pool.model.name) for s in inspected if s.rows != 0
            ]
        except InputError as error:
            skip(day, error)
    key = pool.sources[0].class_key
    same = [source for found in sources.values() for source in found if source.class_key == key]
    window.float32 = any(source.float32 for source in (*pool.sources, *same))
    reader, leaks = AnchorReader(config, pool, night, window.float32), Leaks(monitor, window.warnings)
    for day, found_sources in sources.items():
        try:
            usable = _of_this_model(found_sources, day, reader, window)
            anchors = _read_day(monitor, day, usable, reader, window)
        except InputError as error:
            skip(day, error)
            continue
        frames.append(leaks.fresh(day, anchors.rows).assign(age=(night - day).days))
        if day == night:
            window.rejected = anchors.rejected
            if anchors.other_model:
                window.warnings.append(f"Another model scored {anchors.other_model:,} of tonight's anchors.")
        elif rejects.count(anchors.rejected) > len(anchors.rows):
            frames.pop()
            skip(day, InputError(rejects.explain(anchors.rejected)))
    rows = stacked(frames, config)
    if any(of_any_day(source, config) for found in sources.values() for source in found):
        _refuse_ids_of_several_days(rows[rows["from_pool"]])
    if config.data.anchor_sampling == "random":
        if len(files.anchors) == 1:
            leaks.check_lone_day(night, rows)
        window.sample = night not in leaks.spoilt
    window.rows = rows if len(rows) else rows.assign(age=0)
    return window


def _refuse_ids_of_several_days(rows: pd.DataFrame) -> None:
    if len(repeated := rows["id"][rows["id"].duplicated()]):
        raise InputError(
            f"The anchors have no timestamp, and the id {repeated.iloc[0]!r} stands in several days' pools. "
            "Add the timestamp column (data.columns.timestamp) to the anchors."
        )


def _of_this_model(
    sources: Sequence[Source], day: dt.date, reader: AnchorReader, window: Window
) -> list[Source]:
    pool, usable = reader.pool, []
    column = reader.config.data.columns.model
    for source in sources:
        if source.classes and source.class_key != pool.sources[0].class_key:
            if day == reader.night and inputs.count_models(source, reader.config, day).total():
                _refuse_a_lost_column(source, day, reader)
                window.warnings.append(
                    f"{source.file.name} has other classes than the pool, so it is left out."
                )
        elif (
            source.classes
            and pool.model.name
            and not source.has_model
            and (day != reader.night or pool.other_model)
        ):
            window.warnings.append(
                f"The anchors of {day} name no model, so they are left out. Add `{column}`."
            )
        elif (
            source.has_model
            and not pool.model.name
            and _named_models(source, day, reader) > (day == reader.night)
        ):
            window.warnings.append(
                f"The pool names no model, so the anchors of {day} are left out. Add `{column}`."
            )
        else:
            usable.append(source)
    return usable


def _named_models(source: Source, day: dt.date, reader: AnchorReader) -> int:
    return len(set(inputs.count_models(source, reader.config, day)) - {None})


def _refuse_a_lost_column(source: Source, day: dt.date, reader: AnchorReader) -> None:
    """Another model's probabilities add up to 1. Those of a file that lost a column do not."""
    for shard in inputs.split(source, 10**9):
        for batch in inputs.read_batches(shard, reader.config, day):
            if any("sum" in row.reason for row in batch.rejected):
                raise InputError(class_mismatch(source, reader.pool.sources[0]))


def _read_day(
    monitor: Monitor, day: dt.date, sources: list[Source], reader: AnchorReader, window: Window
) -> DayAnchors:
    if all(source.classes for source in sources):
        return reader.read(day, sources, None)
    config = monitor.config
    window.pools[day] = pool_files = inputs.find_files(monitor.folder, config.data.pools, [day])[day]
    anchors_key = files_key([source.file for source in sources])
    key = digest(
        settings_key(config), config.labeling.aliases, reader.pool.model.key, reader.float32, anchors_key
    )
    if day == reader.night:
        window.tonight_key = key
        return reader.read(day, sources, reader.pool)
    stored = monitor.store.manifest.nights.get(day)
    if stored and not config.score.embedding:
        # That night looked them up already, which spares a pass over each of the window's pools.
        same_pool = not pool_files or stored.fingerprint.pool == files_key(pool_files)
        if same_pool and monitor.store.read(Scan, f"{stored.scan}/scan.json").anchors_key == key:
            rows = read_frame(monitor.folder, f"{stored.scan}/anchors.parquet")
            return DayAnchors(
                rows.loc[(rows["age"] == 0) & (rows["predicted"] >= 0), list(no_anchors(config))]
            )
    if not pool_files:
        raise InputError("they have no probabilities, and that day's pool is gone.")
    try:
        day_pool = inspect_pool(pool_files, day, config)
    except MissingInputError:  # a table with timestamps, and no traffic that day
        return DayAnchors(no_anchors(config))
    return reader.read(day, sources, day_pool if day_pool.model.key == reader.pool.model.key else None)
