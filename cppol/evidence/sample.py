"""A night's sampled rows in the order of their draw, with their labels.

`Sample.rows` has an array for each of these:

- tick, weight: when the row was drawn, and the rate of its clocks then
- mass: in proportion to the pool rows that it stands for
- id, model, predicted, decision, segment: as the scan saw it. An unreadable anchor has predicted = −1
- prediction: the model's doubt, which is 1 − its top probability
- label, name: as in `cppol.labels.table`; GAP if the row has no label that measures. A class that
  the row's own version lacks is novel
- covered: whether the model's set suits the label. It means nothing for a gap
- gap: what is known of a row whose label is GAP: OPEN, SOME_CLASS or UNCLEAR; OPEN for any other
- confirmed: two answers give its label
- first: the label by the first opinion alone
- opinions: how many sheets the team has worked as far as this row; 1 for an anchor
- added: it is an anchor and no pool row, so it joins the population and is taken out again
"""

import datetime as dt
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cppol.labels.table import NightLabels
from cppol.records import cells
from cppol.records.request_body import FirstDraw, RowKey
from cppol.records.screening import Screening
from cppol.stats.results import Floats, Ints
from cppol.stats.sampling.clocks import first_ticks, masses

Columns = Mapping[str, NDArray[Any]]


@dataclass(frozen=True, eq=False)
class Sample:
    date: dt.date
    rows: Columns
    complete_to: float  # every row that ticks before this time is among `rows`
    cells: Columns  # the pool: `rows` counts those with each trait and prediction
    rejected: int  # pool rows that could not be read, and so not drawn
    catch_all: tuple[int, ...]
    first_draw: FirstDraw | None = None  # None until the team has begun on it
    start: float = 0.0  # when the pool rows' clocks start: at the last anchor's tick
    judge: Screening | None = None

    @property
    def risen(self) -> bool:
        """Whether the judge's suspects have, so that they are drawn far more often."""
        return bool(self.judge and self.judge.risen)

    @property
    def steady_to(self) -> float:
        """When the judge's clock stops, and so the rates change."""
        return self.start + self.judge.until if self.judge and self.judge.until else math.inf

    @property
    def pool(self) -> int:
        return int(self.cells["rows"].sum())

    @property
    def labels(self) -> int:
        return int((self.rows["label"] != cells.GAP).sum())

    def labels_of(self, model: str) -> int:
        return int(((self.rows["label"] != cells.GAP) & (self.rows["model"] == model)).sum())

    @property
    def first_time(self) -> float:
        """Of the first draw. So many uniform rows count as drawn by the time that would give as many."""
        assert self.first_draw is not None
        return self.first_draw.time or self.first_draw.rows / (self.pool + int(self.rows["added"].sum()))

    def with_rows(self, **columns: NDArray[Any]) -> "Sample":
        return replace(self, rows={**self.rows, **columns})

    def at_first(self) -> "Sample":
        """By each row's first opinion alone."""
        return self.with_rows(label=self.rows["first"], gap=np.full(len(self.rows["first"]), cells.OPEN))

    def unaided(self) -> "Sample":
        """With one prediction for every row, as if the model said nothing about any."""
        mean = float(self.cells["rows"] @ self.cells["prediction"]) / self.pool
        flat = {**self.cells, "prediction": np.full(len(self.cells["rows"]), mean)}
        return replace(self, cells=flat).with_rows(prediction=np.full(len(self.rows["tick"]), mean))


def doubt(confidence_bins: NDArray[Any]) -> Floats:
    """By bin, so that its total over the pool is known exactly."""
    return np.asarray(1 - cells.CONFIDENCES[confidence_bins])


def pool_cells(table: pd.DataFrame) -> Columns:
    columns = {name: table[name].to_numpy() for name in ("rows", "predicted", "decision", "segment", "model")}
    return columns | {"prediction": doubt(table["confidence_bin"].to_numpy())}


def pool_rows(
    rows: Mapping[str, Sequence[Any]],
    keys: Sequence[RowKey],
    labels: NightLabels,
    complete_to: float,
    of_anchors: Mapping[str, tuple[int, str]],
    judge: Screening | None = None,
) -> Columns:
    """`rows` has each field of `Row`, and tick and weight. `of_anchors` has labels and names, by id."""
    found, names, first, opinions = [], [], [], []
    for key in keys:
        row = labels.rows.get(key)
        label, name = (
            (row.label, row.name) if row and row.measured else of_anchors.get(key[0], (cells.GAP, ""))
        )
        said = row.opinions if row else ()
        found.append(label)
        names.append(name)
        first.append(said[0].label if said else label)
        opinions.append(len(said) or int(key[0] in of_anchors))
    ticks, weights = (np.array(rows[name], np.float64) for name in ("tick", "weight"))
    return {
        "tick": ticks,
        "weight": weights,
        "mass": masses(ticks, weights, complete_to, judge.until if judge else 0),
        "id": np.array(rows["id"], object),
        "predicted": np.array(rows["predicted"], np.int64),
        "decision": np.array(rows["decision"], np.int64),
        "segment": np.array(rows["segment"], object),
        "model": np.array(rows["model"], object),
        "prediction": doubt(cells.confidence_bins(np.array(rows["confidence"], np.float64))),
        "label": np.array(found, np.int64),
        "name": np.array(names, object),
        "covered": np.array(
            [cells.covered(*pair) == 1 for pair in zip(found, rows["members"], strict=True)], bool
        ),
        "gap": np.where(np.equal(found, cells.GAP), list(map(labels.gap, keys)), cells.OPEN),
        "confirmed": np.array([key in labels.rows and labels.rows[key].confirmed for key in keys], bool),
        "first": np.array(first, np.int64),
        "opinions": np.array(opinions, np.int64),
        "added": np.zeros(len(keys), bool),
    }


def after_anchors(sample: Sample, anchors: pd.DataFrame, rng: np.random.Generator) -> Sample:
    """The anchors take the night's first ticks, and the pool rows' clocks start at the last of those.

    A clock has no memory, so that is the same law. `anchors` must be a uniform sample, in a random order.
    `sample` must not hold those that are pool rows.
    """
    count, added = len(anchors), not anchors["from_pool"].all()
    ticks = first_ticks(count, sample.pool + count if added else sample.pool, rng)
    own = {
        name: anchors[name].to_numpy()
        for name in ("id", "model", "predicted", "decision", "segment", "label", "name")
    }
    own |= dict.fromkeys(("weight", "mass"), np.ones(count)) | {
        "tick": ticks,
        "prediction": doubt(anchors["confidence_bin"].to_numpy()),
        "covered": anchors["covered"].to_numpy() == 1,
        "gap": np.full(count, cells.OPEN),
        "confirmed": np.zeros(count, bool),
        "first": own["label"],
        "opinions": np.ones(count, np.int64),
        "added": np.full(count, added),
    }
    start = float(ticks[-1])
    later = {**sample.rows, "tick": sample.rows["tick"] + start}
    rows = {name: np.concatenate([own[name], later[name]]) for name in own}
    complete_to = math.inf if count == sample.pool and not added else sample.complete_to + start
    return replace(sample, rows=rows, complete_to=complete_to, first_draw=FirstDraw(rows=count), start=start)


def for_fewer_classes(gaps: Ints) -> Ints:
    """A row that has some class of a list may have one that a shorter list lacks."""
    return np.where(gaps == cells.SOME_CLASS, cells.OPEN, gaps)


def column(rows: Columns, name: str, catch_all: Collection[int]) -> NDArray[Any]:
    return cells.right(rows["label"], rows["predicted"], catch_all) if name == "right" else rows[name]
