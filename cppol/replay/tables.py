"""The labeled table of a replay."""

import datetime as dt
from glob import escape

import numpy as np
import pandas as pd
import pyarrow as pa

from cppol import inputs
from cppol.anchors.rows import label_codes
from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs.checked import ID
from cppol.inputs.columns import timestamps
from cppol.inputs.columns.headers import Headers
from cppol.inputs.columns.values import texts
from cppol.inputs.formats.table import HEAD_ROWS, Selection
from cppol.inputs.guess.sample import Sample
from cppol.inputs.guess.settings import EVENT_TIMES
from cppol.limits import MAX_ANCHOR_ROWS
from cppol.names import folded
from cppol.phrases import listed
from cppol.quality import set_aside
from cppol.records.cells import GAP
from cppol.replay.days import Table
from cppol.stats.results import Ints
from cppol.store.folders import split_location

_UNDATED = (
    "the timestamp in {!r} is blank or unreadable: write it as 2026-03-01T12:00:00Z, or set "
    "data.columns.timestamp_format in --config, such as %d/%m/%Y %H:%M"
)


def read_table(location: str, config: Config, timed: bool = False) -> Table:
    """In any form that anchors may take. Rows with no label are left out.

    With `timed`, each row's day is read from data.columns.timestamp, or else from the one obvious column.
    """
    folder, name = split_location(location)
    day, frames, numbers = dt.date.max, [], []
    files = inputs.find_files(folder, escape(name), [day])[day]
    if len(files) != 1:
        raise InputError(f"{location} is not a file. A replay reads one table.")
    columns = config.data.columns.model_copy(update={"timestamp": None})
    whole = config.model_copy(update={"data": config.data.model_copy(update={"columns": columns})})
    source = inputs.inspect(files[0], whole, "anchors")
    if not source.classes or (source.rows or 0) > MAX_ANCHOR_ROWS:
        raise InputError(
            f"{location} must have the model's probabilities, and {MAX_ANCHOR_ROWS:,} rows at most."
        )
    time = _time_column(source, config) if timed else None
    said = tuple(name for name in config.judge_columns if name != "id")
    for column in said:
        Headers(source.table).require(
            column, "data.show" if config.judge and config.judge.url else "judge.column"
        )
    shards, bad = inputs.split(source, MAX_ANCHOR_ROWS), []
    for batch in (batch for shard in shards for batch in inputs.read_batches(shard, whole, day, show=said)):
        assert batch.probabilities is not None
        assert batch.labels is not None
        frame = pd.DataFrame(batch.probabilities.T.copy(), columns=[f"p_{name}" for name in source.classes])
        extra: dict[str, object] = {
            **{column: texts(cells).to_pylist() for column, cells in batch.shown.items()},
            **batch.numbers,
            "id": batch.ids.to_pylist(),
            "label": batch.labels.to_pylist(),
        }
        if config.estimates.segment and batch.segments is not None:
            extra[config.estimates.segment] = batch.segments.to_pylist()
        frames.append(pd.concat([frame, pd.DataFrame(extra)], axis=1))
        numbers.append(batch.rows)
        bad += set_aside.describe(source.file.name, batch.rejected)
    total = sum(map(len, frames)) + set_aside.count(bad)
    set_aside.refuse_if_too_many(bad, total, config)
    if not frames:
        raise InputError(f"{location} has no rows.")
    rows, index = pd.concat(frames, ignore_index=True), config.class_index(source.classes)
    labels = label_codes(rows["label"].tolist(), index, location)
    keep, dates = labels != GAP, None
    if time:
        dates = _dates(source, time, np.concatenate(numbers), config)
        undated = [inputs.BadRow(name, 0, _UNDATED.format(time)) for name in rows["id"][np.isnat(dates)]]
        set_aside.refuse_if_too_many([*bad, *set_aside.describe(source.file.name, undated)], total, config)
        keep &= ~np.isnat(dates)
        dates = dates[keep]
    if not keep.any():
        raise InputError(f"{location} has no labeled rows.")
    return Table(rows[keep].reset_index(drop=True), source.classes, labels[keep], dates, said)


def _time_column(source: inputs.CheckedFile, config: Config) -> str:
    """The one that is named, or else the only one that is called or typed as a time."""
    sample = Sample(source.table, HEAD_ROWS)
    if named := config.data.columns.timestamp:
        if found := sample.headers.find(named):
            return found
        problem = f"has no column {named!r}; it has {listed(source.table.columns)}"
    else:
        likely = [
            name
            for name, column in sample.columns.items()
            if EVENT_TIMES.fullmatch(folded(name))
            or pa.types.is_timestamp(column.type)
            or pa.types.is_date(column.type)
        ]
        if len(likely) == 1:
            return likely[0]
        problem = (
            f"has several columns that look like timestamps: {listed(likely)}"
            if likely
            else f"has no column that looks like a timestamp; it has {listed(source.table.columns)}"
        )
    raise InputError(
        f"{source.file.name} {problem}. Name the time of each row with --time, or leave out --by, --from, "
        "--to and --time to simulate the days."
    )


def _dates(source: inputs.CheckedFile, column: str, rows: Ints, config: Config) -> timestamps.Days:
    """The days of the rows that have these numbers in the file."""
    form = config.data.columns.timestamp_format
    chunks = list(source.table.read(Selection((source.columns[ID], column))))
    days = np.concatenate([timestamps.days(chunk.columns[column], config.zone, form) for chunk in chunks])
    places = pd.Index(np.concatenate([chunk.rows for chunk in chunks])).get_indexer(pd.Index(rows))
    return np.asarray(days[places])
