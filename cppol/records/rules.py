"""The table of rules. Each holds the share of rows with some outcome to a limit in [policy]."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cppol.config import Labeling, Policy
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.stats.results import Bools, Floats

Column = Callable[[str], NDArray[Any]]
Share = TypeVar("Share", float, Floats)


@dataclass(frozen=True)
class RuleKind:
    title: str
    claim: str  # completes "3% to 5% of traffic …"
    setting: str  # its key in [policy]
    ceiling: bool  # the share must stay at or below the limit; otherwise at or above it
    outcome: Callable[[Column], Bools]  # from the columns of a labeled frame; see cppol.estimates.samples
    # The rule whose fitted curve predicts this outcome. A poor choice widens intervals, and they stay valid.
    predicted_as: Literal["novel_mass", "accuracy", "coverage"]
    # The outcome reads `covered`, `decision` or `risk_bin`, which the anchors' own labels helped to set.
    # Such a rule must say so, or its intervals from anchors are not valid.
    uses_sets: bool = False

    def outcomes(self, rows: pd.DataFrame) -> Floats:
        """1 or 0 for each labeled row, and NaN for a gap."""
        if not len(rows):
            return np.zeros(0)
        column = cache(lambda name: rows[name].to_numpy())
        unknown = (column("label") == GAP) | (np.isnan(column("covered")) if self.uses_sets else False)
        return np.where(unknown, np.nan, self.outcome(column))

    def bad(self, share: Share) -> Share:
        """Turns a share of the outcome into the share of rows that count against the rule, and back."""
        return share if self.ceiling else 1 - share

    def allowing_for_errors(self, lower: float, upper: float, labeling: Labeling) -> tuple[float, float]:
        """Widens bounds on the share against the rule: the team misses some such rows, and marks others."""
        missed, false = labeling.miss_rate, labeling.false_novel_rate
        if self.uses_sets:  # either error can turn a row either way: a NOVEL row is covered if called novel
            return max(0.0, lower - max(missed, false)), min(1.0, upper + max(missed, false))
        return max(0.0, (lower - false) / (1 - false)), min(1.0, upper / (1 - missed))

    def within(self, share: float, limit: float) -> bool:
        return share <= limit if self.ceiling else share >= limit


RULES = {
    "novel_mass": RuleKind(
        "novel mass",
        "was novel",
        "max_novel_mass",
        True,
        lambda column: column("label") == NOVEL_LABEL,
        "novel_mass",
    ),
    "accuracy": RuleKind(
        "accuracy",
        "was predicted right",
        "min_accuracy",
        False,
        lambda column: column("label") == column("predicted"),
        "accuracy",
    ),
    "coverage": RuleKind(
        "coverage",
        "was covered",
        "min_coverage",
        False,
        lambda column: column("covered") == 1,
        "coverage",
        uses_sets=True,
    ),
}


def limits(policy: Policy) -> dict[str, float]:
    """The limit of each rule that is set."""
    given = {name: getattr(policy, rule.setting) for name, rule in RULES.items()}
    return {name: limit for name, limit in given.items() if limit is not None}
