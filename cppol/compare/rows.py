"""The present model's labeled rows, and how each model does on them."""

import datetime as dt
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cppol.config import Config
from cppol.errors import InputError
from cppol.evidence.night import StoredNight
from cppol.names import AmbiguousLabel, ClassIndex
from cppol.records.cells import ACCEPTED, GAP, NOVEL_LABEL, right
from cppol.records.request_body import RowKey
from cppol.records.split import held_out
from cppol.stats.results import Bools

_KINDS = {"night": object, "id": str, "p": float, "predicted": str, "label": int, "name": str, "shown": str}


@dataclass(frozen=True)
class Unseen:
    """The rows that the candidate was not trained on: the holdout, or all from some night on."""

    start: dt.date | None = None

    def holds(self, rows: pd.DataFrame) -> Bools:
        if self.start:
            return np.array([night >= self.start for night in rows["night"]], bool)
        return held_out(rows["id"])


def labeled_rows(
    nights: Sequence[StoredNight],
    version: str,
    unseen: Unseen,
    config: Config,
    also: Mapping[dt.date, Sequence[RowKey]],
) -> pd.DataFrame:
    """The version's rows with an answer, and as gaps those of `also` with none. Beside `_KINDS` it has:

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
    answered = {row[:2] for row in found}
    found += [
        (night.date, name, confidence, night.scan.classes[predicted], GAP, "", "")
        for night in nights
        for name, confidence, predicted in also.get(night.date, ())
        if (night.date, name) not in answered
    ]
    rows = pd.DataFrame(found, columns=list(_KINDS)).astype(_KINDS)
    for night in (night for night in nights if night.scan.models[1:]):
        others = (rows["night"] == night.date) & ~rows["id"].isin(night.stored.served_by(version, rows["id"]))
        rows = rows[~others]
    # After a new export, one id of a night may name two rows, which no candidate's file can tell apart.
    rows = rows.drop_duplicates(["night", "id"], keep=False, ignore_index=True)
    rows["unseen"] = unseen.holds(rows)
    rows["again"] = rows.duplicated(["id", "p", "predicted", "shown", "name"])
    rows["reused"] = (~rows["again"]).groupby(rows["id"]).transform("sum") > 1
    # Short texts such as a channel's name match by chance, so the present model's output must match too.
    inputs = rows["shown"].where((rows["shown"] != "") & (not config.scoreless), rows["id"])
    trained = (~rows["unseen"]).groupby([inputs, rows["p"], rows["predicted"]]).transform("any")
    return rows.assign(copy=rows["unseen"] & trained)


@dataclass(frozen=True, eq=False)
class Pair:
    """The two models' classes, against which labels are read."""

    present: ClassIndex
    candidate: ClassIndex

    @cached_property
    def new(self) -> list[int]:
        """The places of the candidate's classes that the present model lacks."""
        old = {_find(name, self.candidate) for name in self.present.classes} | {*self.candidate.catch_all}
        return [place for place in range(len(self.candidate.classes)) if place not in old]

    def differ(self, rows: pd.DataFrame) -> Bools:
        """Whether one of the two may be right where the other is wrong, by `predicted` and `top`."""
        places = {name: self.candidate.find_own(name) for name in rows["predicted"].unique()}
        found = rows["predicted"].map(places) != rows["top"]
        # The catch-all is the right answer for an accepted label only while that is no class.
        both = (self.present, self.candidate)
        if any(
            two.accepted(name) and two.find_own(name) is None
            for one, two in (both, both[::-1])
            for name in one.classes
        ):
            found |= rows["top"].isin(self.candidate.catch_all)
        return np.array(found, bool)

    def rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        """To labeled rows with the candidate's `top`, which is NaN where it gave none, this adds:

        - scored: it gave one
        - truth: the label among the candidate's classes; GAP if it has no name, and so may be a new class
        - was_right, is_right: of the present model and of the candidate
        - change: 1 if only the candidate is right, −1 if only the present model is, NaN if unknown
        """
        codes = {name: _find(name, self.candidate) for name in set(rows["name"]) - {""}}
        codes[""] = GAP if self.new else NOVEL_LABEL
        truth = rows["name"].map(codes).mask(rows["label"] == GAP, GAP).to_numpy(np.int64)
        # By name, since an answer may be from a sheet that listed the classes in another order.
        places = {name: _find(name, self.present) for name in set(rows["name"][rows["label"] >= 0])}
        labels = rows["name"].map(places).where(rows["label"] >= 0, rows["label"])
        answers = {name: self.present.find_own(name) for name in set(rows["predicted"])}
        was, top = rows["predicted"].map(answers).to_numpy(np.float64), rows["top"].to_numpy(np.float64)
        was_right = right(labels.to_numpy(), was, self.present.catch_all)
        is_right = right(truth, top, self.candidate.catch_all)
        # A novel row with no name may be of the new class that the candidate gives it.
        unknown = np.isnan(top) | (rows["label"] == GAP) | ((truth == GAP) & np.isin(top, self.new))
        change = np.where(unknown, np.nan, is_right.astype(np.float64) - was_right)
        return rows.assign(
            label=labels.astype(int),
            scored=~np.isnan(top),
            truth=truth,
            was_right=was_right,
            is_right=is_right,
            change=change,
        )


def _find(name: str, index: ClassIndex) -> int:
    try:
        place = index.find_own(name)
    except AmbiguousLabel as error:
        raise InputError(f"For the candidate, {error}. Say which in labeling.aliases.") from None
    if place is None:
        return ACCEPTED if index.accepted(name) else NOVEL_LABEL
    return NOVEL_LABEL if place in index.catch_all else place
