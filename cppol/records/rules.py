"""The table of rules. Each holds the share of rows with some outcome to a limit in [policy]."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from cppol.config import Policy
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.stats.results import Floats


@dataclass(frozen=True)
class RuleKind:
    title: str
    setting: str  # its key in [policy]
    ceiling: bool  # the share must stay at or below the limit; otherwise at or above it
    outcome: Callable[[pd.DataFrame], "pd.Series[bool]"]  # of labeled rows; see cppol.estimates.samples
    # Whose fitted curve predicts the outcome. A poor choice widens intervals, and they stay valid.
    predicted_as: Literal["novel_mass", "accuracy", "coverage"]
    uses_sets: bool = False  # the outcome depends on the thresholds that the anchors set

    def outcomes(self, rows: pd.DataFrame) -> Floats:
        """1 or 0 for each labeled row, and NaN for a gap."""
        if not len(rows):
            return np.zeros(0)
        unknown = (rows["label"] == GAP) | (rows["covered"].isna() if self.uses_sets else False)
        return np.where(unknown, np.nan, self.outcome(rows).to_numpy(np.float64))

    def within(self, share: float, limit: float) -> bool:
        return share <= limit if self.ceiling else share >= limit


RULES = {
    "novel_mass": RuleKind(
        "novel mass", "max_novel_mass", True, lambda rows: rows["label"] == NOVEL_LABEL, "novel_mass"
    ),
    "accuracy": RuleKind(
        "accuracy", "min_accuracy", False, lambda rows: rows["label"] == rows["predicted"], "accuracy"
    ),
    "coverage": RuleKind(
        "coverage", "min_coverage", False, lambda rows: rows["covered"] == 1, "coverage", uses_sets=True
    ),
}


def limits(policy: Policy) -> dict[str, float]:
    """The limit of each rule that is set."""
    given = {name: getattr(policy, rule.setting) for name, rule in RULES.items()}
    return {name: limit for name, limit in given.items() if limit is not None}
