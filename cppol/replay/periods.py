"""Real days, weeks or months, cut from a table by its own timestamps."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal

import numpy as np

from cppol import phrases
from cppol.config import WEEKDAYS, Config
from cppol.errors import InputError
from cppol.inputs.columns.timestamps import Days
from cppol.replay.days import Day, Rows, Table
from cppol.replay.traffic import MOST_NIGHTS
from cppol.stats.results import Ints

Unit = Literal["day", "week", "month"]
STAND_IN = dt.date(2000, 1, 1)  # the monitor's date for the first week or month
_DAYS_IN = {"day": 1, "week": 7, "month": 365.25 / 12}
_MONDAY = np.datetime64("1970-01-05")
_MOST_HELD_BACK = 0.2  # of the known rows, as anchors, when no first period is given


@dataclass(frozen=True)
class Periods:
    """Each period is one night. `first` and `last` name a period by any of its days."""

    unit: Unit
    first: dt.date | None = None
    last: dt.date | None = None
    anchors: int = 2000  # the newest known rows from before the first period
    pool: int | None = None  # a larger period is thinned at random to so many rows
    seed: int = 0

    def __post_init__(self) -> None:
        if self.anchors < 0 or (self.pool is not None and self.pool < 1):
            raise InputError("A replay takes 1 or more pool rows, and 0 or more anchors.")

    def numbers(self, dates: Days) -> Ints:
        """Consecutive periods have consecutive numbers. Weeks start on Monday."""
        if self.unit == "month":
            return dates.astype("M8[M]").astype(np.int64)
        return (dates - _MONDAY).astype(np.int64) // int(_DAYS_IN[self.unit])

    def number(self, date: dt.date) -> int:
        return int(self.numbers(np.array([date], "M8[D]"))[0])

    def title(self, number: int) -> str:
        if self.unit == "month":
            return str(np.datetime64(number, "M"))
        start = _MONDAY + np.timedelta64(number * int(_DAYS_IN[self.unit]), "D")
        return f"week of {start}" if self.unit == "week" else str(start)

    def config(self, config: Config) -> Config:
        """The policy as it applies to these nights.

        A month of the monitor's dates holds about 30 periods, so it gets the budget of as many real ones.
        """
        labeling = config.labeling
        if self.unit != "day":
            budget = round(labeling.monthly_budget * _DAYS_IN[self.unit])
            labeling = labeling.model_copy(update={"monthly_budget": budget, "days": WEEKDAYS})
        data = config.data.model_copy(update={"anchor_sampling": "known-only"})
        return config.model_copy(update={"data": data, "labeling": labeling})


def real_days(table: Table, periods: Periods) -> tuple[list[Day], list[str]]:
    """The periods that have rows, oldest first, and warnings. One with no rows is a missing night."""
    assert table.dates is not None
    order = np.argsort(table.dates, kind="stable")
    numbers, known = periods.numbers(table.dates[order]), table.labels[order] >= 0
    first = periods.number(periods.first) if periods.first else _default_first(numbers, known, periods)
    last = periods.number(periods.last) if periods.last else int(numbers[-1])
    found = np.unique(numbers[(numbers >= first) & (numbers <= last)]).tolist()
    if not found:
        raise InputError(
            f"The table has no labeled row to replay from {periods.title(first)} to {periods.title(last)}. "
            f"Its rows run from {table.dates.min()} to {table.dates.max()}, and the anchors come from before "
            "the first period. Check --from, --to and --by."
        )
    span, ends = found[-1] - found[0] + 1, f"{periods.title(found[0])} to {periods.title(found[-1])}"
    if span > MOST_NIGHTS:
        raise InputError(
            f"{ends} is {phrases.plural(span, periods.unit)}, and a replay takes {MOST_NIGHTS:,} at most. "
            "Give --from and --to, or a longer period with --by."
        )
    earlier = order[known & (numbers < first)]
    anchors, days = earlier[max(0, len(earlier) - periods.anchors) :], []
    start = dt.date.fromisoformat(periods.title(found[0])) if periods.unit == "day" else STAND_IN
    for number in found:
        rows = order[np.searchsorted(numbers, number) : np.searchsorted(numbers, number, "right")]
        # Rows get their ids by place, so the seed also decides which ones the monitor samples.
        pool = np.random.default_rng([periods.seed, number - found[0]]).permutation(rows)[: periods.pool]
        night = start + dt.timedelta(number - found[0])
        days.append(Day(night, periods.title(number), Rows(anchors, anchors), Rows(pool, pool)))
        anchors = anchors[:0]
    warnings = []
    if empty := sorted(set(range(found[0], found[-1])) - set(found)):
        warnings.append(
            f"The table has no labeled row in {phrases.plural(len(empty), periods.unit)}, such as "
            f"{periods.title(empty[0])}. Each is a missing night."
        )
    if periods.anchors and not len(earlier):
        warnings.append(f"No known row comes before {days[0].title}, so the monitor starts with no anchors.")
    return days, warnings


def _default_first(numbers: Ints, known: np.ndarray, periods: Periods) -> int:
    """The first period that has enough known rows before it."""
    wanted = min(periods.anchors, int(np.ceil(_MOST_HELD_BACK * known.sum())))
    return int(numbers[known][wanted - 1]) + 1 if wanted else int(numbers[0])
