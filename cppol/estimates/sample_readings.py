"""What a night's own rows of the standing sample say about its pool, or about one segment of it."""

import numpy as np
import pandas as pd

from cppol.estimates.curves import column
from cppol.estimates.readings import CERTAIN, Reading, stacked, stretched
from cppol.estimates.samples import OwnSample
from cppol.records.base import RuleName
from cppol.records.cells import GAP
from cppol.records.rules import RULES
from cppol.stats.results import Floats, Ints
from cppol.stats.sampling.binomial import clopper_pearson
from cppol.stats.sampling.staircase import count_bounds


class SampleReader:
    """Reads the first stage's rows at `lines`, which are those that fall in `cells`.

    Given which rows fall in a segment, they are a simple random sample of it.
    """

    def __init__(
        self, sample: OwnSample, cells: pd.DataFrame, lines: Ints | None, rejected: int, about: str
    ) -> None:
        self.sample, self.rejected, self.about, self._whole = sample, rejected, about, lines is None
        self.rows = sample.rows if lines is None else sample.rows.iloc[lines]
        self.size = int(column(cells, "rows").sum())

    def rule(self, rule: RuleName) -> Reading | None:
        marks = RULES[rule].outcomes(self.rows)
        sizes: tuple[int, ...] = (len(self.rows),)
        if self._whole:
            answered, sizes = self.sample.answered, self.sample.sizes
            marks = np.full(answered.index.max() + 1, np.nan)
            marks[answered.index] = RULES[rule].outcomes(answered)
        if not np.isfinite(marks[: sizes[-1]]).any():
            return None
        found = count_bounds(marks, self.size, sizes, self.sample.delta, parts=self._whole and len(sizes) > 1)
        ends = found.least / self.size, found.most / self.size
        estimate = found.marked / max(found.answered, 1)
        return self._reading(stacked(*ends, *ends, estimate), found.answered, found.gaps, "hypergeometric")

    def class_shares(self, classes: int) -> Reading | None:
        labels = column(self.rows, "label")
        gaps = int((labels == GAP).sum())
        if not (answered := len(labels) - gaps):
            return None
        seen = np.bincount(labels[labels >= 0], minlength=classes).astype(np.float64)
        ends = clopper_pearson(seen, gaps, len(labels), self.sample.delta, replaced=False)
        certain = seen / self.size, (seen + self.size - answered) / self.size
        return self._reading(
            np.clip(stacked(*ends, *ends, seen / answered), *certain), answered, gaps, "clopper-pearson"
        )

    def _reading(self, ends: Floats, labels: int, gaps: int, method: str) -> Reading:
        method = CERTAIN if labels == self.size else method
        return Reading(stretched(ends, self.size, 0, self.rejected), labels, gaps, method, self.about)
