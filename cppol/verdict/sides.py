"""On which side of its limit an interval puts a rule, and how large a window must be to count."""

from cppol.records.base import RuleName, Verdict
from cppol.records.estimates import Estimate
from cppol.records.history import Figure
from cppol.records.night import Window
from cppol.records.rules import RULES

# As shares of the night's rows. A breach needs fewer.
ENOUGH_ROWS, ENOUGH_FOR_A_BREACH = 0.5, 0.1


def side(rule: RuleName, interval: Estimate | Figure | Window | None, limit: float) -> Verdict:
    """The side of the limit that holds the whole interval, if one does."""
    if interval is None:
        return "undecided"
    ends = RULES[rule].within(interval.lower, limit), RULES[rule].within(interval.upper, limit)
    return "ok" if all(ends) else "undecided" if any(ends) else "breach"
