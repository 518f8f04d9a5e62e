"""The judge's clock, which draws its suspects sooner. docs/methods.md says why the bet stays valid.

Each row has a third clock. The judge is asked about a row when that one or its base clock would tick. If the
row is no suspect, the third clock's tick is ignored. The third clocks stop at one time, and the second
clocks, which favour high scores, start then.
"""

from dataclasses import dataclass

import numpy as np

from cppol.records.screening import MOST_RATE, RISEN_RATE
from cppol.stats.results import Bools, Floats, Ints

# The rows that the clock may add for each base tick: as a rule, and on a night when suspects have risen.
_USUAL_EXTRA, _EXTRA_AFTER_A_RISE = 0.15, 1.0


def rate_for(share: float, risen: bool) -> float:
    """A judge that flags many rows gets a slow clock, so that a poor one costs few labels."""
    most, extra = (RISEN_RATE, _EXTRA_AFTER_A_RISE) if risen else (MOST_RATE, _USUAL_EXTRA)
    return min(most, extra / max(share, 1e-9))


@dataclass(frozen=True, eq=False)
class Clocks:
    """For each row, when each of its clocks would first tick at rate 1; and its second clock's rate."""

    base: Floats
    second: Floats
    third: Floats
    second_rate: Floats

    def questions(self, rate: float, until: float) -> tuple[Ints, Floats]:
        """The rows whose answers the sample up to this time needs, and when it first needs each."""
        times = np.minimum(self.base, self.third / rate)
        order = np.argsort(times, kind="stable")[: np.count_nonzero(times <= until)]
        return order, times[order]

    def draws(self, suspects: Bools, rate: float, until: float) -> tuple[Floats, Floats]:
        """Each row's tick, and its weight: the sum of the rates of its clocks that were running then."""
        with np.errstate(divide="ignore"):
            second, third = until + self.second / self.second_rate, self.third / rate
        ticks = np.minimum.reduce([self.base, second, np.where(suspects & (third <= until), third, np.inf)])
        return ticks, 1 + np.where(ticks <= until, np.where(suspects, rate, 0), self.second_rate)
