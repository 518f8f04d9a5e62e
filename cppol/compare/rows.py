"""The present model's labeled rows, and how each model does on them."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cppol.compare.candidate import CandidateOutputs
from cppol.config import Config
from cppol.errors import InputError
from cppol.evidence.night import StoredNight
from cppol.names import AmbiguousLabel, ClassIndex
from cppol.records.cells import ACCEPTED, GAP, NOVEL_LABEL, right
from cppol.records.request_body import RowKey
from cppol.records.split import held_out, keys_held_out
from cppol.stats.results import Bools

_KINDS = {"night": object, "id": str, "p": float, "predicted": str, "label": int, "name": str, "shown": str}


@dataclass(frozen=True)
class Unseen:
    """The rows that the candidate was not trained on: the holdout, or all from some night on."""

    start: dt.date | None = None

    def count(self, night: StoredNight) -> int:
        """In the night's pool."""
        if self.start:
            return night.scan.rows.pool
        return sum(int(keys_held_out(keys).sum()) for keys in night.stored.id_keys())

    def holds(self, rows: pd.DataFrame) -> Bools:
        if self.start:
            return np.array([night >= self.start for night in rows["night"]], bool)
        return held_out(rows["id"])


def labeled_rows(
    nights: Sequence[StoredNight], unseen: Unseen, config: Config, also: Mapping[dt.date, Sequence[RowKey]]
) -> pd.DataFrame:
    """Each row with a usable answer, and as gaps those of `also` that have none. Beside `_KINDS` it has:

    - unseen
    - again: an earlier night has the same row
    - reused: its id names another row on another night
    - copy: it is unseen, but a row that may have been trained on has the same input
    """
    found = [
        (night.date, row.id, row.confidence, row.predicted, row.label, row.name, "\n".join(row.show.values()))
        for night in nights
        for row in night.labels.usable()
    ]
    answered, classes = {row[:2] for row in found}, nights[-1].scan.classes if nights else ()
    found += [
        (date, name, confidence, classes[predicted], GAP, "", "")
        for date, keys in also.items()
        for name, confidence, predicted in keys
        if (date, name) not in answered
    ]
    rows = pd.DataFrame(found, columns=list(_KINDS)).astype(_KINDS)
    # After a new export, one id of a night may name two rows, which no candidate's file can tell apart.
    rows = rows.drop_duplicates(["night", "id"], keep=False, ignore_index=True)
    rows["unseen"] = unseen.holds(rows)
    rows["again"] = rows.duplicated(["id", "p", "predicted", "shown", "name"])
    rows["reused"] = (~rows["again"]).groupby(rows["id"]).transform("sum") > 1
    # Short texts such as a channel's name match by chance, so the present model's output must match too.
    inputs = rows["shown"].where((rows["shown"] != "") & (not config.scoreless), rows["id"])
    trained = (~rows["unseen"]).groupby([inputs, rows["p"], rows["predicted"]]).transform("any")
    return rows.assign(copy=rows["unseen"] & trained)


def new_classes(present: ClassIndex, candidate: ClassIndex) -> list[int]:
    """The places of the candidate's classes that the present model lacks."""
    kept = {_find(name, candidate) for name in present.classes}
    return [at for at in range(len(candidate.classes)) if at not in {*kept, *candidate.catch_all}]


def judged(
    rows: pd.DataFrame,
    candidate: CandidateOutputs,
    present: ClassIndex,
    index: ClassIndex,
    new: Sequence[int],
) -> pd.DataFrame:
    """The rows with the candidate's outputs, where it gave any, and with:

    - truth: the label among the candidate's classes; GAP if it has no name, and so may be a new class
    - was_right, is_right: of the present model and of the candidate
    """
    codes = {name: _find(name, index) for name in set(rows["name"]) - {""}}
    codes[""] = GAP if new else NOVEL_LABEL
    truth = rows["name"].map(codes).mask(rows["label"] == GAP, GAP).to_numpy(np.int64)
    rows = rows.join(candidate.outputs.drop(columns=["id", "row"]))
    rows = rows.assign(truth=truth, scored=rows.index.isin(candidate.outputs.index))
    # By name, since an answer may be from a sheet that listed the classes in another order.
    places = {name: place for place, name in enumerate(present.classes)}
    labels = rows["name"].map(places).fillna(GAP).where(rows["label"] >= 0, rows["label"])
    was, now = rows["predicted"].map(places), rows["top"].astype(np.float64)
    return rows.assign(
        was_right=right(labels.to_numpy(), was.to_numpy(np.float64), present.catch_all),
        is_right=right(truth, now.to_numpy(), index.catch_all),
    )


def _find(name: str, index: ClassIndex) -> int:
    try:
        place = index.find_own(name)
    except AmbiguousLabel as error:
        raise InputError(f"For the candidate, {error}. Say which in labeling.aliases.") from None
    if place is None:
        return ACCEPTED if index.accepted(name) else NOVEL_LABEL
    return NOVEL_LABEL if place in index.catch_all else place
