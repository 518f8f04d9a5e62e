"""Intervals from one sample, and how they are stretched to tonight's rows and put together."""

from dataclasses import dataclass, replace

import numpy as np

from cppol.records.estimates import Estimate, Span
from cppol.stats.results import Floats, Ints

CERTAIN = "census"  # the method of an interval that no chance went into


@dataclass(frozen=True, eq=False)
class Reading:
    """One sample's intervals for one quantity, or for each class's share."""

    # Five rows: lower, upper, lower and upper from the labels alone, and the estimate. A column per quantity.
    ends: Floats
    labels: int
    gaps: int
    method: str
    about: str
    note: str = ""

    def only(self, columns: Ints) -> "Reading":
        return replace(self, ends=self.ends[:, columns])

    def estimates(self, delta: float, bounds: tuple[float, float] = (0.0, 1.0)) -> list[Estimate]:
        low, high = bounds
        scaled = np.clip(low + (high - low) * self.ends, low, high)
        return [
            Estimate(
                estimate=min(max(estimate, lower), upper),
                lower=lower,
                upper=upper,
                labels=self.labels,
                gaps=self.gaps,
                guarantee="finite-sample",
                method=self.method,
                delta=delta,
                about=self.about,
                labels_only=Span(lower=alone_lower, upper=alone_upper),
                note=self.note,
            )
            for lower, upper, alone_lower, alone_upper, estimate in scaled.T.tolist()
        ]


def stacked(*five: Floats | float) -> Floats:
    return np.clip(np.array(np.broadcast_arrays(*five), dtype=np.float64).reshape(5, -1), 0, 1)


def stretched(ends: Floats, rows: float, removed: int, added: int) -> Floats:
    """Intervals about so many `rows`, once some are removed and others added, each at its worst."""
    if not removed and not added:
        return ends
    result, kept = ends.copy(), max(rows - removed, 0)
    total = max(kept + added, 1)
    result[[0, 2]] = np.maximum(ends[[0, 2]] * rows - removed, 0) / total
    result[[1, 3]] = 1 - np.maximum((1 - ends[[1, 3]]) * rows - removed, 0) / total
    return result


def combined(anchors: Reading | None, audit: Reading | None) -> Reading | None:
    """The intersection of two samples' intervals about the same rows."""
    if anchors is None or audit is None:
        return anchors or audit
    both = np.stack([anchors.ends, audit.ends])
    lower, upper = both[:, [0, 2]].max(axis=0), both[:, [1, 3]].min(axis=0)
    apart = lower > upper
    if audit.method == CERTAIN and (apart[0].any() or (audit.ends[0] == audit.ends[1]).all()):
        note = "The whole pool was on the sheet, so the anchors, a sample of the day's traffic, are not used."
        return replace(audit, note=note)
    # One of two disjoint intervals has missed, and nothing says which.
    lower = np.where(apart, both[:, [0, 2]].min(axis=0), lower)
    upper = np.where(apart, both[:, [1, 3]].max(axis=0), upper)
    estimate = np.average(both[:, 4], axis=0, weights=1 / ((both[:, 1] - both[:, 0]) ** 2 + 1e-12))
    disagreement = (
        "The anchors and the audit disagree, and where they do the interval spans both. Check that the "
        "anchors are a uniform sample of this pool's traffic, and that both were labeled alike."
    )
    return Reading(
        stacked(lower[0], upper[0], lower[1], upper[1], estimate),
        anchors.labels + audit.labels,
        anchors.gaps + audit.gaps,
        f"{anchors.method} and {audit.method}",
        audit.about,
        disagreement if apart[0].any() else audit.note,
    )
