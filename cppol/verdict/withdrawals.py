"""The oks that no longer hold, each with its reason in words."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from cppol import phrases
from cppol.config import Config
from cppol.evidence.windows import Answers
from cppol.records.base import RuleName
from cppol.records.history import Brief
from cppol.records.night import Window
from cppol.records.rules import RULES, limits
from cppol.verdict import alarms
from cppol.verdict.sides import ENOUGH_ROWS


class Withdrawal(NamedTuple):
    window: Window
    why: str
    rows: float  # of the mean night that caused it

    def is_ended_by(self, ok: Window) -> bool:
        """Whether that is newer, and large enough to take its place."""
        newer = (ok.last, ok.first) > (self.window.last, self.window.first)
        return newer and ok.rows >= ENOUGH_ROWS * self.rows


def withdrawn(
    oks: Sequence[Window], name: RuleName, answers: Sequence[Answers], briefs: Sequence[Brief], config: Config
) -> list[Withdrawal]:
    """`briefs` end with tonight's."""
    limit = RULES[name].bad(limits(config.policy)[name])
    found = (
        _by_answers(ok, answers, limit)
        or _by_scores(ok, name, briefs, config)
        or _by_the_judge(ok, oks, briefs, config)
        for ok in oks
    )
    return list(filter(None, found))


def _by_answers(window: Window, answers: Sequence[Answers], limit: float) -> Withdrawal | None:
    if nights := alarms.contrary(answers, window, limit):
        share, since = alarms.flagged_share(nights), phrases.dates(nights[0].night, nights[0].night)
        why = (
            f"{phrases.percent(share)} of traffic counts against it or has no usable label, by "
            f"{phrases.plural(sum(len(night.mass) for night in nights), 'answer')} since {since}"
        )
        return Withdrawal(window, why, fmean(night.pool for night in nights))
    return None


def _by_scores(window: Window, name: RuleName, briefs: Sequence[Brief], config: Config) -> Withdrawal | None:
    policy, inside = config.policy, alarms.nights_of(window, briefs)
    labeled = min(window.upper, window.estimate + policy.rise_margin)
    labeled = labeled if name == "novel_mass" else policy.max_novel_mass
    later = [brief for brief in briefs if brief.date > window.last] or briefs[-1:]
    rises = [(b, method) for b in later if (method := alarms.risen(b.label_free, inside, labeled, config))]
    # A rise that stays within the limit is mostly chance, so it passes once a like night is calm again.
    calm = [brief for brief in later if not any(brief is risen for risen, _ in rises)]
    rises = [
        (brief, method)
        for brief, method in rises
        if getattr(brief.label_free, method) > policy.max_novel_mass
        or not any(one.date > brief.date and one.pool >= ENOUGH_ROWS * brief.pool for one in calm)
    ]
    if not rises:
        return None
    brief, method = rises[-1]
    share = getattr(brief.label_free, method)
    why = f"the share of rows that are unlike the anchors has risen to at least {phrases.at_least(share)}"
    why += "" if brief.date == briefs[-1].date else f" on {phrases.dates(brief.date, brief.date)}"
    return Withdrawal(window, why, fmean(brief.pool for brief, _ in rises))


def _by_the_judge(
    window: Window, oks: Sequence[Window], briefs: Sequence[Brief], config: Config
) -> Withdrawal | None:
    if not (rises := alarms.judge_rises(window, oks, briefs, config.policy.rise_margin)):
        return None
    brief, now, before = rises[-1]
    why = f"the judge's share of suspects rose from {phrases.percent(before.share)} to "
    why += f"{phrases.percent(now.share)} on {phrases.dates(brief.date, brief.date)}"
    return Withdrawal(window, why, fmean(brief.pool for brief, *_ in rises))
