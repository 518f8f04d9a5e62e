"""What the labels happen to miss must not make an interval narrow."""

import numpy as np
import pytest

from cppol.stats import ppi_mean, ppi_ols, ppi_quantile, ppi_solve
from tests.stats.ppi.problems import KINDS, arguments, population, truth
from tests.stats.ppi.support import ESTIMATORS, valid, width


@pytest.mark.parametrize("kind", KINDS)
def test_labels_that_stand_for_part_of_the_pool_bound_nothing(kind):
    x, y, predicted = population(kind, 5_000, np.random.default_rng(0))
    # These rows were certain to be picked; the others had a tiny chance, and none came up.
    picked = x[:, 1] > 1.5
    data = arguments(kind, x, y, predicted, picked, slice(None))
    fit = ESTIMATORS[kind](*data, from_pool=True, inclusion=np.ones(picked.sum()))
    assert np.isinf(width(fit)).all()
    assert f"{picked.sum()} of the pool's 5000 rows" in fit.note


def test_ordinary_luck_in_the_number_of_labels_still_gives_an_interval():
    rng = np.random.default_rng(1)
    _, y, predicted = population("mean", 2_000, rng)
    for chance in (np.full(2_000, 0.02), np.ones(2_000), rng.uniform(0.05, 1, 2_000)):
        for _ in range(100):
            picked = rng.random(2_000) < chance
            fit = ppi_mean(y[picked], predicted[picked], predicted, from_pool=True, inclusion=chance[picked])
            assert np.isfinite(width(fit))


@pytest.mark.parametrize("from_pool", [False, True])
@pytest.mark.parametrize("kind", ["mean", "ols"])
def test_wild_predictions_that_only_the_pool_shows_are_tuned_away(kind, from_pool):
    rng = np.random.default_rng(2)
    fits = []
    for _ in range(200):
        x, y, predicted = population(kind, 5_000, rng)
        predicted += 60 * (rng.random(5_000) < 0.01)
        data = arguments(kind, x, y, predicted, slice(100), slice(0 if from_pool else 100, None))
        fits.append(ESTIMATORS[kind](*data, from_pool=from_pool))
    assert valid(fits, truth(kind))


def by_risk(rng):
    """About 40 labels stand for most of the pool, beside 600 that stand for little more than themselves."""
    chance = np.where(rng.random(10_000) < 0.08, 0.8, 0.004)
    picked = rng.random(10_000) < chance
    return picked, {"from_pool": True, "inclusion": chance[picked]}


def test_a_rate_allows_for_unseen_errors_among_heavy_labels():
    rng = np.random.default_rng(3)
    fits = []
    for _ in range(400):
        y = rng.random(10_000) < 0.5
        predicted = y & (rng.random(10_000) > 0.08)
        picked, design = by_risk(rng)
        fits.append(ppi_mean(y[picked], predicted[picked], predicted, **design))
    assert valid(fits, 0.5)


def test_a_quantile_allows_for_unseen_errors_among_heavy_labels():
    rng = np.random.default_rng(4)
    fits = []
    for _ in range(200):
        y = rng.normal(size=10_000)
        predicted = y + 3 * (rng.random(10_000) < 0.05)
        picked, design = by_risk(rng)
        fits.append(ppi_quantile(y[picked], predicted[picked], predicted, 0.5, **design))
    assert valid(fits, 0)


@pytest.mark.parametrize("from_pool", [False, True])
def test_unseen_errors_and_the_pools_noise_add_up(from_pool):
    y = np.arange(2_500) % 2
    fit = ppi_mean(y[:100], y[:100], y, from_pool=from_pool, weight=1)
    assert width(fit) / 2 == pytest.approx(np.hypot(np.log(40) / 100, 1.96 * 0.5 / 50), rel=0.02)


def rare_group(rng, labeled):
    """A column that marks 2% of the pool, and `labeled` of the 100 labeled rows. Both coefficients are 0."""
    x = np.column_stack([np.ones(1_100), np.r_[np.arange(100) < labeled, np.arange(1_000) < 20]])
    y = rng.normal(size=1_100)
    return arguments("ols", x, y, y + rng.normal(size=1_100), slice(100), slice(100, None))


def own_ols(*data, **options):
    return ppi_solve(lambda t, x, y: x * (x @ t - y)[:, None], *data, start=[0, 0], **options)


def test_a_parameter_of_the_users_psi_that_rests_on_one_label_is_not_certain():
    fit = own_ols(*rare_group(np.random.default_rng(6), 1))
    assert np.isinf(width(fit)).tolist() == [False, True]
    assert "[1] rest on a single label" in fit.note


@pytest.mark.parametrize("estimator", [ppi_ols, own_ols])
def test_a_coefficient_that_rests_on_two_labels_covers(estimator):
    rng = np.random.default_rng(7)
    assert valid([estimator(*rare_group(rng, 2), weight=0) for _ in range(300)], 0)
