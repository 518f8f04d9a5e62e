"""Which nights the report draws, and which of them failed or are missing."""

import datetime as dt
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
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
    nights: int

    def __str__(self) -> str:
        return f"{self.first} to {self.last}" if self.nights > 1 else f"{self.first}"


@dataclass(frozen=True)
class Timeline:
    days: dict[dt.date, NightView | None]  # every date that is drawn, oldest first; None without a record
    older: int  # stored nights from before the first of them
    gaps: tuple[Gap, ...]  # before the newest night. A night that failed is not missing
    failed: Collection[dt.date]

    @classmethod
    def of(
        cls, nights: Sequence[NightView], newest: dt.date, due: dt.date, failed: Collection[dt.date]
    ) -> "Timeline":
        shown = {night.date: night for night in nights if (newest - night.date).days < MOST_NIGHTS}
        first, last = min([*shown, newest]), max(newest, min(due, newest + MOST_LATE_NIGHTS * DAY))
        while first - DAY in failed and (newest - first).days + 1 < MOST_NIGHTS:
            first -= DAY
        ran = {*shown, *failed, newest}
        gaps = (list(run) for there, run in groupby(between(first, newest), ran.__contains__) if not there)
        return cls(
            days={date: shown.get(date) for date in between(first, last)},
            older=len(nights) - len(shown),
            gaps=tuple(Gap(gap[0], gap[-1], len(gap)) for gap in gaps),
            failed=failed,
        )

    def state(self, date: dt.date) -> str:
        night = self.days[date]
        return night.state if night else "failed" if date in self.failed else "missing"

    def tally(self, dates: Iterable[dt.date]) -> str:
        counts = Counter(map(self.state, dates))
        return ", ".join(f"{count} {state}" for state, count in counts.most_common())

    @cached_property
    def states(self) -> dict[str, list[dt.date]]:
        """The dates in each state that occurs. A carried verdict is a state of its own."""
        found: dict[str, list[dt.date]] = {}
        for date, night in self.days.items():
            state, carried = self.state(date), night and night.earlier_end
            found.setdefault(f"{state} carried" if carried else state, []).append(date)
        return found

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


def between(first: dt.date, last: dt.date) -> Iterator[dt.date]:
    return (first + days * DAY for days in range((last - first).days + 1))
