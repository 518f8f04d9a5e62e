"""A candidate's outputs, read as a pool is, and matched to labeled rows."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from glob import escape

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cppol import inputs
from cppol.anchors.rows import raw_scores
from cppol.cell_text import quoted
from cppol.config import Config, Score
from cppol.config.data import Data
from cppol.errors import InputError
from cppol.inputs import Batch, CheckedFile, InputFile
from cppol.inputs.columns import timestamps
from cppol.inputs.columns.headers import Headers, header_fit
from cppol.inputs.formats import open_table
from cppol.inputs.formats.table import Selection
from cppol.inputs.pool import inspect_pool
from cppol.labels.sheets import spreadsheet_safe
from cppol.quality import set_aside
from cppol.records.night import Model
from cppol.records.row_keys import id_keys
from cppol.stats.results import Floats
from cppol.store.folders import split_location

_ANY_DAY = dt.date.max
_LINES = ["id", "row", "top", "confidence", "score", "probabilities"]


@dataclass(frozen=True, eq=False)
class CandidateOutputs:
    model: Model
    classes: tuple[str, ...]
    logged: int | None  # as in a scan
    outputs: pd.DataFrame  # `_LINES`, with the index of the labeled rows that the file has
    answers: pd.DataFrame  # for every row: id_key, row, top and night, which is NaT if none can be read
    file: str


def read_candidate(
    location: str,
    config: Config,
    wanted: pd.DataFrame,
    classes: Sequence[str],
    *,
    scores: bool,
    every_row: bool,
) -> CandidateOutputs:
    """`wanted` has the labeled rows, and only those must be sound unless `every_row` is set.

    With `scores`, the file must have the user's own score too.
    """
    folder, name = split_location(location)
    files = inputs.find_files(folder, escape(name), [_ANY_DAY])[_ANY_DAY]
    if len(files) != 1:
        raise InputError(f"{location} is not a file. Give one table of the candidate's outputs.")
    config = _settings(files[0], config, classes, scores)
    if inputs.inspect(files[0], config, "pool").rows == 0:
        raise InputError(f"{name} has no rows. Give the candidate's outputs for the holdout.")
    pool = inspect_pool(files, _ANY_DAY, config)
    version = pool.versions[0]
    checked, ids = pool.checked_files[0], _spellings(wanted["id"])
    frames, answers, bad = [], [], []
    for shard in pool.shards():
        for batch in inputs.read_batches(shard, config, _ANY_DAY, logged=checked.layout.logged):
            if set(batch.versions) - {version}:
                raise InputError(f"{name} names several models in `{config.data.columns.model}`. Keep one.")
            frames.append(_lines(batch, ids, config))
            answers.append(
                pd.DataFrame({"id_key": id_keys(batch.ids), "row": batch.rows, "top": batch.predicted})
            )
            bad += [row for row in batch.rejected if every_row or row.id in ids or not row.id]
    if bad:
        message = set_aside.explain(set_aside.describe(name, bad))
        if config.data.columns.classes:
            message += "\nIf it has other classes than data.columns.classes, list them all with --classes."
        raise InputError(message)
    lines = pd.concat([frame for frame in frames if len(frame)] or [pd.DataFrame(columns=_LINES)])
    nights, every = _nights(checked, config), pd.concat(answers, ignore_index=True)
    lines, every = (one.astype({"row": np.int64}).merge(nights, how="left") for one in (lines, every))
    outputs = _matched(wanted, lines, name)
    return CandidateOutputs(version.model, version.classes, checked.layout.logged, outputs, every, name)


def _settings(file: InputFile, config: Config, classes: Sequence[str], scores: bool) -> Config:
    """The pool's columns for the outputs, and nothing else that a pool must have."""
    columns = config.data.columns
    headers = Headers(open_table(file, header_fit(columns), config.data.csv))
    exported = headers.find("id") and (headers.find("split") or not headers.find(columns.id))
    changes = {"timestamp": None, "classes": tuple(classes) or columns.classes}
    columns = columns.model_copy(update=changes | {"id": "id" if exported else columns.id})
    return Config(
        name=config.name,
        timezone=config.timezone,
        data=Data(anchor_sampling="known-only", columns=columns, csv=config.data.csv),
        score=Score(column=config.score.column if scores else None),
    )


def _spellings(ids: "pd.Series[str]") -> dict[str, str]:
    """Each id by itself, and as a CSV export wrote it."""
    written = spreadsheet_safe(ids.to_frame())["id"]
    return dict(zip(written, ids, strict=True)) | dict(zip(ids, ids, strict=True))


def _lines(batch: Batch, ids: dict[str, str], config: Config) -> pd.DataFrame:
    assert batch.probabilities is not None
    at = pc.indices_nonzero(pc.is_in(batch.ids, pa.array(ids, pa.string()))).to_numpy()
    probabilities: Floats = batch.probabilities[:, at].astype(np.float64)
    values = (
        [ids[name] for name in batch.ids.take(at).to_pylist()],
        batch.rows[at],
        batch.predicted[at].astype(np.int64),
        batch.top[at].astype(np.float64),
        raw_scores(batch, config)[at],
        list(probabilities.T),
    )
    return pd.DataFrame(dict(zip(_LINES, values, strict=True)))


def _nights(checked: CheckedFile, config: Config) -> pd.DataFrame:
    """The `night` of each `row`; empty without that column."""
    rows, nights = [np.zeros(0, np.int64)], [np.zeros(0, "datetime64[s]")]
    if column := Headers(checked.table).find("night"):
        for chunk in checked.table.read(Selection((column,))):
            rows.append(chunk.rows)
            nights.append(timestamps.days(chunk.columns[column], config.zone, None))
    return pd.DataFrame({"row": np.concatenate(rows), "night": np.concatenate(nights)})


def needs_night(file: str, row: int, name: str) -> InputError:
    return InputError(
        f"{file}, row {row}: the id {quoted(name)} names several rows, so each line needs its `night`, "
        "written as 2026-03-01. `cppol labels --export` has that column."
    )


def _matched(wanted: pd.DataFrame, lines: pd.DataFrame, name: str) -> pd.DataFrame:
    """By id; and by night too, for an id that names other rows on other nights."""
    keys = set(zip(wanted["id"], map(str, wanted["night"]), strict=True))
    lines = lines.assign(night=lines["night"].dt.strftime("%Y-%m-%d").fillna("").astype(str))
    ours = [not key[1] or key in keys for key in zip(lines["id"], lines["night"], strict=True)]
    lines = lines.iloc[np.flatnonzero(ours)]
    differ = lines.groupby("id")["top"].transform("nunique") > 1
    unsure = {*wanted["id"][wanted["reused"]], *lines["id"][differ]}
    if len(undated := lines[lines["id"].isin(unsure) & (lines["night"] == "")]):
        raise needs_night(name, undated["row"].iloc[0], undated["id"].iloc[0])
    rows, lines = (
        frame.assign(night=frame["night"].astype(str).where(frame["id"].isin(unsure), ""))
        for frame in (wanted[["id", "night"]].assign(place=wanted.index), lines)
    )
    found = rows.merge(lines.drop_duplicates(["id", "night", "top"]), on=["id", "night"]).set_index("place")
    if len(twice := found["id"][found.index.duplicated()]):
        raise InputError(f"{name} predicts two classes for the id {quoted(twice.iloc[0])} on one night.")
    return found[_LINES]
