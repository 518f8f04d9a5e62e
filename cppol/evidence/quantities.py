"""What a sample can measure: the mean of a value in [0, 1] over some of a pool's rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from cppol.evidence.sample import Columns, Sample, column
from cppol.records.base import RuleName
from cppol.records.cells import GAP, OPEN
from cppol.records.rules import RULES
from cppol.stats.results import Bools, Floats
from cppol.stats.sampling.bet import Guess

# The first guess has the largest share. The others serve where the model's doubt says little or too much.
RARE = {Guess(): 0.7, Guess(slope=0.5): 0.3}
PREDICTED = {Guess(slope=1): 0.75, Guess(slope=0.3): 0.15, Guess(offset=0.3): 0.1}


@dataclass(frozen=True, eq=False)
class Quantity:
    values: Callable[[Sample], Floats]  # of its rows; NaN for a gap
    guesses: Mapping[Guess, float]  # with their shares of the first wealth; a poor one costs only width
    within: Callable[[Columns], Bools] | None = None  # takes rows or cells; None for all of them
    counts: bool = True  # each value is 0 or 1

    @property
    def is_rare(self) -> bool:
        return self.guesses is RARE

    def where(self, trait: str, value: object, *, equal: bool = True) -> "Quantity":
        """Among the rows that have this trait, or among those that do not."""
        outer = self.within or (lambda rows: np.ones(len(rows[trait]), bool))
        return replace(self, within=lambda rows: outer(rows) & ((rows[trait] == value) == equal))


def share_of(marked: Callable[[Sample], Bools], guesses: Mapping[Guess, float] = RARE) -> Quantity:
    """The share of rows that their labels mark."""
    return Quantity(lambda sample: np.where(sample.rows["label"] == GAP, np.nan, marked(sample)), guesses)


def against(rule: RuleName) -> Quantity:
    """The share of rows that count against a rule."""
    kind = RULES[rule]

    def values(sample: Sample) -> Floats:
        unknown = sample.rows["label"] == GAP
        if not kind.needs_class:
            unknown &= sample.rows["gap"] == OPEN
        marked = kind.against(lambda name: column(sample.rows, name, sample.catch_all))
        return np.where(unknown, np.nan, marked)

    return Quantity(values, RARE if kind.rare else PREDICTED)
