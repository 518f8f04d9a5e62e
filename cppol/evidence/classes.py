"""Each class's share, precision and recall, from the rows that the model got wrong.

The pool's count of each predicted class is exact. So a class's figures follow from two small counts: the rows
wrongly *taken* for it, and its own rows that were *missed*.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from cppol.evidence import delta
from cppol.evidence.intervals import Reading, Share
from cppol.evidence.period import PeriodSample
from cppol.evidence.quantities import Quantity, share_of
from cppol.evidence.sample import Columns
from cppol.records.cells import GAP
from cppol.stats.results import Floats, Ints
from cppol.stats.sampling.bet import LOWER, UPPER, End, Guess
from cppol.stats.sampling.series import ANY_GROUP, Bound, Groups, Planned

_TAKEN = share_of(lambda sample: sample.rows["label"] != sample.rows["predicted"])
_MISSED = share_of(
    lambda sample: (sample.rows["label"] >= 0) & (sample.rows["label"] != sample.rows["predicted"])
)


def in_segment(quantity: Quantity, segment: str | None) -> Quantity:
    """None stands for the whole pool."""
    return quantity if segment is None else quantity.where("segment", segment)


class _Mistakes:
    """For each class, how many of the pools' readable rows have one kind of mistake."""

    def __init__(
        self, period: PeriodSample, quantity: Quantity, class_of: Callable[[Columns], Ints], classes: int
    ) -> None:
        self._period, self._classes = period, classes
        self.readings = [Reading(sample, quantity) for sample in period.samples]
        self._groups = [Groups(class_of(one.sample.rows)[one.inside], classes) for one in self.readings]
        self.nights = [
            replace(period.planned(reading), groups=groups)
            for reading, groups in zip(self.readings, self._groups, strict=True)
        ]
        self.seen = self._by_class(lambda reading: reading.seen()[0])
        self.unknown = sum(reading.seen()[1] for reading in self.readings)

    def bound(self, end: End, alpha: float) -> Floats:
        """Each is wrong with a chance of α at most."""
        total = _whole(self._bounds[end](alpha) - self.added(end), end)
        return np.asarray(np.clip(total, self.seen, self.seen + self.unknown))

    def added(self, end: End) -> Floats:
        """Among the anchors that are no pool rows, at the worst for this end."""
        return self._by_class(lambda reading: reading.added_at_worst(end))

    @cached_property
    def estimates(self) -> Floats:
        def rows_stood_for(one: Reading) -> Floats:
            return np.nan_to_num(one.draws.values) * one.mass * one.size / (one.mass[one.answered].sum() or 1)

        labeled = sum(one.size for one in self.readings if one.answered.any())
        return self._by_class(rows_stood_for) * sum(one.size for one in self.readings) / max(labeled, 1)

    @cached_property
    def _bounds(self) -> Mapping[End, Bound]:
        variance = 1.5 * self._period.variance / self._classes
        return {end: self._period.bound(self.nights, end, {Guess(): 1}, variance) for end in (LOWER, UPPER)}

    def _by_class(self, values: Callable[[Reading], Floats]) -> Floats:
        pairs = zip(self.readings, self._groups, strict=True)
        return np.asarray(sum(groups.sums(values(reading)) for reading, groups in pairs))


class ClassCounts:
    """Over the period's pools, or one segment or version of them. Each interval holds on its own."""

    def __init__(
        self, period: PeriodSample, classes: int, segment: str | None = None, version: str | None = None
    ) -> None:
        self._period, self._classes = period, classes
        taken, missed = (in_segment(one, segment) for one in (_TAKEN, _MISSED))
        if version is not None:
            taken, missed = taken.where("model", version), missed.where("model", version)
        self._taken = _Mistakes(period, taken, lambda rows: rows["predicted"], classes)
        self._missed = _Mistakes(period, missed, lambda rows: rows["label"].clip(ANY_GROUP), classes)
        self.predicted: Floats = np.zeros(classes)
        for cells in (sample.cells for sample in period.samples):
            rows = np.where(taken.within(cells), cells["rows"], 0) if taken.within else cells["rows"]
            self.predicted += np.bincount(cells["predicted"], rows, classes)
        readings = self._taken.readings
        label, predicted = (
            np.concatenate([one.sample.rows[name][one.inside] for one in readings])
            for name in ("label", "predicted")
        )
        self._labels, self._gaps = int((label != GAP).sum()), sum(one.gaps for one in readings)
        self.labeled_as = np.bincount(label[label >= 0], minlength=classes)
        self._labeled_of_predicted = np.bincount(
            predicted[(label != GAP) & (predicted >= 0)], minlength=classes
        )

    def shares(self) -> list[Share]:
        least, most = (self.predicted + self._missed_less_taken(end) for end in (LOWER, UPPER))
        rejected = sum(sample.rejected for sample in self._period.samples)
        rows = max(self.predicted.sum() + rejected, 1)
        estimates = (self._right_estimates + self._missed.estimates) / max(self.predicted.sum(), 1)
        return self._listed(least / rows, (most + rejected) / rows, estimates, [self._labels] * self._classes)

    def precisions(self) -> list[Share]:
        alpha, rows = delta.of_one_end(self._period.delta), np.maximum(self.predicted, 1)
        least, most = (self._right(end, alpha) / rows for end in (LOWER, UPPER))
        return self._listed(least, most, self._right_estimates / rows, self._labeled_of_predicted.tolist())

    def recalls(self) -> list[Share]:
        alpha = delta.of_one_end(delta.of_one_of_two(self._period.delta))
        lower = _ratio(self._right(LOWER, alpha), self._missed.bound(UPPER, alpha), 0)
        upper = _ratio(self._right(UPPER, alpha), self._missed.bound(LOWER, alpha), 1)
        estimates = _ratio(self._right_estimates, self._missed.estimates, 1)
        return self._listed(lower, upper, estimates, self.labeled_as.tolist())

    def recalls_at_most(self) -> Floats:
        """These hold for all classes at once."""
        missed = self._missed.bound(LOWER, delta.of_one_class(self._period.delta, self._classes))
        return _ratio(np.maximum(self.predicted - self._taken.seen, 0), missed, 1)

    def _missed_less_taken(self, end: End) -> Floats:
        """By one bet on both mistakes, which offset each other."""
        taken, missed, period = self._taken, self._missed, self._period
        nights = [_both(*pair) for pair in zip(taken.nights, missed.nights, strict=True)]
        bound = period.bound(nights, end, {Guess(slope=1): 1}, 3 * period.variance / self._classes)
        total = bound(delta.of_one_end(period.delta)) - sum(night.draws.predicted for night in nights)
        total += taken.added(UPPER if end == LOWER else LOWER) - missed.added(end)
        seen = missed.seen - taken.seen
        least = np.maximum(seen - taken.unknown, missed.seen - self.predicted)
        return np.asarray(np.clip(_whole(total, end), least, seen + missed.unknown))

    def _right(self, end: End, alpha: float) -> Floats:
        return np.maximum(self.predicted - self._taken.bound(UPPER if end == LOWER else LOWER, alpha), 0)

    @property
    def _right_estimates(self) -> Floats:
        return np.maximum(self.predicted - self._taken.estimates, 0)

    def _listed(self, lower: Floats, upper: Floats, estimates: Floats, labels: Sequence[int]) -> list[Share]:
        lower, upper = np.sort(np.clip([lower, upper], 0, 1), axis=0)
        columns = (values.tolist() for values in (lower, upper, np.clip(estimates, lower, upper)))
        return [Share(*fields) for fields in zip(*columns, labels, [self._gaps] * len(labels), strict=True)]


def _both(taken: Planned, missed: Planned) -> Planned:
    """Each row twice: with a residual of −1 for the class that it was taken for, and 1 for the one missed.

    At most one of the two is in any class. Each class's total is shifted up by the population.
    """
    assert taken.groups
    assert missed.groups
    draws, ones = taken.draws, np.ones(len(taken.draws.ticks))
    twice = replace(
        draws,
        ticks=draws.ticks.repeat(2),
        weights=draws.weights.repeat(2),
        values=np.ravel([1 - draws.values, missed.draws.values], "F"),
        predictions=np.ravel([ones, 0 * ones], "F"),
        population=2 * draws.population,
        predicted=draws.population,
    )
    of_rows = np.ravel([taken.groups.of_rows, missed.groups.of_rows], "F")
    return replace(taken, draws=twice, groups=Groups(of_rows, taken.groups.count))


def _whole(totals: Floats, end: End) -> Floats:
    """A bound on a count is rounded inward."""
    return np.asarray(end * np.ceil(end * totals - 1e-6))


def _ratio(part: Floats, rest: Floats, of_nothing: float) -> Floats:
    return np.asarray(
        np.divide(part, part + rest, out=np.full(len(part), float(of_nothing)), where=part + rest > 0)
    )
