"""What the sample's unseen rows prove about traffic. They are a population with clocks of its own."""

import datetime as dt
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cppol.compare.rows import Unseen
from cppol.evidence.intervals import Share
from cppol.evidence.period import UNKNOWN, PeriodSample
from cppol.evidence.quantities import RARE, Quantity
from cppol.evidence.sample import Sample
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.estimates import Estimate
from cppol.stats.results import Bools, Floats
from cppol.stats.sampling.bet import Guess

_NO_CHANGE = {Guess(offset=0.5): 1.0}  # a change of −1 to 1 is read as a value of 0 to 1
_ROWS_TO_TELL = 15  # times a row's mean square over the squared mean: what the bets need on most runs
_MOST_NEEDED = 100_000
_JUDGED = {"scored": False, "truth": GAP, "top": -1, "was_right": False, "is_right": False}


class UnseenSample:
    """`sizes` counts each pool's unseen rows, and `judged` is from `cppol.compare.rows.judged`."""

    def __init__(
        self, period: PeriodSample, sizes: Mapping[dt.date, int], judged: pd.DataFrame, unseen: Unseen
    ) -> None:
        self.sizes, scored = {one.date: sizes[one.date] for one in period.samples}, judged[judged["scored"]]
        own = [_unseen(sample, sizes[sample.date], scored, unseen) for sample in period.samples]
        self._period = replace(period, samples=own)
        whole = period.about if own else "no traffic"
        self._about = f"the held-out fifth of {whole}" if own and not unseen.start else whole

    def accuracy_difference(self, new: Sequence[int]) -> Estimate:
        def values(sample: Sample) -> Floats:
            # A novel row with no name may be of the new class that the candidate gives it.
            unsure = (sample.rows["truth"] == GAP) & np.isin(sample.rows["top"], new)
            return np.where(unsure | ~sample.rows["scored"], np.nan, (1 + _change(sample)) / 2)

        found = self._share(Quantity(values, _NO_CHANGE, counts=False)) or replace(UNKNOWN, estimate=0.5)
        return self._period.stated(found.turned(lambda share: 2 * share - 1), self._about)

    def novel_mass(self) -> Estimate:
        found = self._share(_marked(lambda sample: sample.rows["truth"] == NOVEL_LABEL))
        return self._period.stated(found or UNKNOWN, self._about)

    def recall(self, place: int) -> Estimate:
        """From the shares of the class's rows that the candidate finds, and that it misses."""

        def share(found: bool) -> Share:
            def values(sample: Sample) -> Floats:
                rows, own = sample.rows, _marked(lambda sample: sample.rows["truth"] == place).values(sample)
                return np.where(rows["scored"] & ((rows["top"] == place) != found), 0, own)

            return self._share(Quantity(values, RARE), halved=True) or UNKNOWN

        hits, misses = share(True), share(False)
        lower = hits.lower / ((hits.lower + misses.upper) or 1)
        upper = hits.upper / (hits.upper + misses.lower) if hits.upper else float(not misses.lower)
        estimate = min(max(hits.estimate / ((hits.estimate + misses.estimate) or 1), lower), upper)
        rows = sum(int((sample.rows["truth"] == place).sum()) for sample in self._period.samples)
        return self._period.stated(Share(lower, upper, estimate, rows, misses.gaps), self._about)

    def labels_needed(self) -> int | None:
        """If the rows so far are typical. None where they show next to no difference."""
        changes, mass = (
            np.concatenate([np.zeros(0), *(read(one)[one.rows["scored"]] for one in self._period.samples)])
            for read in (_change, lambda sample: sample.rows["mass"])
        )
        mean, square = (float(mass @ values / (mass.sum() or 1)) for values in (changes, changes**2))
        if _ROWS_TO_TELL * square >= _MOST_NEEDED * mean**2:
            return None
        return 10 * math.ceil(max(_ROWS_TO_TELL * square / mean**2, 2 * len(changes)) / 10)

    def _share(self, quantity: Quantity, halved: bool = False) -> Share | None:
        period = self._period.halved() if halved else self._period
        return period.share(quantity.where("unseen", True)) if period.samples else None


def _unseen(sample: Sample, size: int, scored: pd.DataFrame, unseen: Unseen) -> Sample:
    """The sample's unseen rows, with how each model does on them. It leaves out the pool's rejected rows."""
    ids = sample.rows["id"]
    inside = unseen.holds(pd.DataFrame({"night": [sample.date] * len(ids), "id": ids}))
    # A draw with no label of its own must not take that of an older row with its id.
    labeled = pd.Series(ids, dtype=object).mask(sample.rows["label"] == GAP)
    found = scored[scored["night"] == sample.date].set_index("id")[list(_JUDGED)].reindex(labeled)
    rows = {name: found[name].fillna(blank).to_numpy(type(blank)) for name, blank in _JUDGED.items()}
    cells = {"rows": np.array([size, sample.pool - size]), "unseen": np.array([True, False])}
    sample = replace(sample, cells=cells | {"prediction": np.zeros(2)}, rejected=0)
    return sample.with_rows(**rows, unseen=inside, prediction=np.zeros(len(ids)))


def _change(sample: Sample) -> Floats:
    return np.asarray(sample.rows["is_right"].astype(np.float64) - sample.rows["was_right"])


def _marked(marks: Callable[[Sample], Bools]) -> Quantity:
    """A row with no label or output is a gap, and so is a novel one with no name."""
    return Quantity(lambda sample: np.where(sample.rows["truth"] == GAP, np.nan, marks(sample)), RARE)
