"""What the charts of the nights draw. Places are percentages of the plot, from its top left corner."""

import datetime as dt
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from cppol.records.base import RuleName
from cppol.records.rules import RULES
from cppol.summary.figures import Period
from cppol.views.night import NightView
from cppol.views.timeline import Timeline, between

_FEWEST_NIGHTS = 7  # so that a first night is not a chart's whole width
_GRID_STEPS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MOST_DATES = 9  # a narrow chart shows every other one


class Band(NamedTuple):
    """An interval for the traffic of a run of nights, both ends included."""

    first: dt.date
    last: dt.date
    kind: str  # the verdict that rests on it, or "nearest", or "week"
    estimate: float
    lower: float
    upper: float
    labels: int


class Chart:
    """One rule's figure over time. With no limit it has no windows, and the recent weeks stand in."""

    def __init__(self, rule: RuleName, timeline: Timeline, weeks: Sequence[Period]) -> None:
        self.rule, self._kind = rule, RULES[rule]
        self._nights = {night.date: night for night in timeline.nights if not night.failure}
        self._found = [band for night in self._nights.values() if (band := _window(night, rule))]
        if rule not in timeline.nights[-1].limits:
            self._found += [band for week in weeks if (band := _week(week, rule))]
        self.ruled = any(rule in night.limits for night in timeline.nights)
        first = dt.date.min if self.ruled else min((band.first for band in self._found), default=dt.date.min)
        self.dates = [date for date in timeline.days if date >= first]
        self.step = 100 / max(len(self.dates), _FEWEST_NIGHTS)

    @cached_property
    def bands(self) -> list[Band]:
        """Each night's window overlaps the last one's. So take the newest, and those that add a night."""
        chosen = [band for band in self._found if band.kind != "week"][-1:]
        for kind in "breach", "ok", "nearest", "week":
            ending_last = sorted((b for b in self._found if b.kind == kind), key=lambda b: (b.last, b.first))
            ending_first = {date: band for band in reversed(ending_last) for date in _nights_of([band])}
            # A verdict's window gives way only to another with that verdict.
            drawn = _nights_of(b for b in chosen if b.kind == kind or kind in ("nearest", "week"))
            for date in reversed(self.dates):
                if date in ending_first and date not in drawn:
                    chosen.append(ending_first[date])
                    drawn |= _nights_of(chosen[-1:])
        return chosen[::-1]

    @cached_property
    def unlabeled(self) -> set[dt.date]:
        without = {date for date, night in self._nights.items() if self.rule not in night.labeled}
        return without - _nights_of(self._found)

    @cached_property
    def limits(self) -> dict[dt.date, float]:
        return self._each(lambda night: night.limits.get(self.rule))

    @cached_property
    def drift(self) -> set[dt.date]:
        """The nights whose scores labels have refuted, on that night or with a later window."""
        refuted = [night for night in self._nights.values() if night.scores_include == "drift"]
        ends = {night.scores_refuted_on for night in refuted}
        return {night.date for night in refuted} | _nights_of(b for b in self._found if b.last in ends)

    @cached_property
    def bounds(self) -> dict[str, dict[dt.date, float]]:
        """A bound that counts drift or accepted labels is no novel mass, so it is not drawn as one."""
        if self.rule != "novel_mass":
            return {}
        sound = {date for date, night in self._nights.items() if not night.accepts} - self.drift
        return {
            "robust": self._each(lambda night: night.label_free.mix_robust if night.date in sound else None),
            "bound": self._each(lambda night: night.scores_bound if night.date in sound else None),
        }

    @cached_property
    def grid(self) -> list[float]:
        """From the rule's best value to past every figure. One wide interval must not flatten the rest."""
        bad = self._kind.bad
        figures = [bad(band.estimate) for band in self.bands] + [1.2 * bad(x) for x in self.limits.values()]
        needed = max([0.01, *figures, *(bound for line in self.bounds.values() for bound in line.values())])
        wanted = max([needed, *(bad(end) for band in self.bands for end in (band.lower, band.upper))])
        reach = min(wanted, max(2 * needed, 0.1 if self._kind.ceiling else 0.25), 1)
        step = next(step for step in _GRID_STEPS if reach <= 5 * step)
        return [round(bad(line * step), 6) for line in range(math.ceil(reach / step) + 1)]

    def x(self, date: dt.date, nights: float = 0) -> float:
        """Where that night begins, or so many nights later."""
        return round(max(0, (date - self.dates[0]).days + nights) * self.step, 2)

    def y(self, share: float) -> float:
        low, high = min(self.grid), max(self.grid)
        return round(100 * min(1, max(0, (high - share) / (high - low))), 2)

    def runs(self, dates: Iterable[dt.date]) -> list[tuple[dt.date, dt.date]]:
        """The first and last night of each stretch of these nights."""
        stretches = (list(run) for inside, run in groupby(self.dates, set(dates).__contains__) if inside)
        return [(run[0], run[-1]) for run in stretches]

    def steps(self, shares: dict[dt.date, float]) -> str:
        """An SVG path with a step for each night, which breaks where a night has no figure."""
        path = ""
        for first, last in self.runs(shares):
            path += f"M{self.x(first)} {self.y(shares[first])}"
            for y, level in groupby(between(first, last), lambda date: self.y(shares[date])):
                path += f"V{y}H{self.x(max(level), 1)}"
        return path

    def ticks(self) -> dict[dt.date, str]:
        """The newest comes first."""
        for days in 1, 2, 3, 7, 14:
            if len(self.dates) <= days * _MOST_DATES:
                return {date: f"{date:%b} {date.day}" for date in self.dates[::-days]}
        return {d: f"{d:%Y}" if d.month == 1 else f"{d:%b}" for d in self.dates[::-1] if d.day == 1}

    def _each(self, read: Callable[[NightView], float | None]) -> dict[dt.date, float]:
        return {date: share for date, night in self._nights.items() if (share := read(night)) is not None}


def _window(night: NightView, rule: RuleName) -> Band | None:
    if rule not in night.limits or (found := night.figure(rule)) is None:
        return None
    proved = night.bases.get(rule) in ("labels", "carried") and night.windows.get(rule, found) == found
    kind = night.verdicts[rule] if proved and night.state != "outdated" else "nearest"
    return Band(found.first, found.last, kind, found.estimate, found.lower, found.upper, found.labels)


def _week(week: Period, rule: RuleName) -> Band | None:
    if (found := dict(week.figures()).get(rule)) is None:
        return None
    dates = set(between(week.first, week.last)).difference(found.left_out)
    return Band(min(dates), max(dates), "week", found.estimate, found.lower, found.upper, found.labels)


def _nights_of(bands: Iterable[Band]) -> set[dt.date]:
    return {date for band in bands for date in between(band.first, band.last)}
