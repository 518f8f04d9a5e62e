"""Exact bounds from a simple random sample that may grow, through sizes that are fixed first.

Each size is a stage, with its own share of δ. All stages hold at once, so any reason to go on to the next
is valid, and so is any number of looks.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import gammaln

from cppol.stats.results import Floats

# Most windows end at the first stage, so it gets most of δ.
_SHARES = (0.6, 0.22, 0.1, 0.03, 0.015)
_PARTS, _PARTS_SHARE = 8, 0.035  # the eighths of a first stage, so that half a sheet says something
_ALLOWED = (3, 7, 15, 29, 55)  # marked rows with which each stage still passes
_ROUNDING = 1.001  # covers the error of log-gamma in a population of 10¹⁰


@dataclass(frozen=True)
class Counted:
    """Bounds on the number of marked rows in a population, and the stage that was the most precise."""

    least: int
    most: int
    marked: int
    answered: int
    gaps: int


def levels(stages: int, delta: float) -> list[float]:
    """Each stage's chance of error on one side. With the parts of the first, they add up to δ/2 at most."""
    if stages > len(_SHARES):
        raise ValueError(f"a staircase has {len(_SHARES)} stages at most, got {stages}")
    return (
        [(1 - _PARTS_SHARE) * delta / 2] if stages == 1 else [share * delta / 2 for share in _SHARES[:stages]]
    )


def chance_at_most(count: int, drawn: int, marked: int, population: int) -> float:
    """The hypergeometric distribution function, rounded up. SciPy's is too slow to search with."""
    counts = np.arange(max(0, drawn + marked - population), min(count, marked, drawn) + 1)
    if not len(counts):
        return 0.0
    ways = _log_choose(marked, counts) + _log_choose(population - marked, drawn - counts)
    return min(1.0, _ROUNDING * float(np.exp(ways - _log_choose(population, np.array(drawn))).sum()))


def _log_choose(total: int, chosen: np.ndarray) -> Floats:
    return np.asarray(math.lgamma(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))


@lru_cache(maxsize=2**12)
def most_marked(count: int, drawn: int, population: int, level: float) -> int:
    """The most marked rows that a population may hold, if a sample has at most `count` of them."""
    possible = range(count, count + population - drawn + 1)
    ruled_out = bisect_left(
        possible, True, key=lambda m: chance_at_most(count, drawn, m, population) <= level
    )
    return count + max(ruled_out - 1, 0)


@lru_cache(maxsize=2**8)
def stage_sizes(too_many: int, population: int, delta: float) -> tuple[int, ...]:
    """For each stage, the fewest rows that can rule out `too_many` marked ones. The last may be a census.

    >>> stage_sizes(50_001, 1_000_000, 0.05)
    (187, 335, 584, 998, 1679)
    """
    marked = min(max(too_many, 1), population)

    def fewest(allowed: int, level: float) -> int:
        return bisect_left(
            range(population), True, key=lambda n: chance_at_most(allowed, n, marked, population) <= level
        )

    return tuple(sorted(set(map(fewest, _ALLOWED, levels(len(_ALLOWED), delta)))))


def count_bounds(
    marks: Floats, population: int, sizes: Sequence[int], delta: float, parts: bool = False
) -> Counted:
    """Bound the marked rows of a population, each side with a chance of error of δ/2 at most.

    `marks` has 1, 0 or NaN for the first rows of a uniformly random order of the population. NaN, and any
    row past its end, counts at its worst on each side, so more answers only narrow the bounds. `sizes` must
    not depend on the marks. With `parts`, each eighth of the first stage is tested too.

    >>> found = count_bounds(np.r_[np.ones(2), np.zeros(184)], 10_000, (186, 339), 0.05)
    >>> found.least, found.most
    (11, 414)
    """
    found = []
    for size, level in zip(sizes, levels(len(sizes), delta), strict=True):
        found.append(_stage(marks, min(size, population), population, level))
        if not np.isfinite(marks[size:]).any():  # a later stage would add only gaps
            break
    best = min(found, key=lambda stage: stage.most - stage.least)
    level = _PARTS_SHARE * delta / 2 / (_PARTS - 1)
    for part in range(1, _PARTS) if parts else ():
        found.append(_stage(marks, min(sizes[0], population) * part // _PARTS, population, level))
    # If stages contradict each other, one has missed, and the bounds are the gap between them.
    least, most = sorted((max(stage.least for stage in found), min(stage.most for stage in found)))
    return Counted(least, most, best.marked, best.answered, best.gaps)


def _stage(marks: Floats, size: int, population: int, level: float) -> Counted:
    marked, clean = int((marks[:size] == 1).sum()), int((marks[:size] == 0).sum())
    least = population - most_marked(size - marked, size, population, level)
    most = most_marked(size - clean, size, population, level)
    return Counted(least, most, marked, marked + clean, size - marked - clean)
