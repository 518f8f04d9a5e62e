"""What a replay runs on: a labeled table, and the rows of it that each night gets."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cppol.inputs.columns.timestamps import Days
from cppol.records.cells import NOVEL_LABEL
from cppol.stats.results import Ints


@dataclass(frozen=True, eq=False)
class Table:
    """`rows` has `label`, a `p_<class>` column for each class, and whatever else the config reads."""

    rows: pd.DataFrame
    classes: tuple[str, ...]
    labels: Ints  # a class's index, NOVEL_LABEL or ACCEPTED
    dates: Days | None = None  # each row's day, if its timestamps were read
    said: tuple[str, ...] = ()  # the columns that a judge reads. They go with a row's label, not its outputs

    @cached_property
    def hardest_class(self) -> int:
        """The known class whose rows look the most novel."""
        top = self.rows[[f"p_{name}" for name in self.classes]].max(axis=1)
        means = top[self.labels >= 0].groupby(self.labels[self.labels >= 0]).mean()
        return int(means.index.to_numpy()[means.argmin()])


@dataclass(frozen=True, eq=False)
class Rows:
    """Row numbers in the table. The two differ for a novel row that scores like a known one."""

    outputs: Ints  # whose model outputs each row has
    truth: Ints  # whose label it has

    def __len__(self) -> int:
        return len(self.outputs)


@dataclass(frozen=True, eq=False)
class Day:
    """One night's input."""

    night: dt.date  # the monitor's date for it
    title: str  # the day, week or month that its rows are of
    anchors: Rows
    pool: Rows
    table: Table | None = None  # that its rows are of, where that is not the replay's first

    def ids(self, kind: str) -> list[str]:
        """A row's id is its night and its place, since one sheet may hold rows of several nights."""
        start = f"{kind[0]}{self.night:%Y%m%d}-"
        return [f"{start}{place}" for place in range(len(self.pool if kind == "pools" else self.anchors))]

    def novel_rows(self, table: Table) -> int:
        return int(np.count_nonzero((self.table or table).labels[self.pool.truth] == NOVEL_LABEL))
