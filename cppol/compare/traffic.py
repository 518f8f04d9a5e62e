"""What the sample's unseen rows prove about traffic.

The rows are read as draws from the traffic, and not as a count of some pools. Even if every row of a small
night has a label, its few rows say little about which model is better.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from cppol.compare.rows import Unseen
from cppol.evidence import delta
from cppol.evidence.sample import Sample
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.estimates import Estimate
from cppol.stats.results import Floats
from cppol.stats.sampling.betting import ordered
from cppol.stats.sampling.clocks import chances
from cppol.stats.sampling.source_mean import clock_scales, least_mean

METHOD = "traffic-betting"
_JUDGED = {"truth": GAP, "top": np.nan, "change": np.nan}  # for a row with no label, or no output


class UnseenSample:
    """Read to a time that all the nights have reached, so that each weighs by its traffic.

    `judged` is from `Pair.rows`.
    """

    def __init__(
        self, samples: Sequence[Sample], judged: pd.DataFrame, unseen: Unseen, level: float, about: str
    ) -> None:
        self._level, self._about = level, about
        # The scales need each row's rate to be constant, which it is only until a judge's clock stops.
        time = min((min(sample.complete_to, sample.steady_to) for sample in samples), default=math.inf)
        fastest = max((1 + sample.judge.rate for sample in samples if sample.judge), default=1)
        drawn = [
            (sample.date, *row)
            for sample in samples
            for row in zip(*(sample.rows[name] for name in ("id", "tick", "weight", "label")), strict=True)
        ]
        rows = pd.DataFrame(drawn, columns=["night", "id", "tick", "weight", "label"], dtype=object)
        rows = rows.astype({"id": str, "tick": float, "weight": float})
        rows = rows[unseen.holds(rows) & (rows["tick"] < time)].sort_values("tick", kind="stable")
        rows = rows.merge(judged[judged["scored"]][["night", "id", *_JUDGED]], how="left")
        # A draw with no label of its own must not take that of an older row with its id.
        self._rows = rows[list(_JUDGED)].mask(rows["label"] == GAP, axis=0).fillna(_JUDGED).astype(float)
        self._scales = clock_scales(rows["tick"].to_numpy(), rows["weight"].to_numpy(), fastest)
        self._mass = 1 / chances(rows["weight"].to_numpy(), time)

    def accuracy_difference(self) -> Estimate:
        values = (1 + self._rows["change"].to_numpy()) / 2
        return self._mean(values, lambda share: 2 * share - 1, unknown=0.5)

    def novel_mass(self) -> Estimate:
        truth = self._rows["truth"].to_numpy()
        return self._mean(np.where(truth == GAP, np.nan, truth == NOVEL_LABEL))

    def recall(self, place: int) -> Estimate:
        """A row with no label may be of the class."""
        truth, top = self._rows["truth"].to_numpy(), self._rows["top"].to_numpy()
        return self._mean(np.where(truth == GAP, np.nan, top == place), among=np.isin(truth, (place, GAP)))

    def _mean(
        self,
        values: Floats,
        turn: Callable[[float], float] = float,
        unknown: float = 0.0,
        among: np.ndarray | slice = slice(None),
    ) -> Estimate:
        values, scales, alpha = values[among], self._scales[among], delta.of_one_end(self._level)
        lower, upper = ordered(least_mean(values, alpha, scales), 1 - least_mean(1 - values, alpha, scales))
        known = ~np.isnan(values)
        mean = np.average(values[known], weights=self._mass[among][known]) if known.any() else unknown
        return Estimate(
            estimate=turn(min(max(mean, lower), upper)),
            lower=turn(lower),
            upper=turn(upper),
            labels=known.sum(),
            gaps=(~known).sum(),
            guarantee="finite-sample",
            method=METHOD,
            delta=self._level,
            about=self._about,
        )
