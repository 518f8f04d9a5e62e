"""What labels prove, and for how long."""

import datetime as dt
from collections.abc import Sequence

from cppol.config import Config, Policy
from cppol.records.base import RuleName, Verdict
from cppol.records.estimates import Estimate
from cppol.records.history import Brief, Figure
from cppol.records.night import LabelFree, Measures
from cppol.records.rules import RULES, limits

# With fewer anchors even 30% of plainly novel rows may raise no bound, and a carried ok would be blind.
LEAST_TO_CARRY = 20


def side(rule: RuleName, interval: Estimate | Figure | None, limit: float) -> Verdict:
    """The side of the limit that holds the whole interval, if one does."""
    if interval is None:
        return "undecided"
    ends = RULES[rule].within(interval.lower, limit), RULES[rule].within(interval.upper, limit)
    return "ok" if all(ends) else "undecided" if any(ends) else "breach"


def settled(labeled: dict[RuleName, Estimate] | dict[RuleName, Figure], policy: Policy) -> bool:
    """Whether a night's own labels decide it: they breach one rule, or clear them all."""
    sides = {side(rule, labeled.get(rule), limit) for rule, limit in limits(policy).items()}
    return "breach" in sides or sides == {"ok"}


def first_current_night(night: dt.date, policy: Policy) -> dt.date:
    return night - dt.timedelta(policy.evidence_days)


def current_labels(rule: RuleName, night: Measures, earlier: Sequence[Brief], policy: Policy) -> Brief | None:
    """The newest earlier night of this model whose labels settled the rule, if they still count."""
    for brief in reversed(earlier):
        if (
            first_current_night(night.date, policy) <= brief.date < night.date
            and brief.model.key == night.model.key
            and (not RULES[rule].uses_sets or brief.sets == night.conformal.recipe())
            and side(rule, brief.labeled.get(rule), limits(policy)[rule]) != "undecided"
        ):
            return brief
    return None


def risen(bounds: LabelFree, then: Brief, config: Config) -> str | None:
    """A lower bound that is above that night's labeled upper end, and clearly above its old value."""
    labeled = then.labeled.get("novel_mass")
    for method in (config.novel_mass.method, "exact", "mix_robust"):
        before = (getattr(then.label_free, method) or 0) + config.policy.rise_margin
        if (getattr(bounds, method) or 0) > max(before, labeled.upper if labeled else 0):
            return method
    return None
