import numpy as np
import pytest

from cppol.stats.sampling.source_mean import clock_scales, least_mean
from tests.stats.budget import within_level


@pytest.mark.parametrize("chances", [(0.5, 0, 0.5), (0.05, 0.9, 0.05), (0.97, 0, 0.03)])
def test_it_holds_at_every_prefix(chances):
    rng, mean = np.random.default_rng(0), np.dot(chances, [0, 0.5, 1])
    bounds = [least_mean(rng.choice([0, 0.5, 1], 200, p=chances), 0.1) for _ in range(150)]
    assert within_level([bound > mean for bound in bounds], 0.1)
    assert np.mean(bounds) > mean - min(0.1, 0.8 * mean)


def drawn_whole(rng, scales):
    """The rows with the faster clocks are the ones with a value of 1."""
    values = (rng.random(300) < 0.2).astype(float)
    weights = 1 + 2 * values
    ticks = rng.exponential(size=300) / weights
    order = np.argsort(ticks)
    ends = (least_mean(one[order], 0.1, scales(ticks[order], weights[order])) for one in (values, 1 - values))
    return next(ends) > 0.2, next(ends) > 0.8


@pytest.mark.parametrize(
    ("scales", "holds"),
    [(clock_scales, True), (lambda ticks, weights: 1.0, False), (lambda ticks, weights: 1 / weights, False)],
)
def test_only_the_clocks_scales_make_up_for_their_rates(scales, holds):
    rng = np.random.default_rng(0)
    misses = np.array([drawn_whole(rng, scales) for _ in range(60)])
    assert all(within_level(end, 0.1) for end in misses.T) == holds


def test_an_answer_to_a_gap_or_a_further_row_only_narrows():
    values = np.random.default_rng(0).choice([0, 0.5, 1], 100, p=[0.1, 0.2, 0.7])
    gaps = np.where(np.arange(100) % 9, values, np.nan)
    assert least_mean(gaps[:0], 0.05) == 0 < least_mean(gaps[:50], 0.05) <= least_mean(gaps, 0.05)
    assert least_mean(gaps, 0.05) < least_mean(values, 0.05)
