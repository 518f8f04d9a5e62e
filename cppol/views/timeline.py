"""Which nights the report draws, and which are missing."""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from cppol.records.night import Model, serving
from cppol.views.night import NightView

MOST_NIGHTS = 366
MOST_LATE_NIGHTS = 14  # of a monitor that stopped; more would squeeze its history out of the charts
_MOST_RELEASES = 12
DAY = dt.timedelta(days=1)


@dataclass(frozen=True)
class Gap:
    """Missing nights in a row, both ends included."""

    first: dt.date
    last: dt.date

    @property
    def nights(self) -> int:
        return (self.last - self.first).days + 1

    def __str__(self) -> str:
        return f"{self.first} to {self.last}" if self.nights > 1 else f"{self.first}"


@dataclass(frozen=True)
class Timeline:
    days: dict[dt.date, NightView | None]  # every date that is drawn, oldest first; None for a missing night
    older: int  # stored nights from before the first of them
    gaps: tuple[Gap, ...]  # before the newest night
    late: Gap | None  # nights that are due after the newest

    @classmethod
    def of(cls, nights: Sequence[NightView], newest: dt.date, due: dt.date) -> "Timeline":
        shown = {night.date: night for night in nights if (newest - night.date).days < MOST_NIGHTS}
        dates = sorted({*shown, newest})
        last = max(newest, min(due, newest + MOST_LATE_NIGHTS * DAY))
        return cls(
            days={date: shown.get(date) for date in _between(dates[0], last)},
            older=len(nights) - len(shown),
            gaps=tuple(Gap(a + DAY, b - DAY) for a, b in pairwise(dates) if b - a > DAY),
            late=Gap(newest + DAY, due) if due > newest else None,
        )

    @property
    def nights(self) -> list[NightView]:
        return [night for night in self.days.values() if night]

    def months(self) -> list[tuple[str, dict[dt.date, NightView | None]]]:
        """The newest month first, and within it the newest night."""
        newest_first = groupby(reversed(self.days.items()), lambda day: f"{day[0]:%B %Y}")
        return [(month, dict(days)) for month, days in newest_first]

    @cached_property
    def model_changes(self) -> dict[dt.date, Model]:
        """The nights on which a version begins to serve, or comes back. A split that flips is no change.

        Where releases are too frequent to mark, only those that change the classes are.
        """
        releases, with_new_classes = dict[dt.date, Model](), dict[dt.date, Model]()
        for old, new in pairwise(self.nights):
            had = {one.key for one in _serving(old)}
            if came := [one for one in _serving(new) if one.key not in had]:
                releases[new.date] = came[0]
                if new.class_keys - old.class_keys:
                    with_new_classes[new.date] = came[0]
        return releases if len(releases) <= _MOST_RELEASES else with_new_classes


def _serving(night: NightView) -> Sequence[Model]:
    return serving(night.models) if night.models else [night.model]


def _between(first: dt.date, last: dt.date) -> Iterator[dt.date]:
    return (first + days * DAY for days in range((last - first).days + 1))
