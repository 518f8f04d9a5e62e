"""Each class's share, precision and recall, from the rows that the model got wrong.

The pool's count of each predicted class is exact. So a class's figures follow from two small counts: the rows
wrongly taken for it, and its own rows that were taken for another.
"""

from dataclasses import replace

import numpy as np

from cppol.evidence import delta
from cppol.evidence.intervals import Share
from cppol.evidence.period import Period
from cppol.evidence.quantities import Quantity, share_of
from cppol.evidence.sample import Sample
from cppol.records.cells import GAP
from cppol.stats.results import Floats, Ints
from cppol.stats.sampling.bet import LOWER, UPPER
from cppol.stats.sampling.series import ANY_GROUP

_TAKEN = share_of(lambda sample: sample.rows["label"] != sample.rows["predicted"])
_MISSED = share_of(
    lambda sample: (sample.rows["label"] >= 0) & (sample.rows["label"] != sample.rows["predicted"])
)


class ClassCounts:
    def __init__(self, period: Period, classes: int, segment: str | None = None) -> None:
        def among(quantity: Quantity) -> Quantity:
            return quantity if segment is None else quantity.where("segment", segment)

        def inside(sample: Sample, columns: str) -> dict[str, Ints]:
            found = getattr(sample, columns)
            kept = slice(None) if segment is None else found["segment"] == segment
            return {name: found[name][kept] for name in found.keys() & {"rows", "predicted", "label"}}

        self._delta, self._classes = period.delta, classes
        pools = [inside(sample, "cells") for sample in period.samples]
        self.predicted: Floats = sum(
            np.bincount(one["predicted"], one["rows"], classes) for one in pools
        ) + np.zeros(1)
        self._rejected = sum(sample.rejected for sample in period.samples)
        self._taken = period.counts(among(_TAKEN), lambda sample: sample.rows["predicted"], classes)
        self._missed = period.counts(
            among(_MISSED), lambda sample: sample.rows["label"].clip(ANY_GROUP), classes
        )
        rows = [inside(sample, "rows") for sample in period.samples]
        label, predicted = (np.concatenate([one[name] for one in rows]) for name in ("label", "predicted"))
        self._all = Share(0, 1, 0, int((label != GAP).sum()), sum(one.gaps for one in self._taken.readings))
        self.labeled_as = np.bincount(label[label >= 0], minlength=classes)
        self._labeled_of_predicted = np.bincount(
            predicted[(label != GAP) & (predicted >= 0)], minlength=classes
        )

    def shares(self) -> list[Share]:
        (least_right, most_right), (least_missed, most_missed) = self._both()
        rows = self.predicted.sum() + self._rejected
        estimates = (self._right_estimates + self._missed.estimates) / max(self.predicted.sum(), 1)
        lower, upper = (least_right + least_missed) / rows, (most_right + most_missed + self._rejected) / rows
        return self._listed(lower, upper, estimates, np.full(self._classes, self._all.labels))

    def precisions(self) -> list[Share]:
        (least, most), rows = self._right(self._delta), np.maximum(self.predicted, 1)
        return self._listed(
            least / rows, most / rows, self._right_estimates / rows, self._labeled_of_predicted
        )

    def recalls(self) -> list[Share]:
        (least_right, most_right), (least_missed, most_missed) = self._both()
        estimates = _ratio(self._right_estimates, self._missed.estimates, 1)
        lower, upper = _ratio(least_right, most_missed, 0), _ratio(most_right, least_missed, 1)
        return self._listed(lower, upper, estimates, self.labeled_as)

    def recalls_at_most(self) -> Floats:
        """These hold for all classes at once."""
        missed = self._missed.bound(LOWER, delta.of_one_class(self._delta, self._classes))
        return _ratio(self.predicted - self._taken.bound(LOWER, 0), missed, 1)

    @property
    def _right_estimates(self) -> Floats:
        return np.maximum(self.predicted - self._taken.estimates, 0)

    def _right(self, level: float) -> tuple[Floats, Floats]:
        most, least = (self._taken.bound(end, delta.of_one_end(level)) for end in (UPPER, LOWER))
        return np.maximum(self.predicted - most, 0), np.maximum(self.predicted - least, 0)

    def _both(self) -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
        level = delta.of_one_of_two(self._delta)
        least, most = (self._missed.bound(end, delta.of_one_end(level)) for end in (LOWER, UPPER))
        return self._right(level), (least, most)

    def _listed(self, lower: Floats, upper: Floats, estimates: Floats, labels: Ints) -> list[Share]:
        lower, upper = np.sort(np.clip([lower, upper], 0, 1), axis=0)
        columns = (values.tolist() for values in (lower, upper, np.clip(estimates, lower, upper), labels))
        return [
            replace(self._all, lower=low, upper=high, estimate=estimate, labels=count)
            for low, high, estimate, count in zip(*columns, strict=True)
        ]


def _ratio(part: Floats, rest: Floats, of_nothing: float) -> Floats:
    return np.asarray(
        np.divide(part, part + rest, out=np.full(len(part), float(of_nothing)), where=part + rest > 0)
    )
