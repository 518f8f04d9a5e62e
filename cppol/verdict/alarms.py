"""Signs that a window's ok no longer holds. They withdraw it, which costs no δ, and never give a breach."""

import datetime as dt
import math
from collections.abc import Sequence

from cppol.config import Config
from cppol.records.history import Brief
from cppol.records.night import LabelFree, Window
from cppol.windows.evidence import Count

# The CUSUM's threshold, in log likelihood. It is capped, so that a few clean nights undo one bad one.
_FIRES, _CAP = 3.0, 6.0
_HEALTHY, _ALARMING = 0.2, 1.6  # the rates that it tells apart, as multiples of the limit
_TELLING = 5  # so many rows at the limit's rate make a plain estimate worth heeding


def contrary(counts: Sequence[Count], window: Window, limit: float) -> Count | None:
    """The newest labels, if they point beyond the limit. Its night is the first of theirs."""
    newer = [count for count in counts if count.night > window.last]
    if is_telling(sum(count.labels for count in newer), limit) and _rate(newer) > limit:
        return _total(newer)
    if not 0 < limit < 1:
        return _total(newer) if _rate(newer) > limit else None
    usual = min(max(_rate([c for c in counts if c.night <= window.last]), _HEALTHY * limit), 0.8 * limit)
    alarming = min(_ALARMING * limit, (1 + limit) / 2)
    total, run = 0.0, list[Count]()
    for count in counts:
        if count.night >= window.first:
            total += count.bad * math.log(alarming / usual)
            total += (count.labels - count.bad) * math.log((1 - alarming) / (1 - usual))
            total = min(_CAP, max(0.0, total))
            run = [*run, count] if total else []
    return _total(run) if total > _FIRES and _rate(run) > limit else None


def is_telling(labels: int, limit: float) -> bool:
    return labels * limit >= _TELLING - 1e-9


def risen(bounds: LabelFree, before: Sequence[Brief], labeled: float, config: Config) -> str | None:
    """A lower bound that is above what labels allow these nights, and clearly above its value on them."""
    drifting = any(
        brief.scores_refuted_on for brief in before
    )  # drift jumps about, so only a new high counts
    for method in (config.novel_mass.method, "exact", "mix_robust"):
        usual = max(_mean([brief], method) for brief in before) if drifting else _mean(before, method)
        if (getattr(bounds, method) or 0) > max(labeled, usual + config.policy.rise_margin):
            return method
    return None


def refuted_on(
    windows: Sequence[Window], briefs: Sequence[Brief], night: dt.date, config: Config
) -> dt.date | None:
    """The last night on which labels showed less novelty than the scores claimed, if that is recent."""
    dates = [brief.scores_refuted_on for brief in briefs if brief.scores_refuted_on and brief.date < night]
    for window in windows:
        inside = nights_of(window, briefs)
        if any(_mean(inside, method) > window.upper for method in ("exact", "mix_robust", "dkw")):
            dates.append(window.last)
    return max((date for date in dates if (night - date).days <= config.data.calibration_days), default=None)


def nights_of(window: Window, briefs: Sequence[Brief]) -> list[Brief]:
    return [brief for brief in briefs if window.first <= brief.date <= window.last]


def _mean(briefs: Sequence[Brief], method: str) -> float:
    total = sum((getattr(brief.label_free, method) or 0) * brief.pool for brief in briefs)
    return float(total / max(1, sum(brief.pool for brief in briefs)))


def _total(counts: Sequence[Count]) -> Count:
    return Count(counts[0].night, sum(count.bad for count in counts), sum(count.labels for count in counts))


def _rate(counts: Sequence[Count]) -> float:
    return sum(count.bad for count in counts) / max(1, sum(count.labels for count in counts))
