"""On which side of its limit an interval puts a rule."""

from collections.abc import Mapping

from cppol.config import Policy
from cppol.records.base import RuleName, Verdict
from cppol.records.estimates import Estimate
from cppol.records.history import Figure
from cppol.records.night import Window
from cppol.records.rules import RULES, limits


def side(rule: RuleName, interval: Estimate | Figure | Window | None, limit: float) -> Verdict:
    """The side of the limit that holds the whole interval, if one does."""
    if interval is None:
        return "undecided"
    ends = RULES[rule].within(interval.lower, limit), RULES[rule].within(interval.upper, limit)
    return "ok" if all(ends) else "undecided" if any(ends) else "breach"


def settled(labeled: Mapping[RuleName, Estimate], policy: Policy) -> bool:
    """Whether a night's own labels decide it: they breach one rule, or clear them all."""
    sides = {side(rule, labeled.get(rule), limit) for rule, limit in limits(policy).items()}
    return "breach" in sides or sides == {"ok"}
