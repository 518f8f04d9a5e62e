"""Signs that a window's ok no longer holds. They withdraw it, which costs no δ, and never give a breach."""

import datetime as dt
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cppol.config import Config
from cppol.evidence.windows import Answers
from cppol.judge.alarm import has_risen, pooled
from cppol.records.history import Brief
from cppol.records.night import LabelFree, Window
from cppol.records.screening import Poll
from cppol.stats.results import Floats

# The CUSUM's threshold, in log likelihood. It is capped, so that a few clean nights undo one bad one.
_FIRES, _CAP = 3.0, 6.0
# As multiples of the limit: the least, the expected and the most for a usual rate, and an alarming one.
_LEAST, _EXPECTED, _MOST, _ALARMING = 0.1, 0.15, 0.8, 1.6
_TELLING = 5  # so many rows at the limit's rate make a plain estimate worth heeding


def contrary(answers: Sequence[Answers], window: Window, limit: float) -> Sequence[Answers]:
    """The newest nights' answers, if they point beyond the limit; or else none."""
    newer, older = (
        [a for a in answers if a.night > window.last],
        [a for a in answers if a.night <= window.last],
    )
    if not 0 < limit < 1:
        return newer if flagged_share(newer) > limit else ()
    # Some of the newest flags will not survive a second opinion.
    passing = max(0.0, flagged_share(older, at_first=True) - flagged_share(older))
    if is_telling(sum(len(night.mass) for night in newer), limit) and flagged_share(newer) > limit + passing:
        return newer
    usual = _usual_rates(older, limit)
    # The CUSUM looks for new rows against the rule at every score, since the scores show any others.
    rise = min(_ALARMING * limit, (1 + limit) / 2) - np.clip(
        flagged_share(older), _EXPECTED * limit, _MOST * limit
    )
    total, run = 0.0, list[Answers]()
    for night in (night for night in answers if night.night >= window.first):
        rates = usual[night.favoured.astype(np.int64)]
        odds = np.where(night.flagged_at_first > 0, 1 + rise * (1 - rates) / rates, 1 - rise)
        total = min(_CAP, max(0.0, total + float(np.log(odds).sum())))
        run = [*run, night] if total else []
    return run if total > _FIRES and flagged_share(run) > limit + passing else ()


def _usual_rates(answers: Sequence[Answers], limit: float) -> Floats:
    """Of first answers that are flagged: among rows without the second clock, and among those with it."""
    flagged, rows = np.zeros(2), np.zeros(2)
    for night in answers:
        flagged += np.bincount(night.favoured.astype(np.int64), night.flagged_at_first, 2)
        rows += np.bincount(night.favoured.astype(np.int64), minlength=2)
    expected = np.minimum([_EXPECTED * limit, 3 * limit], 0.5)
    least = _LEAST * limit if rows[1] else 2 * _LEAST * limit  # the second clock takes about half of them
    return np.asarray(np.clip((flagged + 0.5) / (rows + 0.5 / expected), least, [_MOST * limit, 0.95]))


def flagged_share(answers: Sequence[Answers], at_first: bool = False) -> float:
    flagged = sum(night.mass @ (night.flagged_at_first if at_first else night.flagged) for night in answers)
    return float(flagged / sum(night.mass.sum() for night in answers)) if answers else 0.0


def is_telling(labels: int, limit: float) -> bool:
    return labels * limit >= _TELLING - 1e-9


def risen(bounds: LabelFree, before: Sequence[Brief], labeled: float, config: Config) -> str | None:
    """A lower bound that is above what labels allow these nights, and clearly above its value on them."""
    # Drift jumps about, so only a new high counts.
    drifting = any(brief.scores_refuted_on for brief in before)
    for method in (config.novel_mass.method, "exact", "mix_robust"):
        usual = max(_mean([brief], method) for brief in before) if drifting else _mean(before, method)
        if (getattr(bounds, method) or 0) > max(labeled, usual + config.policy.rise_margin):
            return method
    return None


def judge_rises(
    window: Window, oks: Sequence[Window], briefs: Sequence[Brief], margin: float
) -> list[tuple[Brief, Poll, Poll]]:
    """The later nights whose share of suspects is above the window's, each with its poll and the window's."""
    # A share that labels have since cleared, on a night by itself, is the judge's drift.
    alone = {ok.last for ok in oks if ok.first == ok.last >= window.first}
    found = []
    for brief in [brief for brief in briefs if brief.date > window.last] or briefs[-1:]:
        if now := brief.poll:
            others = [other for other in briefs if other.date < brief.date]
            before = pooled((other.poll for other in nights_of(window, others)), now)
            if not before.rows and brief.date > window.last:  # the judge did not see the window
                before = pooled((other.poll for other in others), now)
            cleared = [pooled([other.poll], now).share for other in others if other.date in alone]
            if has_risen(now, before, margin) and now.share > max(cleared, default=0) + margin:
                found.append((brief, now, before))
    return found


def unpolled(window: Window, briefs: Sequence[Brief]) -> dt.date | None:
    """The first night after the window on which the judge's polls broke off, so that a rise would not show.

    A window that ends on such a night carries as it does with no judge, so an outage waits for one sheet.
    """
    for then, now in pairwise(brief for brief in briefs if brief.date >= window.last):
        if _polled_by(then) and _polled_by(then) != _polled_by(now):
            return now.date
    return None


def _polled_by(brief: Brief) -> str | None:
    return brief.poll.judge if brief.poll and not brief.poll.outdated else None


def judge_rose_from(briefs: Sequence[Brief], margin: float) -> Poll | None:
    """The polls before a rise that lasts to the newest night. They are carried, or time would dilute them."""
    now, carried = briefs[-1].poll, briefs[-2].judge_rose_from if briefs[1:] else None
    if now is None or (carried and carried.judge != now.judge):  # two judges' shares cannot be compared
        return carried
    if carried:
        return carried if now.share > carried.share + margin else None
    before = pooled((brief.poll for brief in briefs[:-1]), now)
    return before if has_risen(now, before, margin) else None


def refuted_on(
    windows: Sequence[Window], briefs: Sequence[Brief], night: dt.date, config: Config
) -> dt.date | None:
    """The last night on which labels showed less novelty than the scores claimed, if that is recent."""
    # That says nothing of another version's anchors.
    keys = {line.key for line in briefs[-1].models}
    briefs = [brief for brief in briefs if keys.intersection(line.key for line in brief.models)]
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
