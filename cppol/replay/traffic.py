"""Simulated days, drawn with replacement from a fully labeled table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from cppol.errors import InputError
from cppol.stats.results import Ints


@dataclass(frozen=True, eq=False)
class Table:
    """`rows` has `label`, a `p_<class>` column for each class, and whatever else the config reads."""

    rows: pd.DataFrame
    classes: tuple[str, ...]
    labels: Ints  # a class's index, or negative for a novel row

    @cached_property
    def hardest_class(self) -> int:
        """The known class whose rows look the most novel."""
        top = self.rows[[f"p_{name}" for name in self.classes]].max(axis=1)
        means = top[self.labels >= 0].groupby(self.labels[self.labels >= 0]).mean()
        return int(means.index.to_numpy()[means.argmin()])


@dataclass(frozen=True)
class Story:
    """Both schedules map a night's number, from 1, to the share that holds from then on."""

    nights: int
    pool: int
    anchors: int
    first_anchors: int
    novel_mass: Mapping[int, float]
    surge: Mapping[int, float] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        if not (
            1 <= self.nights <= 3660
            and 1 <= self.pool <= 10**7
            and min(self.anchors, self.first_anchors) >= 0
        ):
            raise InputError(
                "A replay takes 1 to 3,660 nights, 1 to 10,000,000 pool rows, and 0 or more anchors."
            )
        if not all(0 <= share <= 1 for share in (*self.novel_mass.values(), *self.surge.values())):
            raise InputError("The shares in --novel-mass and --surge must lie in [0, 1].")


def share_on(schedule: Mapping[int, float], night: int) -> float:
    return schedule.get(max((start for start in schedule if start <= night), default=0), 0.0)


def draw_day(table: Table, story: Story, night: int, random_anchors: bool) -> tuple[Ints, Ints]:
    """The table's row numbers for a day's anchors and its pool, drawn independently.

    The pool has exactly the story's novel share, so that a verdict can be marked right or wrong.
    `known-only` anchors never surge: they stand for a curated set.
    """
    rng = np.random.default_rng([story.seed, night])
    novel, surge = share_on(story.novel_mass, night), share_on(story.surge, night)
    known_rows, novel_rows = np.flatnonzero(table.labels >= 0), np.flatnonzero(table.labels < 0)
    if not len(known_rows) or (novel and not len(novel_rows)):
        raise InputError(
            f"The table has no {'novel' if len(known_rows) else 'known'} row to draw. Check its labels."
        )

    def draw(rows: int, novel_count: int, surge: float) -> Ints:
        drawn = rng.choice(known_rows, rows)
        if surge:
            surging = rng.random(rows) < surge
            drawn[surging] = rng.choice(np.flatnonzero(table.labels == table.hardest_class), surging.sum())
        drawn[:novel_count] = rng.choice(novel_rows, novel_count) if novel_count else []
        return rng.permutation(drawn)

    size = story.first_anchors if night == 1 else story.anchors
    anchors = draw(size, rng.binomial(size, novel), surge) if random_anchors else draw(size, 0, 0)
    return anchors, draw(story.pool, round(story.pool * novel), surge)
