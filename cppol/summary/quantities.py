"""What a summary measures: the mean of an outcome over some of the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cppol.estimates.curves import column
from cppol.records.base import RuleName
from cppol.records.cells import GAP, KNOWN, NOVEL
from cppol.records.rules import RULES
from cppol.stats.results import Bools, Floats

UNKNOWN = -1  # as `predicted`: nothing is known of the row, not even its traits


@dataclass(frozen=True, eq=False)
class Quantity:
    """The functions take a labeled frame, and all but `outcome` also take cells."""

    outcome: Callable[[pd.DataFrame], Floats]  # in [0, 1]; NaN for a gap
    prediction: Callable[[pd.DataFrame], Floats]  # in [0, 1]; a poor one costs width, and never validity
    variance: float  # a guess of the mean squared difference of the two, over all rows
    within: Callable[[pd.DataFrame], Bools] | None = None  # None: all rows

    def mirrored(self) -> "Quantity":
        return replace(
            self,
            outcome=lambda rows: 1 - self.outcome(rows),
            prediction=lambda rows: 1 - self.prediction(rows),
        )

    def only(self, trait: str, value: object, share: float) -> "Quantity":
        """Among the rows with this trait, which are about `share` of all."""
        return replace(
            self, within=lambda rows: rows[trait].to_numpy() == value, variance=self.variance * share
        )

    def inside(self, rows: pd.DataFrame) -> Bools:
        """The rows that certainly count."""
        if self.within is None or not len(rows):
            return np.ones(len(rows), bool)
        return self.within(rows) & ~unknown(rows)

    def size(self, cells: pd.DataFrame) -> int:
        return int(column(cells, "rows") @ self.inside(cells))

    def outcomes(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        """The least and the most that each row adds to the outcome's total."""
        return self._range(self.outcome, rows)

    def predictions(self, rows: pd.DataFrame) -> tuple[Floats, Floats]:
        return self._range(self.prediction, rows)

    def _range(self, value: Callable[[pd.DataFrame], Floats], rows: pd.DataFrame) -> tuple[Floats, Floats]:
        if not len(rows):
            return np.zeros(0), np.zeros(0)
        values = np.where(unknown(rows), np.nan, np.where(self.inside(rows), value(rows), 0))
        return np.fmax(values, 0), np.fmin(values, 1)


def unknown(rows: pd.DataFrame) -> Bools:
    return np.equal(column(rows, "predicted"), UNKNOWN)


def unknown_rows(count: int) -> pd.DataFrame:
    traits = {"segment": "", "predicted": UNKNOWN, "decision": 0, "confidence_bin": 0}
    return pd.DataFrame(traits | {"label": GAP, "covered": np.nan}, range(count))


def of_rule(rule: RuleName, curve: Floats, cells: pd.DataFrame, alpha: float) -> Quantity:
    """`curve` predicts the rule's outcome by confidence bin, or accuracy if the rule reads the sets."""

    def prediction(rows: pd.DataFrame) -> Floats:
        f: Floats = curve[column(rows, "confidence_bin").clip(0)]
        if not RULES[rule].uses_sets:
            return f
        decision = column(rows, "decision")
        return np.where(decision == KNOWN, np.maximum(f, 1 - alpha), np.where(decision == NOVEL, 0.3, f))

    spread = np.average((curve * (1 - curve))[column(cells, "confidence_bin")], weights=cells["rows"])
    return Quantity(
        RULES[rule].outcomes, prediction, alpha / 2 if RULES[rule].uses_sets else max(spread, 0.02)
    )


def of_class(index: int, variance: float) -> Quantity:
    """The class's share of traffic, which its share of the predictions predicts."""
    return Quantity(
        lambda rows: np.where(column(rows, "label") == GAP, np.nan, column(rows, "label") == index),
        lambda rows: 1.0 * (column(rows, "predicted") == index),
        variance,
    )


def recall_marks(rows: pd.DataFrame, index: int, *, missed: bool, worst: bool = True) -> Floats:
    """1 for a row of the class that the model got right (or `missed`), −1 for its other rows, and else 0.

    A gap takes its lowest possible mark, or without `worst` its highest.
    """
    label, predicted = column(rows, "label"), column(rows, "predicted")
    marks = np.where((predicted == index) != missed, 1.0, -1.0)
    extreme = -1.0 if worst else 1.0
    gaps = np.where((marks == extreme) | unknown(rows), extreme, 0)
    return np.where(label == GAP, gaps, marks * (label == index))
