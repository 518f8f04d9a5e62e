"""A candidate's outputs, read as a pool is, and matched to labeled rows."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from glob import escape

import numpy as np
import pandas as pd

from cppol import inputs
from cppol.anchors.rows import raw_scores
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


def read_candidate(
    location: str, config: Config, wanted: pd.DataFrame, classes: Sequence[str] = (), *, scores: bool = False
) -> CandidateOutputs:
    """`wanted` has the labeled rows. With `scores`, the file must have the user's own score too."""
    folder, name = split_location(location)
    files = inputs.find_files(folder, escape(name), [_ANY_DAY])[_ANY_DAY]
    if len(files) != 1:
        raise InputError(f"{location} is not a file. Give one table of the candidate's outputs.")
    config = _settings(files[0], config, classes, scores)
    if inputs.inspect(files[0], config, "pool").rows == 0:
        raise InputError(f"{name} has no rows. Give the candidate's outputs for the holdout.")
    pool = inspect_pool(files, _ANY_DAY, config)
    if pool.other_model:
        raise InputError(f"{name} names several models in `{config.data.columns.model}`. Keep one.")
    checked, ids = pool.checked_files[0], _spellings(wanted["id"])
    frames, bad = [], []
    for shard in pool.shards():
        for batch in inputs.read_batches(shard, config, _ANY_DAY, logged=checked.layout.logged):
            frames.append(_lines(batch, ids, config))
            bad += [row for row in batch.rejected if row.id in ids or not row.id]
    if bad:
        hint = "\nIf it has other classes than data.columns.classes, list them all with --classes."
        raise InputError(
            set_aside.explain(set_aside.describe(name, bad)) + hint * bool(config.data.columns.classes)
        )
    lines = pd.concat([frame for frame in frames if len(frame)] or [pd.DataFrame(columns=_LINES)])
    lines = _dated(lines, wanted, checked, config)
    if len(wanted) and not len(lines):
        raise InputError(
            f"{name} has none of the holdout's rows, such as the id {wanted['id'].iloc[0]!r}. "
            "Score the rows that `cppol labels --export` marks as holdout, and keep their id and night."
        )
    return CandidateOutputs(pool.model, pool.classes, checked.layout.logged, _matched(wanted, lines, name))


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
    names = batch.ids.to_pylist()
    at = np.flatnonzero([name in ids for name in names])
    probabilities: Floats = batch.probabilities[:, at].astype(np.float64)
    values = (
        [ids[names[place]] for place in at],
        batch.rows[at],
        batch.predicted[at].astype(np.int64),
        batch.top[at].astype(np.float64),
        raw_scores(batch, config)[at],
        list(probabilities.T),
    )
    return pd.DataFrame(dict(zip(_LINES, values, strict=True)))


def _dated(lines: pd.DataFrame, wanted: pd.DataFrame, checked: CheckedFile, config: Config) -> pd.DataFrame:
    """The lines with their night, or "" if none can be read; without those that are of other nights."""
    days: dict[int, str] = {}
    if column := Headers(checked.table).find("night"):
        for chunk in checked.table.read(Selection((column,))):
            read = timestamps.days(chunk.columns[column], config.zone, None)
            days |= zip(chunk.rows[~np.isnat(read)].tolist(), map(str, read[~np.isnat(read)]), strict=True)
    nights = [days.get(row, "") for row in lines["row"]]
    keys = set(zip(wanted["id"], map(str, wanted["night"]), strict=True))
    ours = [not key[1] or key in keys for key in zip(lines["id"], nights, strict=True)]
    return lines.assign(night=pd.array(nights, dtype=str)).iloc[np.flatnonzero(ours)]


def _matched(wanted: pd.DataFrame, lines: pd.DataFrame, name: str) -> pd.DataFrame:
    """By id; and by night too, for an id that names other rows on other nights."""
    differ = lines.groupby("id")["top"].transform("nunique") > 1
    unsure = {*wanted["id"][wanted["reused"]], *lines["id"][differ]}
    if len(undated := lines[lines["id"].isin(unsure) & (lines["night"] == "")]):
        raise InputError(
            f"{name}, row {undated['row'].iloc[0]}: the id {undated['id'].iloc[0]!r} names several rows, "
            "so it needs its `night`, written as 2026-03-01. Keep that column from `cppol labels --export`."
        )
    rows, lines = (
        frame.assign(night=frame["night"].astype(str).where(frame["id"].isin(unsure), ""))
        for frame in (wanted[["id", "night"]].assign(place=wanted.index), lines)
    )
    found = rows.merge(lines.drop_duplicates(["id", "night", "top"]), on=["id", "night"]).set_index("place")
    if len(twice := found["id"][found.index.duplicated()]):
        raise InputError(f"{name} predicts two classes for the id {twice.iloc[0]!r} on one night. Keep one.")
    return found[_LINES]
