"""Simulated days, drawn with replacement from a fully labeled table."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from cppol.errors import InputError
from cppol.records.cells import NOVEL_LABEL
from cppol.replay.days import Day, Rows, Table

MOST_NIGHTS = 3660


@dataclass(frozen=True)
class Story:
    """Each schedule maps a night's number, from 1, to the share that holds from then on."""

    nights: int
    pool: int
    anchors: int
    first_anchors: int
    novel_mass: Mapping[int, float]
    surge: Mapping[int, float] = field(default_factory=dict)
    seed: int = 0
    hidden: Mapping[int, float] = field(default_factory=dict)  # of novel rows, which score like known ones
    weekend: float = 1.0  # a Saturday's or Sunday's rows, as a share of a weekday's
    crowded: bool = False  # a week's novel rows all come on its weekdays

    def __post_init__(self) -> None:
        if not (
            1 <= self.nights <= MOST_NIGHTS
            and 1 <= self.pool <= 10**7
            and min(self.anchors, self.first_anchors) >= 0
        ):
            raise InputError(
                "A replay takes 1 to 3,660 nights, 1 to 10,000,000 pool rows, and 0 or more anchors."
            )
        shares = (*self.novel_mass.values(), *self.surge.values(), *self.hidden.values(), self.weekend)
        if not all(0 <= share <= 1 for share in shares):
            raise InputError(
                "The shares in --novel-mass, --surge, --hidden and --weekend must lie in [0, 1]."
            )


def share_on(schedule: Mapping[int, float], night: int) -> float:
    return schedule.get(max((start for start in schedule if start <= night), default=0), 0.0)


def simulated_days(table: Table, story: Story, random_anchors: bool, last: dt.date) -> list[Day]:
    """The story's nights, ending on `last`."""
    return [
        _draw_day(table, story, number, last - dt.timedelta(story.nights - number), random_anchors)
        for number in range(1, story.nights + 1)
    ]


def _draw_day(table: Table, story: Story, number: int, night: dt.date, random_anchors: bool) -> Day:
    """Anchors and pool are drawn independently, and the pool has exactly the story's novel share.

    `known-only` anchors never surge: they stand for a curated set.
    """
    rng, quiet = np.random.default_rng([story.seed, number]), night.weekday() >= 5
    novel, surge, hidden = (share_on(one, number) for one in (story.novel_mass, story.surge, story.hidden))
    if story.crowded:
        novel = 0 if quiet else min(1, novel * (5 + 2 * story.weekend) / 5)
    known_rows, novel_rows = (
        np.flatnonzero(table.labels != NOVEL_LABEL),
        np.flatnonzero(table.labels == NOVEL_LABEL),
    )
    if not len(known_rows) or (novel and not len(novel_rows)):
        raise InputError(
            f"The table has no {'novel' if len(known_rows) else 'known'} row to draw. Check its labels."
        )

    def draw(rows: int, novel_count: int, surge: float) -> Rows:
        outputs = rng.choice(known_rows, rows)
        if surge:
            surging = rng.random(rows) < surge
            outputs[surging] = rng.choice(np.flatnonzero(table.labels == table.hardest_class), surging.sum())
        truth, unseen = outputs.copy(), round(novel_count * hidden)
        truth[:novel_count] = rng.choice(novel_rows, novel_count) if novel_count else []
        outputs[unseen:] = truth[unseen:]
        order = rng.permutation(rows)
        return Rows(outputs[order], truth[order])

    size = story.first_anchors if number == 1 else story.anchors
    anchors = draw(size, rng.binomial(size, novel), surge) if random_anchors else draw(size, 0, 0)
    pool = max(1, round(story.pool * (story.weekend if quiet else 1)))
    return Day(night, str(night), anchors, draw(pool, round(pool * novel), surge))
