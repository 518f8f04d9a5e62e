import numpy as np
import pytest

from cppol.stats.sampling.binomial import clopper_pearson
from cppol.stats.sampling.strata import Strata, least_ratio, least_total
from tests.stats.budget import within_level

ALPHA, RUNS = 0.1, 300
ROWS = np.tile([4000, 500], 5)
RATES = np.tile([0.1, 0.6], 5)


def adaptive(rng):
    """The small strata get more draws after a high count, and a run stops early once it looks high."""
    values, weights, draws = [], [], 40
    for stratum, (rows, rate) in enumerate(zip(ROWS, RATES, strict=True)):
        values.append(1.0 * (rng.random(draws) < rate))
        weights.append(np.full(draws, rows / draws))
        if stratum >= 3 and values[-1].mean() > rate + 0.05:
            break
        draws = (200 if values[-1].mean() > rate else 3) if rows > 500 else 40
    weights, rows = np.concatenate(weights), ROWS[: len(values)]
    true = rows @ RATES[: len(values)]
    return Strata(weights, weights, weights, 80, 300), np.concatenate(values), true, rows.sum()


def runs():
    rng = np.random.default_rng(0)
    return [adaptive(rng) for _ in range(RUNS)]


def test_a_total_holds_when_labels_choose_the_sizes_and_the_strata():
    found = [(least_total(s, y - 0.2, 0.1, ALPHA) + 0.2 * rows, true) for s, y, true, rows in runs()]
    assert within_level([lower > true for lower, true in found], ALPHA)
    assert np.mean([lower / true for lower, true in found]) > 0.5


def test_a_ratio_holds_there_too():
    found = [
        (least_ratio(s, 2 * y - 1, (0, 0), ALPHA, chosen=True), true / rows) for s, y, true, rows in runs()
    ]
    assert within_level([lower > true for lower, true in found], ALPHA)
    assert np.mean([lower / true for lower, true in found]) > 0.25


def test_the_simulation_finds_a_pooled_count():
    misses = [clopper_pearson(y.sum(), 0, len(y), 2 * ALPHA)[0] > true / rows for _, y, true, rows in runs()]
    assert not within_level(misses, ALPHA)


def test_a_stratum_with_one_draw_may_hide_all_its_rows():
    weights = np.r_[np.full(1000, 10.0), 5000]
    strata = Strata(weights, weights, weights, 10, 1000)
    assert least_total(strata, np.zeros(1001), 0.01, 0.025) == pytest.approx(-5000, rel=0.05)
