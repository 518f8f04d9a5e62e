"""The staircase's error is computed exactly, by recursion over the counts at its stages."""

from fractions import Fraction
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import hypergeom

from cppol.stats.sampling import staircase
from cppol.stats.sampling.staircase import chance_at_most, count_bounds, levels, most_marked, stage_sizes

DELTA = 0.05


def chance_to_clear(marked, too_many, population, sizes):
    """That some stage bounds the count below `too_many`, in a population that has so many marked rows."""
    alive, drawn = np.ones(1), 0
    for size, level in zip(sizes, staircase.levels(len(sizes), DELTA), strict=True):
        step = np.zeros(size + 1)
        for count in np.flatnonzero(alive > 1e-14):
            more = np.arange(min(size - drawn, 250) + 1)
            step[count + more] += alive[count] * hypergeom.pmf(
                more, population - drawn, marked - count, size - drawn
            )
        passing = next(x for x in range(size + 1) if most_marked(x, size, population, level) >= too_many)
        step[:passing], alive, drawn = 0, step, size
    return 1 - alive.sum()


@pytest.mark.parametrize(("population", "limit"), [(400, 0.05), (200_000, 0.05), (200_000, 0.2)])
def test_a_window_just_above_the_limit_is_cleared_at_most_half_delta_of_the_time(population, limit):
    too_many = int(limit * population) + 1
    chance = chance_to_clear(too_many, too_many, population, stage_sizes(too_many, population, DELTA))
    assert DELTA / 4 < chance <= DELTA / 2


def test_stages_and_parts_together_spend_no_more_than_half_delta():
    assert (
        max(sum(levels(stages, DELTA)) for stages in range(1, 6)) + staircase._PARTS_SHARE * DELTA / 2
        <= DELTA / 2 + 1e-12
    )


def test_the_recursion_finds_stages_that_each_spend_all_of_delta(monkeypatch):
    sizes = stage_sizes(10_001, 200_000, DELTA)
    monkeypatch.setattr(staircase, "levels", lambda stages, delta: [delta / 2] * stages)
    assert chance_to_clear(10_001, 10_001, 200_000, sizes) > DELTA / 2


@pytest.mark.parametrize(("share", "stages", "power"), [(0.01, 1, 0.87), (0.01, 2, 0.98), (0.02, 3, 0.88)])
def test_healthy_traffic_is_cleared_at_an_early_stage(share, stages, power, monkeypatch):
    sizes, every = stage_sizes(10_001, 200_000, DELTA), levels(5, DELTA)
    monkeypatch.setattr(staircase, "levels", lambda stages, delta: every[:stages])
    assert chance_to_clear(int(share * 200_000), 10_001, 200_000, sizes[:stages]) > power


@pytest.mark.parametrize("population", [50, 3000, 10**10])
def test_the_distribution_function_is_exact_and_never_too_low(population):
    drawn, marked = 40, population // 10
    for count in (0, 3, 9):
        ways = sum(comb(marked, x) * comb(population - marked, drawn - x) for x in range(count + 1))
        exact = float(Fraction(ways, comb(population, drawn)))
        assert exact <= chance_at_most(count, drawn, marked, population) <= exact * 1.002


@settings(derandomize=True, deadline=None, database=None, max_examples=30)
@given(st.integers(0, 2**32), st.integers(1, 700), st.floats(0, 0.3))
def test_answers_only_narrow_the_bounds_and_a_census_is_exact(seed, population, share):
    rng = np.random.default_rng(seed)
    marks, sizes = (
        1.0 * (rng.random(population) < share),
        (40, 150, population) if population > 150 else (population,),
    )
    arrival = rng.random(population)
    found = [
        count_bounds(np.where(arrival <= part, marks, np.nan), population, sizes, 1e-6, parts=True)
        for part in (0, 0.5, 0.9, 1)
    ]
    assert [one.least for one in found] == sorted(one.least for one in found)
    assert [one.most for one in found] == sorted((one.most for one in found), reverse=True)
    assert (found[0].least, found[0].most, found[-1].least, found[-1].most) == (
        0,
        population,
        *[marks.sum()] * 2,
    )
