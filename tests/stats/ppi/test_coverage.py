"""Level and power by simulation. δ is 0.2, where a few hundred runs can tell a wrong width."""

from dataclasses import replace

import numpy as np
import pytest

from cppol.stats.ppi.means import ppi_mean
from cppol.stats.ppi.quantiles import ppi_quantile
from tests.stats.ppi.problems import KINDS, arguments, population, problem, truth
from tests.stats.ppi.support import ESTIMATORS, at_level, misses, valid, width

DELTA = 0.2
RUNS = 300


def stretched(interval, factor):
    centre = interval.estimate
    return replace(
        interval,
        lower=centre + factor * (interval.lower - centre),
        upper=centre + factor * (interval.upper - centre),
    )


@pytest.mark.parametrize("kind", KINDS)
def test_a_separate_sample_covers_at_its_level(kind):
    rng = np.random.default_rng(1)
    fits = [ESTIMATORS[kind](*problem(kind, 400, 1_200, rng), DELTA) for _ in range(RUNS)]
    assert at_level(fits, truth(kind))
    assert fits[0].guarantee == "asymptotic"
    assert not at_level([stretched(fit, 0.6) for fit in fits], truth(kind))
    assert not at_level([stretched(fit, 1.5) for fit in fits], truth(kind))


@pytest.mark.parametrize("kind", KINDS)
def test_unequal_chances_cover_at_their_level_and_ignoring_them_does_not(kind):
    rng = np.random.default_rng(2)
    weighted, ignored = [], []
    for run in range(RUNS):
        x, y, predicted = population(kind, 1_500, rng)
        chance = np.where(y > np.mean(y), 0.6, 0.2)
        picked = rng.random(1_500) < chance
        data = arguments(kind, x, y, predicted, picked, slice(None))
        weighted.append(ESTIMATORS[kind](*data, DELTA, from_pool=True, inclusion=chance[picked]))
        if run < 40:
            ignored.append(ESTIMATORS[kind](*data, DELTA, from_pool=True))
    assert at_level(weighted, truth(kind))
    assert not valid(ignored, truth(kind))


@pytest.mark.parametrize("kind", ["mean", "quantile", "ols"])
def test_labels_inside_the_pool_need_their_own_variance(kind):
    rng = np.random.default_rng(3)
    data = [arguments(kind, *population(kind, 1_500, rng), slice(1_450), slice(None)) for _ in range(500)]
    assert at_level([ESTIMATORS[kind](*d, DELTA, from_pool=True) for d in data], truth(kind))
    assert not valid([ESTIMATORS[kind](*d, DELTA) for d in data], truth(kind))


@pytest.mark.parametrize("weight", [None, 1])
@pytest.mark.parametrize("kind", ["mean", "quantile"])
def test_labels_from_outside_a_small_pool_cover(kind, weight):
    rng = np.random.default_rng(4)
    fits = [ESTIMATORS[kind](*problem(kind, 2_000, 500, rng), DELTA, weight=weight) for _ in range(RUNS)]
    assert at_level(fits, truth(kind))


def test_the_mean_covers_95_percent_from_15_labels():
    rng = np.random.default_rng(5)
    assert at_level([ppi_mean(*problem("mean", 15, 300, rng)) for _ in range(1_000)], 0)


@pytest.mark.parametrize(("rate", "errors"), [(0.01, 0.01), (0.5, 0.01)])
def test_the_mean_covers_when_positives_or_errors_are_rarely_seen(rate, errors):
    rng = np.random.default_rng(6)
    fits = []
    for _ in range(RUNS):
        y = rng.random(20_100) < rate
        predicted = y & (rng.random(20_100) > errors / 0.5)
        fits.append(ppi_mean(y[:100], predicted[:100], predicted[100:]))
    assert valid(fits, rate)


@pytest.mark.parametrize(("q", "answer"), [(0.3, 1), (0.5, 1), (0.51, 2), (0.9, 3)])
@pytest.mark.parametrize("blur", [0, 0.3])
def test_the_quantile_covers_discrete_labels_even_at_a_step(q, answer, blur):
    rng = np.random.default_rng(7)
    fits = []
    for _ in range(150):
        y = rng.integers(0, 4, 1_200)
        predicted = y + (rng.random(1_200) < 0.1) + blur * rng.normal(size=1_200)
        fits.append(ppi_quantile(y[:200], predicted[:200], predicted[200:], q, DELTA))
    assert valid(fits, answer)
    assert np.median([width(fit) for fit in fits]) <= 1


def test_a_far_quantile_is_not_capped_at_the_largest_label():
    rng = np.random.default_rng(8)
    fits = [ppi_quantile(*problem("mean", 50, 1_000, rng), 0.99) for _ in range(100)]
    assert misses(fits, 2.3263)[1] == 0
    assert all(np.isfinite(fit.lower) and fit.upper == np.inf and "about 485" in fit.note for fit in fits)


@pytest.mark.parametrize(
    ("kind", "gain"), [("mean", 6), ("quantile", 2), ("ols", 4), ("logistic", 2), ("poisson", 3)]
)
def test_a_good_imputer_is_worth_several_times_the_labels(kind, gain):
    rng = np.random.default_rng(9)
    data = [problem(kind, 400, 10_000, rng) for _ in range(40)]
    alone = np.mean([width(ESTIMATORS[kind](*d, weight=0)) ** 2 for d in data])
    assert alone / np.mean([width(ESTIMATORS[kind](*d)) ** 2 for d in data]) > gain


@pytest.mark.parametrize("kind", KINDS)
def test_tuning_makes_a_useless_imputer_harmless(kind):
    rng = np.random.default_rng(10)
    x, y, predicted = population(kind, 20_000, rng)
    data = arguments(kind, x, y, rng.permutation(predicted), slice(2_000), slice(2_000, None))
    tuned, alone, plain = (width(ESTIMATORS[kind](*data, weight=w)).mean() for w in (None, 0, 1))
    assert tuned < 1.03 * alone
    assert plain > 1.2 * alone
